/* Search in values that rise, and mostly at an even pace, as times on a grid do. */
#pragma once

#include "base/base.h"

/* The last place below `count` whose value is at most `wanted`. The first place's must be.
 * It looks first where an even pace would put it, which spares a large ring its cache misses. */
static inline int64_t search_rising(int64_t (*value_at)(const void *, int64_t), const void *values,
                                    int64_t count, int64_t wanted)
{
    enum { NEAR = 2 };
    int64_t first = value_at(values, 0);
    int64_t last = value_at(values, count - 1);

    if (wanted >= last)
        return count - 1;
    double share = (double)(wanted - first) / (double)(last - first);
    int64_t guess = (int64_t)(share * (double)(count - 1));
    int64_t low = max64(0, guess - NEAR + 1);
    int64_t high = min64(count - 1, guess + NEAR);

    if (value_at(values, low) > wanted) {
        high = low;
        low = 0;
    } else if (value_at(values, high) <= wanted) {
        low = high;
        high = count - 1;
    }
    for (int64_t left = high - low; left > 1; left -= left / 2)
        low += value_at(values, low + left / 2) <= wanted ? left / 2 : 0;
    return low;
}
