/* What another profiler's files hold, gathered on the way to a recording. */
#pragma once

#include "import/input.h"
#include "import/sorter.h"
#include "store/entity.h"
#include "store/run.h"

enum { PROFILE_TASKS_MAX = 100000 };

/* A process or a thread. */
struct foreign_task {
    struct link link;
    int pid, tid; /* a process has no tid */
    bool has_spans;
    char name[ENTITY_NAME_MAX + 1];
};

/* Some of a profile's spans. */
struct reach {
    int64_t count, earliest_ns, latest_ns;
};

struct profile {
    const char *format;    /* as a sentence names it */
    struct run run;        /* its host, rank, world_size and pid */
    const char *ranked_by; /* the file that gave the rank */
    bool has_given_rank;   /* the user's, which overrides the files' */
    int64_t base_ns;       /* the wall clock at the zero of the files' clock, or UNKNOWN */

    struct sorter spans;
    struct reach at_zero, elsewhere;       /* by their starts */
    int64_t count, earliest_ns, latest_ns; /* of those that are kept, once settled */
    int launcher_pid;                      /* of the first call into a runtime, or UNKNOWN */
    bool has_device_comm;
    struct list tasks;
    struct intmap tasks_by_id, made_up_ids;
    int executors;
    int *late_tids;
    size_t late_count, late_capacity;

    int64_t dropped;        /* by the profiler */
    int64_t left_out;       /* records that are neither spans nor instants */
    char left_out_kind[32]; /* of the first */
    int64_t unpaired;       /* ends with no begin */
    int64_t timeless;       /* spans at time 0, far from the others */
    int64_t derived;        /* a profiler's own sums of other spans */
    struct damage damage;
    bool was_left_open, has_rounded_times;
};

void profile_init(struct profile *profile);
void profile_free(struct profile *profile);
/* Decides which of the spans so far are kept. */
void profile_settle(struct profile *profile);

/* A failure of any of these sticks in the input. `at` is where the record starts. */
void profile_add(struct profile *profile, struct input *input, struct position_in at,
                 const struct foreign_span *span);
/* Makes it if need be, and may return NULL. A process has UNKNOWN as its tid. */
struct foreign_task *profile_task(struct profile *profile, struct input *input, int pid, int tid);
void profile_name_task(struct profile *profile, struct input *input, int pid, int tid,
                       struct span name);
/* The number itself if it can be a pid or a tid. Any other text gets an id that no task can have,
 * and `is_made_up`. */
int profile_id(struct profile *profile, struct input *input, struct span text, bool *is_made_up);
void profile_leave_out(struct profile *profile, struct span kind);
/* A negative one changes nothing. */
void profile_set_rank(struct profile *profile, struct input *input, int64_t rank);

static inline int64_t task_key(int pid, int tid)
{
    return (int64_t)((uint64_t)(uint32_t)pid << 32 | (uint32_t)tid);
}

static inline struct foreign_span foreign_span_of(enum event_kind kind)
{
    return (struct foreign_span){.domain = span_from(""),
                                 .name = span_from(""),
                                 .id = UNKNOWN,
                                 .bytes = UNKNOWN,
                                 .device = ON_HOST_CPU,
                                 .kind = (uint8_t)kind};
}

void foreign_span_make_step(struct foreign_span *span, int64_t number);
/* Makes a host's region a step, if its name is `prefix` and a number. */
void foreign_span_as_step(struct foreign_span *span, const char *prefix);
