/* Reads CPython from outside, while it runs. Its memory is untrusted, and may change mid-read.
 *
 * Any call may block on the target's memory lock, so a tick must make none. One thread at a time
 * may use a `struct pythons` and the interpreters opened through it. Every tid is as the proc root
 * numbers it. */
#pragma once

#include "sampler/procfs/files.h"
#include "sampler/walk.h"

enum { PYTHON_VERSION_MAX = 16, PYTHON_NAME_MAX = 64 };

struct python;

/* What all processes share. Zeroed memory is an empty one. */
struct pythons {
    const struct python_access *access; /* NULL but in tests */
    struct python_binary *binaries;
    struct python_scratch *scratch;
};

/* After every python_close. */
void pythons_free(struct pythons *pythons);

/* By its file's name alone, which is cheap to read. Another program may embed an interpreter. */
bool python_is_program(const struct proc_files *files, int pid);

/* `pythons` and `files` must outlast *out. Close it at exec. Returns 0, or:
 *   -ENOENT   there is no interpreter, though one may be loaded later
 *   -EAGAIN   it has not started yet
 *   -ENOTSUP  we can't read this version or build, which `version` names if it can
 *   -EPERM    the kernel refused
 *   -ESRCH, -ENOMEM or -EMFILE */
int python_open(struct pythons *pythons, struct proc_files *files, int pid, struct python **out,
                char version[PYTHON_VERSION_MAX]);
/* The same for a fork of `parent`, with no search. Returns 0 or -ENOMEM. */
int python_open_fork(const struct python *parent, int pid, struct python **out);
/* Takes NULL. */
void python_close(struct python *python);

/* The texts last until the next call on any interpreter of the same `pythons`. Returns 0, or:
 *   -ENOENT   the thread has no Python frames
 *   -EAGAIN   the stack was torn each time that we tried, or can't be a real one
 *   -ESRCH, -EPERM or -ENOMEM */
int python_walk(struct python *python, int tid, struct walk *out, bool *is_collecting);

/* Whether a futex wait at that address is for the GIL. If so, *holder is a tid, 0 if the GIL is
 * free, or -1 if we can't tell. */
bool python_gil(struct python *python, uint64_t futex_address, int *holder);

/* Its threading.Thread's name, or "". A new name may take seconds to show. */
void python_thread_name(struct python *python, int tid, char out[PYTHON_NAME_MAX]);
/* Makes that one second, for a thread that may never be asked again. */
void python_doubt_name(struct python *python, int tid);

/* The thread for which `tid` waits in Thread.join(), or 0. */
int python_joined_tid(struct python *python, int tid);

struct python_rank {
    int rank, world_size;
    bool is_in_group; /* it has joined PyTorch's default group, or waits to; else from os.environ */
    char meeting[PYTHON_NAME_MAX]; /* the port or file where its ranks meet, or "" */
};

/* Returns 0, -ENOENT if it has none so far, -ESRCH or -EPERM. */
int python_find_rank(struct python *python, struct python_rank *out);
