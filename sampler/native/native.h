/* Native stacks of threads that are never stopped. One thread makes every call, and any may block.
 * Failures are a negative errno. Only natives_open sets a message. */
#pragma once

#include "sampler/procfs/files.h"
#include "sampler/walk.h"

enum { NATIVE_ARMED_MAX = 8 };

/* What all processes share: their files, and the perf events. */
struct natives;
/* One process, until it execs. */
struct native;

/* -ENOSYS if the build or the machine lacks libdw. */
int natives_open(struct natives **out);
/* Line tables are dear. From now on, only the files that `is_wanted` names have theirs read. */
void natives_choose_lines(struct natives *natives, bool (*is_wanted)(const char *path));
/* After every native_close. Takes NULL. */
void natives_close(struct natives *natives);

/* Reads nothing yet. `files` must be ours and outlive it, and a walk may overwrite its text.
 * NULL if memory ran out. */
struct native *native_open(struct natives *natives, struct proc_files *files, int pid);
/* Takes NULL. */
void native_close(struct native *native);

/* A walk gives 0, -EAGAIN if it was dropped, -ESRCH if the thread is gone, or -EPERM if its memory
 * may not be read. Its texts last until the next walk of any process, or native_close. */

/* From the registers in task/TID/syscall. The caller checks afterwards that it did not wake. */
int native_walk_asleep(struct native *native, int tid, uint64_t stack_pointer,
                       uint64_t program_counter, struct walk *out);

/* Asks for one sample of a running thread, a little after it has run for `delay_ns`. -EACCES,
 * -EPERM or -ENOSYS if perf is refused. Any other failure may pass. Each success needs a
 * native_walk_running. */
int native_arm(struct native *native, int tid, int64_t delay_ns);
/* Waits for that sample. -ETIMEDOUT if the thread stayed queued, fell asleep, or was in the
 * kernel where we may not sample it. */
int native_walk_running(struct native *native, int tid, int64_t deadline_ns, struct walk *out);
