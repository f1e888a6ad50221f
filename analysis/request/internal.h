/* What the files of request/ share. */
#pragma once

#include "analysis/summary.h"
#include "store/cpu_demand.h"

/* A run that has a tree. */
struct sized_run {
    const struct summary *summary;
    const struct store *store;
    const struct entity *tree;
};

/* An entity's total of a metric, or 0 if that is unknown. */
static inline int64_t total_or_0(const struct entity *entity, enum metric_id metric)
{
    return max64(0, entity_total(entity, metric));
}

static inline int64_t share_of_whole(double part, double whole)
{
    return part < 0 || whole <= 0 ? UNKNOWN : round64(10000 * part / whole);
}

/* cpus.c. The run's spans by its trends, the last with what is left. Returns how many. */
int cpus_list_spans(const struct sized_run *run, struct demand_span spans[TREND_MARKS]);
/* UNKNOWN if memory ran out. */
int64_t cpus_needed(const struct sized_run *run);

/* ranks.c */
struct local_ranks local_ranks_find(const struct sized_run *run,
                                    const struct resource_request *request);

/* doubts.c */
void doubts_find(const struct sized_run *run, struct resource_request *request);
