/* When to sample. Ticks keep to origin + k * interval, however late the last one was. */
#pragma once

#include "base/base.h"

struct grid {
    int64_t interval_ns, next_ns;
    bool has_skipped;
};

static inline struct grid grid_after(int64_t origin_ns, int64_t interval_ns)
{
    return (struct grid){.interval_ns = interval_ns, .next_ns = origin_ns + interval_ns};
}

/* True if a sample should be taken now. Adds the ticks that will get none to *missed. */
static inline bool grid_advance(struct grid *grid, int64_t now_ns, int64_t *missed)
{
    if (now_ns < grid->next_ns)
        return false;
    int64_t passed = (now_ns - grid->next_ns) / grid->interval_ns;
    int64_t late_ns = (now_ns - grid->next_ns) % grid->interval_ns;

    /* A sample just before the next tick would make that one too short to mean much. Skipping only
     * once keeps a sampler that is always late from taking none. */
    grid->has_skipped = !grid->has_skipped && late_ns > max64(grid->interval_ns / 2, 5 * NS_PER_MS);
    grid->next_ns += (passed + 1) * grid->interval_ns;
    *missed += passed + grid->has_skipped;
    return !grid->has_skipped;
}
