/* The spread of any number of durations, in fixed memory. Zeroed memory holds none. */
#pragma once

#include "base/base.h"

/* Sixteen buckets to each doubling, up to three days: a percentile is within about 3%. */
enum { BUCKETS_PER_DOUBLING = 16, DURATION_BUCKETS = 45 * BUCKETS_PER_DOUBLING };

struct durations {
    int64_t count, total_ns, least_ns, most_ns;
    uint32_t buckets[DURATION_BUCKETS];
};

void durations_add(struct durations *durations, int64_t ns);
void durations_merge(struct durations *durations, const struct durations *more);
/* UNKNOWN if there are none. */
int64_t durations_percentile(const struct durations *durations, int percent);
