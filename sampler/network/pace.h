/* Holds a kind of work to a share of a core, by what it was measured to cost. */
#pragma once

#include "base/base.h"

/* Zeroed memory is one that owes nothing. */
struct pace {
    int64_t owed_ns; /* CPU that the passing of time has not paid for yet */
};

/* Work may run ahead of its share by this much, so that a short job is never held back. */
#define PACE_BURST_NS (20 * NS_PER_MS)

static inline void pace_pass_time(struct pace *pace, int64_t elapsed_ns, int64_t one_part_in)
{
    pace->owed_ns = max64(0, pace->owed_ns - elapsed_ns / one_part_in);
}

static inline int64_t pace_left_ns(const struct pace *pace)
{
    return max64(0, PACE_BURST_NS - pace->owed_ns);
}
