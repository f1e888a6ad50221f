/* What top shows of one point in time: each entity's figures over the step that ends there, and
 * its history over the steps before. */
#pragma once

#include "analysis/waits.h"
#include "base/error.h"
#include "store/view.h"

enum { HISTORY_STEPS = 60 };

enum figure {
    FIGURE_TASKS,
    FIGURE_CPU,
    FIGURE_RUN,
    FIGURE_QUEUED,
    FIGURE_MEMORY,
    FIGURE_GPU,
    FIGURE_GPU_MEMORY,
    FIGURE_COUNT
};

/* It borrows from the moment. */
struct shown_wait {
    const char *state, *on; /* either may be NULL */
};

struct item {
    struct identity is;
    char name[ENTITY_NAME_MAX + 1];
    bool is_present;                /* it lived in the last step */
    bool has_ended;                 /* by the end of that step */
    int64_t figures[FIGURE_COUNT];  /* percentages in hundredths; UNKNOWN where there is none */
    int64_t history[HISTORY_STEPS]; /* oldest first */
    int64_t task_us;
    int64_t wait_id; /* a thread's, in its last sample */
    struct shown_wait
        wait; /* a thread's last, a process's busiest thread's, or an operator's longest */
    struct item *threads, *next_thread; /* a process's, of those that are present */
};

struct moment {
    int64_t end_ns, step_ns; /* monotonic */
    enum figure plotted;
    int64_t covered_ns[HISTORY_STEPS];
    struct intmap items; /* by uid */
    struct item *tree;   /* or the system, in a recording that has no tree; may be NULL */
    bool has_gpus;
    int64_t millicores, memory_limit;
    int64_t missed_ticks, unreadable_tasks, evicted_samples;

    /* Of the last step. */
    struct ledger ledger;
    struct wait_rows wall_time, waits;
    struct intmap waits_by_id; /* of struct row */
    int64_t stalled_ns;        /* for how long, by its end; 0 if it is not */
};

/* The moment is zeroed, or was used before. */
void moment_begin(struct moment *moment, int64_t end_ns, int64_t step_ns, enum figure plotted);
/* A view_consumer that takes any number of samples. */
int moment_take(void *context, const struct store *store, struct range range);
/* Turns what was taken into figures. */
int moment_finish(struct moment *moment);
void moment_free(struct moment *moment);
/* Start with *at = 0. Gives those that are present, in no order. */
struct item *moment_next(const struct moment *moment, size_t *at);
