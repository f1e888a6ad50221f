/* Reads a thread's times, its name and its user/system split. */
#pragma once

#include "sampler/tasks.h"

struct sampler;

/* Brings its run and wait times up to date, or ends it. */
void thread_read(struct sampler *sampler, struct thread *thread);
/* Adopts every thread that is not known yet. */
void threads_list(struct sampler *sampler, struct process *process);
/* Rereads names and the user/system split of the threads that are due for it. Returns true if the
 * main thread was one, with its stat in *main_stat. */
bool threads_read_stats(struct sampler *sampler, struct process *process,
                        struct task_stat *main_stat);
void thread_rename(struct thread *thread, const char *name);
/* Booking frees it. */
void thread_end(struct sampler *sampler, struct thread *thread);
/* Drops what its threads have used so far, which was before the run. */
void threads_forget_past(struct process *process);
