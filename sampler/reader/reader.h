/* Reads that can block on the target, made so that they never hold up the tick.
 *
 * cmdline, environ, maps, smaps_rollup and pagemap wait for their process's mmap lock, which a task
 * on a dead mount holds for ever. So they are read by an *errand*: a thread that can be left
 * behind. The kernel's waits there end on SIGKILL, so such a thread doesn't keep us from exiting.
 * It is a thread, and not a process, since Yama lets only a job's ancestors read its memory. */
#pragma once

#include <stdatomic.h>

#include "base/worker.h"
#include "sampler/tasks/tasks.h"

/* The first member of a struct on the heap, which holds all that its work touches. */
struct errand {
    struct worker worker;
    struct proc_files files;
    void (*work)(struct errand *);
    void (*release)(struct errand *); /* frees what the rest of the struct holds; may be NULL */
    atomic_int tid;
    atomic_int pid; /* whose files it is reading */
    atomic_bool is_cancelled;
    int64_t cost_ns; /* the CPU that its last run took */
};

/* A zeroed struct of `bytes` that starts with an errand, or NULL if memory ran out. */
void *errand_open(const struct tick *tick, size_t bytes, void (*work)(struct errand *),
                  void (*release)(struct errand *));
/* False if it can't have a thread. One that `reads_only_host`, the program that the library is in,
 * starts none: a host that samples itself by hand stays single-threaded. */
bool errand_run(const struct tick *tick, struct errand *errand, bool reads_only_host);
/* Waits for as long as it runs or is queued for a CPU. False once it has blocked instead. */
bool errand_wait(struct errand *errand);
/* Adds its last run to the CPU of a sampler that can't read that from its process's clock. */
void errand_count_cost(struct tick *tick, const struct errand *errand);
bool errand_is_blocked(struct errand *errand);
/* Takes NULL too. One that is blocked frees itself if it ever returns. */
void errand_close(struct tick *tick, struct errand *errand);

/* As proc_read. Gives -EAGAIN while the process blocks its readers: ask again at a later tick. */
int reader_read(struct tick *tick, int pid, int tid, const char *name, struct span *text);
/* Takes over an errand that has blocked. Its process is left alone until the errand returns, and is
 * named to the user if that takes long. */
void reader_adopt(struct tick *tick, struct errand *errand);
bool reader_avoids(const struct tick *tick, int pid);
/* `stat` and `io` wait for an exec to end, which one that closes a file on a dead mount never does.
 * Ask about a process that is in an exec, and again at each tick while the answer is yes. */
bool reader_is_stuck_in_exec(struct tick *tick, int pid);
