/* Divides one device's time, from spans that come in order of their starts and may overlap. */
#pragma once

#include "base/base.h"

enum device_work { WORK_COMPUTING, WORK_COMMUNICATION, WORK_COPYING, DEVICE_WORK_COUNT };

/* Why a device had nothing to run. */
enum idle_cause {
    /* The host was in one of these three. Where they overlap, the first counts. */
    IDLE_DATA,
    IDLE_COMMUNICATION,
    IDLE_SYNCHRONIZING,
    IDLE_LAUNCHING, /* a brief gap, which ended with a launch that came too late */
    IDLE_QUEUED,    /* the next work had been launched, and had yet to start */
    IDLE_HOST,      /* a long gap, which ended with a launch */
    IDLE_UNKNOWN,   /* a gap that no known call ended */
    IDLE_CAUSE_COUNT,
    HOST_WAIT_COUNT = IDLE_LAUNCHING
};

extern const char *const idle_cause_names[IDLE_CAUSE_COUNT];

/* computing + communication - overlapped + copying + idle is the time from first to last. */
struct device_split {
    int pid, device;           /* a device's number holds only within a process */
    int64_t first_ns, last_ns; /* of its work */
    int64_t computing_ns, communication_ns, overlapped_ns;
    int64_t copying_ns;            /* while it did neither of those */
    int64_t unplaced_ns;           /* work that came too late to be counted */
    int64_t launch_gaps;           /* how many make up IDLE_LAUNCHING */
    int64_t idle_ns[IDLE_UNKNOWN]; /* read it through device_split_idle_for */

    bool has_begun;
    int64_t now_ns, until_ns[DEVICE_WORK_COUNT];
    int64_t gap_ns[HOST_WAIT_COUNT + 1]; /* since the last work; the last is with no wait */
};

/* `waits_until_ns` has the end of the host's latest wait of each kind. Call this before that
 * changes. */
void device_split_advance(struct device_split *split, int64_t to_ns,
                          const int64_t waits_until_ns[HOST_WAIT_COUNT]);
/* After advancing to its start. `launch_ns` is when its call ended, or UNKNOWN. */
void device_split_add(struct device_split *split, enum device_work work, int64_t start_ns,
                      int64_t end_ns, int64_t launch_ns);

int64_t device_split_idle(const struct device_split *split);
int64_t device_split_idle_for(const struct device_split *split, enum idle_cause cause);

static inline int64_t device_split_wall(const struct device_split *split)
{
    return max64(0, split->last_ns - split->first_ns);
}
