/* The one place where counters become rates. */
#pragma once

#include "store/store.h"

enum { SERIES_READ_MAX = 256 };

/* The part of `range` in which the entity lived. */
static inline struct range series_range(const struct entity *entity, struct range range)
{
    return (struct range){max64(range.first, entity->first), min64(range.last, entity->last)};
}

/* A value for each of at most SERIES_READ_MAX samples, times 10^decimals of the metric's unit, or
 * UNKNOWN. */
void series_read(const struct store *store, const struct entity *entity, enum metric_id metric,
                 struct range range, int64_t *out);
/* A counter's mean rate over the time that the samples cover, in its shown unit; NaN if unknown. */
double series_mean(const struct store *store, const struct entity *entity, enum metric_id metric,
                   struct range range);
int64_t series_covered_ns(const struct store *store, struct range range);
