/* Operators, and which one each task is in: by library call, then by rule, then by name.
 *
 * A *task* of an operator is a thread that it holds by itself, or a process with the rest of its
 * threads. All of this belongs to the store's lock, so other sources use it only while appending.
 */
#pragma once

#include "sampler/tasks/tasks.h"

struct op {
    struct link link, changed_link, idle_link;
    int id;
    bool is_retired; /* the config now gives its id to another */
    int64_t users;   /* tasks that point to it */
    int64_t tasks, threads, joined, time_pending_us;
    struct entity *entity;
    char *name;
};

struct thread_member {
    struct op *op;
    bool is_task;        /* by itself, and not through its process */
    bool needs_operator; /* so its time must wait for a later sample */
    int pin;
    char *joined; /* the name of the operator that it asked to be in, or NULL */
};

DEFINE_PART(member_of, const struct thread_member, thread, OF_THREAD, SOURCE_OPERATORS)

const struct list *operators_all(const struct tick *tick);
/* The operator of the process as a whole, which gets what none of its threads does. */
struct op *operators_of_process(struct tick *tick, struct process *process);
bool operators_is_task(const struct process *process);
/* The operator that its memory and its GPUs count for, or NULL. */
struct op *operators_owner_of(const struct process *process);
/* The name that a task would give its operator, where no rule takes it. */
void operators_fold_name(const char *name, bool folds_bare, char out[TASK_NAME_MAX + 1]);
/* For cpu, once it has appended a task's time. `busy_us` is how long it ran or queued in this
 * sample.
 */
void operators_end_thread(struct tick *tick, struct thread *thread, int64_t busy_us);
void operators_finish_process(struct tick *tick, struct process *process, int64_t busy_us);
/* While reading: a thread's own request to be in the operator of that name. */
void operators_join(struct tick *tick, int pid, int tid, struct span name);
