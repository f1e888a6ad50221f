/* A proc root in the test's scratch folder. Each call rewrites the files that it affects. */
#pragma once

#include "base/base.h"

enum { FAKE_PID = 100 };
enum { NO_SCHEDSTAT = 1, NO_CHILDREN = 2, NO_SMAPS_ROLLUP = 4 };

/* A process is its main thread. */
struct fake_task {
    struct fake_task *process;
    int tid, ppid;
    char name[16];
    int64_t start_ticks, run_ns, wait_ns, faults;
    int64_t exited_ns, reaped_ns; /* CPU of threads and of children that are gone */
};

/* Starts afresh with two CPUs, 1 GiB, and the process FAKE_PID, "job", which it returns.
 * `lacks` names files that this kernel doesn't have. */
struct fake_task *fake_proc_create(unsigned lacks);
const char *fake_proc_root(void);
/* Any file under the root, making folders. */
void fake_proc_write(const char *path, const char *format, ...) PRINTF_LIKE(2);

/* Each process has 8 MiB resident, of which it shares half with one other. */
struct fake_task *fake_fork(const struct fake_task *parent, int pid, const char *name);
struct fake_task *fake_thread(struct fake_task *process, int tid, const char *name);
void fake_run(struct fake_task *task, int64_t run_ns, int64_t wait_ns);
/* A process must be down to its main thread. Its parent waits for it at once. */
void fake_exit(struct fake_task *task);
