/* Which call launched each of one process's kernels, and so which step did. A call and its kernel
 * share an id. Zeroed memory holds none. */
#pragma once

#include "base/base.h"

struct launching_step {
    int64_t start_ns, end_ns;
    int64_t launched_ns; /* or UNKNOWN */
};

struct launches {
    struct launch_call {
        uint64_t id_plus_1;
        int64_t end_ns;
    } * calls; /* by the id's low bits: ids count up, so a call replaces a much older one */
    size_t slots;
    int64_t least_id;

    struct launching_step *steps; /* the latest, in order */
    size_t step_count, step_capacity;
    struct launching_step ahead; /* the launches since the last step ended, if has_ahead */
    bool has_ahead;
    int64_t reached_ns; /* the latest launch whose kernel has come */
    int64_t doubted_ns; /* the latest start of a kernel that had no call */
};

/* These return false if memory ran out. */
bool launches_add_call(struct launches *launches, int64_t id, int64_t end_ns);
bool launches_add_step(struct launches *launches, struct launching_step step);
bool launches_copy(struct launches *launches, const struct launches *from);

/* When the call with that id ended, or UNKNOWN. */
int64_t launches_find(const struct launches *launches, int64_t id);
/* Kernels come in order of their starts, each after its call. */
void launches_add_kernel(struct launches *launches, int64_t id, int64_t start_ns, int64_t end_ns);
/* UNKNOWN if more of its kernels may still come, unless `is_over`. */
int64_t launches_of_step(const struct launches *launches, size_t at, bool is_over);
void launches_drop_steps(struct launches *launches, size_t count);
void launches_free(struct launches *launches);
