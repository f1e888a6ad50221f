/* Writing files: streams, and files that appear only once they are whole. */
#pragma once

#include "base/buffer.h"

/* A buffered descriptor. The first failure sticks, so a writer checks once, at stream_flush. */
struct stream {
    int fd;
    const char *name; /* for messages */
    struct buffer buffer;
    int status;
};

enum { STREAM_FLUSH_BYTES = 1 << 16, STREAM_IN_MEMORY = -2 /* an fd: the buffer keeps it all */ };

int stream_flush(struct stream *stream);

/* Flushes it if `status` is 0, and frees its buffer. Returns the first failure. */
int stream_finish(struct stream *stream, int status);

static inline void stream_flush_if_full(struct stream *stream)
{
    if (stream->buffer.len >= STREAM_FLUSH_BYTES && stream->fd != STREAM_IN_MEMORY)
        stream_flush(stream);
}

struct staged_file {
    struct stream stream;
    char *temporary; /* NULL if the path is a device, pipe or link, and is written in place */
};

/* Makes missing folders. `path` must outlive it. */
int staged_open(struct staged_file *file, const char *path, int mode);
/* Syncs it and renames it into place if `status` is 0, and otherwise removes it. Returns the first
 * failure. */
int staged_close(struct staged_file *file, int status);
/* Whether staged_open would work, with nothing left behind but folders. */
int staged_check(const char *path);

/* Counts what was written in *done, so that a failed write can be taken up again. */
int files_write(int fd, struct span bytes, size_t *done, const char *name);
/* Every folder on the way to `path`, but not `path` itself. */
int files_make_folders_for(const char *path);
/* What can't be synced, such as a pipe, is no failure. */
int files_sync(int fd, const char *name);
int files_sync_folder_of(const char *path);
/* A new file with exactly `mode`, whatever the umask. Returns its descriptor, and sets no message.
 */
int files_create(const char *path, int mode);
/* Follows links. */
bool files_is_folder(const char *path);
/* printf into new memory; NULL if there is none. */
char *files_path(const char *format, ...) PRINTF_LIKE(1);
/* The length of the folder part, with its last slash. */
int files_folder_len(const char *path);
/* Such as /dev/stdout, which may stand for a file that others have written to. */
bool files_is_alias(const char *path);
/* What follows the last dot of its name; "" if there is none. */
const char *files_extension(const char *path);
