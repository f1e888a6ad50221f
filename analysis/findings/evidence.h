/* What a rule judges by. It all comes from trends and totals, so a recording of any length gives
 * the findings that its run did. */
#pragma once

#include "analysis/findings/draft.h"
#include "analysis/summary.h"

#define SATURATED_ASLEEP_MAX 0.15
#define FREE_CORES_MIN 0.5

/* Some of the run's equal parts: bit i is the time up to trend mark i. */
typedef uint32_t stretch;

struct evidence {
    const struct store *store;
    const struct summary *summary;
    const struct entity *system, *tree;
    double wall_s;
    double absent_s; /* of that, with no process to follow */
    stretch whole;
    stretch steady;    /* all but start-up, the first quarter; 0 if the run is too short to judge */
    bool is_inspected; /* most of the wall time is accounted for */
    struct pieces *pieces;
    const struct rank_comparison *ranks;
    struct drafts *drafts;
};

/* How an operator's tasks spent their time, as shares from 0 to 1. */
struct load {
    const struct entity *op;
    double tasks; /* on average; 0 if it had none, or its wait is unknown */
    double run, queued, asleep;
};

/* In cores. */
struct cpu_use {
    double limit, tree, wait;
    double others; /* the rest of the machine */
    double room;   /* all that the tree could have had */
    double free;   /* what it left of that */
};

double stretch_seconds(const struct evidence *evidence, stretch parts);
/* The steady parts in which the operator had tasks, less the one in which they first started. */
stretch stretch_with(const struct evidence *evidence, const struct entity *op);
/* The parts in which a counter of time grew by at least `cores`. */
stretch stretch_above(const struct evidence *evidence, const struct entity *entity,
                      enum metric_id metric, double cores);
/* A counter's growth a second. 0 if it is unknown, or has no trend. */
double evidence_rate(const struct evidence *evidence, const struct entity *entity,
                     enum metric_id metric, stretch parts);
struct load evidence_load(const struct evidence *evidence, const struct entity *op, stretch parts);
struct cpu_use evidence_cpu(const struct evidence *evidence, stretch parts);
/* Of the job's CPU. */
double evidence_kernel_share(const struct evidence *evidence);
bool evidence_is_saturated(const struct evidence *evidence, const struct load *load, stretch parts);
/* The most tasks that it had at once. */
int64_t load_count(const struct load *load);
/* The operator of that name that used the most CPU, or NULL. For a NULL name, of any name. */
const struct entity *evidence_operator(const struct evidence *evidence, const char *name);
/* Its tasks are replaced again and again. False for NULL. */
bool operator_restarts(const struct entity *op);
/* And each lives so briefly that more of them would only start more often. */
bool operator_restarts_often(const struct entity *op);
/* A peer on this machine shares the job's cores. One with no name, as under --redact, may be one.
 */
bool peer_is_local(const char *on);

static inline const char *operator_name_of(const struct entity *op)
{
    return op ? op->is.name : NULL;
}
