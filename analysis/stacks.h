/* What every thread waited for at one moment, with alike threads in groups. */
#pragma once

#include "analysis/ranks/whereabouts.h"

struct stacks_thread {
    int pid, tid;
    int64_t rank, for_tid; /* or UNKNOWN */
    int64_t since_us;      /* how long it had waited, or UNKNOWN */
    enum wait_state state, blocked_in;
    char *operator_name, *on, *name; /* each may be NULL; the last is Python's */
    uint32_t stack;                  /* in the call tree of its `stacks` */
};

struct stacks_group {
    const struct stacks_thread *threads;
    size_t count;
    int64_t shortest_us, longest_us; /* of those that are known */
};

/* Zeroed memory is an empty one. It may gather several runs, such as a job's ranks. */
struct stacks {
    struct stacks_thread *threads;
    size_t count, capacity;
    struct call_tree calls;
    int64_t at_us;      /* from the start of the last run that was added */
    int64_t stalled_us; /* for how long all its runs had been stalled, or UNKNOWN */
    size_t runs;
    struct whereabouts_list ranks; /* empty unless they were added */
    struct stacks_group *groups;   /* after stacks_group; what most needs a look comes first */
    size_t group_count, group_capacity;
};

/* Of the samples in which the job was still there, the last that shows a stall, or else the last.
 * NO_SAMPLE if there is none. */
int64_t stacks_choose_sample(const struct store *store, struct range range);
/* These return 0 or -ENOMEM. */
int stacks_add(struct stacks *stacks, const struct store *store, int64_t sample);
/* Where its ranks were at the store's newest sample. `run` is as it ended. */
int stacks_add_ranks(struct stacks *stacks, const struct store *store, const struct run *run);
/* Takes the threads of `from`, and frees it. */
int stacks_merge(struct stacks *stacks, struct stacks *from);
int stacks_group(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
