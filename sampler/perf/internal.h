/* What the files of perf/ share. */
#pragma once

#include <errno.h>

#include "sampler/accounts/accounts.h"
#include "sampler/host/host.h"

enum perf_kind { PERF_FORK, PERF_NAME, PERF_CPU_TIME, PERF_LOST };

struct perf_record {
    enum perf_kind kind;
    int pid, ppid;
    int64_t time_ns; /* CLOCK_MONOTONIC */
    int64_t amount;  /* nanoseconds on one CPU of a thread that exited, or records lost */
    bool is_exec;
    struct span name;
};

/* For each CPU, forks and names get this much, and exits as much again. That is half of what
 * perf_event_mlock_kb allows a user by default, for all of that user's processes together. */
#define PERF_BUFFER_BYTES (128 * KIB)
#define PERF_NO_LOCKED_MEMORY (-ENOBUFS)

struct perf {
    struct perf_buffer {
        int fd; /* -1 for a CPU that is offline */
        void *map;
        size_t bytes;
    } * buffers; /* one per CPU for forks and names, then as many for each followed thread's exits
                  */
    size_t buffer_count, buffer_capacity, cpu_count;
    int *fds;
    size_t fd_count, fd_capacity;
};

struct steal_meter {
    double stolen, busy; /* the machine's clock ticks */
};

struct programs {
    int first_target; /* of an open tree, when events were last attached */
    int64_t may_attach_ns;
    bool is_on, has_attached, has_seen_exit;
    struct perf perf;
    struct list lives; /* of processes that the tree has not accounted for yet */
    struct intmap by_pid;
    /* Two counts of one loss. The kernel owns up to a drop only with the buffer's next record. */
    int64_t dropped, missing;
    struct steal_meter lately, ever; /* the last second or so, and the whole run */
    int64_t metered_ns;
};

DEFINE_STATE(programs_of, struct programs, SOURCE_PERF)
/* Of a process's own CPU, what only perf saw, in this tick. */
DEFINE_PART(tail_ns_of, int64_t, process, OF_PROCESS, SOURCE_PERF)

/* stolen_time.c. Takes off this tick's perf times what the parents' totals don't bear out, as far
 * as stolen time can explain it. If that was too much, it comes back as unattributed. */
void stolen_time_discount(struct tick *tick, const struct host_figures *host);

/* buffers.c */
int64_t perf_descriptors_per_thread(struct perf *perf);
/* Follows what thread `tid`, one of `thread_count`, starts. For 0, the caller, it follows each
 * command from its exec. Returns a negative errno, and sets no message. */
int perf_follow(struct perf *perf, int tid, int64_t thread_count, int64_t buffer_bytes);
void perf_drain(struct perf *perf, void (*take)(void *context, const struct perf_record *),
                void *context);
void perf_close(struct perf *perf);
