/* A kernel in memory: /proc with descriptors that stay current, and a CPU clock for each process.
 * Unlike a folder of files, it takes the sampler down the paths that it takes on a real machine. */
#pragma once

#include "sampler/procfs/files.h"

/* Above any real pid, so that the calls that are not replaced find nothing. */
enum { KERNEL_FIRST_ID = 5000000, KERNEL_IDS = 320 };

/* A process is its main thread. */
struct kernel_task {
    struct kernel_task *process; /* NULL if the id is free */
    struct kernel_task *parent;  /* of a process: the thread that forked it, or took it over */
    int id;
    char name[16];
    bool is_zombie, is_forked;
    int64_t birth, start_ticks, stack_start;
    int64_t run_ns, exited_ns,
        reaped_ns; /* its own, its ended threads', its waited-for children's */
};

extern const struct kernel fake_kernel;
extern struct kernel_state {
    struct kernel_task tasks[KERNEL_IDS]; /* the first is the root, which adopts all orphans */
    int64_t now_ns, forks;
    int64_t cpu_ns; /* the truth: all that any task has run */
    int open_files;
    void (*before_call)(void); /* may change the tasks, as happens between any two reads */
} kernel;

#define EACH_TASK(task) \
    for (struct kernel_task * (task) = kernel.tasks; (task) < kernel.tasks + KERNEL_IDS; (task)++)

struct kernel_task *kernel_boot(int64_t now_ns);
/* `place` is a free one in `tasks`. */
struct kernel_task *kernel_start_thread(struct kernel_task *creator, int place);
struct kernel_task *kernel_fork(struct kernel_task *creator, int place);
void kernel_run(struct kernel_task *thread, int64_t ns);
/* The other threads end, and this one takes the process's id. */
void kernel_exec(struct kernel_task *thread, const char *name);
/* A main thread takes its process with it, and leaves a zombie. */
void kernel_exit(struct kernel_task *thread);
void kernel_reap(struct kernel_task *zombie);
