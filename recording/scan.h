/* Finds the intact frames in a recording's files, which it treats as one run of bytes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "recording/frame.h"

struct part {
    char *path;
    int fd;
    int64_t base, size; /* its place among all the parts' bytes */
    int64_t after_ns;   /* of its first frame */
    uint64_t device, inode;
};

struct parts {
    struct part *items;
    size_t count, capacity;
    int64_t size;
    bool is_being_written;
};

/* One file brings the rotated parts that stand beside it. Sizes are fixed here, so a file that is
 * still growing reads as it was. */
int parts_open(struct parts *parts, char *const *paths, size_t count);
void parts_close(struct parts *parts);
const struct part *parts_at(const struct parts *parts, int64_t at);

struct scan {
    const struct parts *parts;
    int64_t at;         /* where to look next */
    struct frame frame; /* the one last found */
    int64_t frame_at;
    struct buffer packed;
    int64_t skipped_bytes, skipped_runs;
    uint32_t only_kind;   /* if not 0, other frames may be passed over unread */
    int64_t wasted_bytes; /* checksummed in vain */
    struct {
        const struct part *part;
        int fd;
    } spare; /* for a part that is not held open */
};

static inline struct scan scan_from(const struct parts *parts, int64_t at)
{
    return (struct scan){.parts = parts, .at = at};
}

/* 1 with the next intact frame that starts before `limit`, 0 if there is none. */
int scan_next(struct scan *scan, int64_t limit);
/* Moves to the last intact state whose time is at most `time_ns`, or to the start. */
int scan_seek_state(struct scan *scan, int64_t time_ns);
void scan_free(struct scan *scan);
