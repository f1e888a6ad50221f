/* A file that is read once from start to end, gzipped or not, with its position for messages. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Hears how far some work has come, from 0 to 1. */
typedef void progress_sink(double done);

struct position_in {
    int64_t offset, line, column; /* the column counts bytes */
};

/* What could not be read, in files of which the rest was kept. */
struct damage {
    int64_t records;
    int64_t files;         /* that were not read to their ends */
    char first[ERROR_MAX]; /* with its position */
};

struct input {
    const char *name;
    struct gzFile_s *file;
    int64_t size; /* on disk; 0 if it is a pipe */
    progress_sink *on_progress;
    bool is_binary; /* positions are offsets, and not lines */
    struct buffer window;
    size_t used; /* of the window */
    struct position_in at;
    bool has_ended;
    bool has_rounded_times; /* by the program that wrote it */
    struct damage *damage;  /* NULL if any damage is to fail the input */
    bool is_damaged;        /* the failure is of the kind that can be forgiven */
    int64_t wasted_bytes;   /* read again, in search of a record */
    int gzip_failure;       /* zlib's code, kept until what came before it has been read */
    int status;             /* the first failure, after which nothing more is read */
};

/* "-" is standard input. `on_progress` may be NULL. Call input_close even if it fails. */
int input_open(struct input *input, const char *path, progress_sink *on_progress);
void input_close(struct input *input);

/* What comes next: at least `wanted` bytes, unless the file ends. Valid until the next call. */
struct span input_peek(struct input *input, size_t wanted);
/* Moves past bytes that were peeked at. */
void input_skip(struct input *input, size_t count);
struct position_in position_after(struct position_in from, struct span text);

/* Fails the input, unless it has failed already, and returns its status. */
int input_refuse(struct input *input, struct position_in at, const char *format, ...)
    PRINTF_LIKE(3);
/* Likewise for a failure that has its message; 0 is none. */
int input_note(struct input *input, int status);
/* As input_refuse, for what is no damage: a limit, or files that don't go together. */
#define INPUT_REFUSE_WHOLE(input, ...)          \
    do {                                        \
        if (!(input)->status) {                 \
            input_refuse((input), __VA_ARGS__); \
            (input)->is_damaged = false;        \
        }                                       \
    } while (0)
/* Whether the input had failed by damage, and may now go on. The caller counts what was lost. */
bool input_forgive(struct input *input);
/* After its reader has stopped: forgives and counts what stopped it early. Returns the status. */
int input_salvage(struct input *input);
