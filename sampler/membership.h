/* Moves tasks into and out of operators as they are booked. */
#pragma once

#include "sampler/tasks.h"

struct sampler;

/* Before a process's dues are paid, so that they go to the operator that it is in now. */
void membership_update(struct sampler *sampler, struct process *process);
/* The operator of the process as a whole, which gets what none of its threads does. */
struct op *membership_process_op(struct sampler *sampler, struct process *process);
/* After they are paid. `busy_us` is how much of the newest sample it ran or queued. */
void membership_end_thread(struct sampler *sampler, struct thread *thread, int64_t busy_us);
void membership_finish(struct sampler *sampler, struct process *process, int64_t busy_us);
/* After its memory is booked for the last time. */
void membership_release(struct sampler *sampler, struct process *process);
