/* What a rule judges by. It all comes from trends and totals, so a recording of any length gives
 * the findings that its run did. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/target_limits.h"
#include "base/text.h"
#include "store/store.h"

#define SATURATED_ASLEEP_MAX 0.15
#define FREE_CORES_MIN 0.5

/* Some of the run's equal parts: bit i is the time up to trend mark i. */
typedef uint32_t stretch;

struct evidence {
    const struct store *store;
    const struct entity *system, *tree;
    stretch steady; /* all but start-up, the first quarter; 0 if the run is too short to judge */
    struct target_limits targets;
    struct findings *findings;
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
    double free;   /* that the tree could have had */
};

double stretch_seconds(const struct evidence *evidence, stretch parts);
/* The steady parts in which the operator had tasks, less the one in which they first started. */
stretch stretch_with(const struct evidence *evidence, const struct entity *op);
/* A counter's growth a second. 0 if it is unknown. Its row must have `has_trend`. */
double evidence_rate(const struct evidence *evidence, const struct entity *entity,
                     enum metric_id metric, stretch parts);
struct load evidence_load(const struct evidence *evidence, const struct entity *op, stretch parts);
struct cpu_use evidence_cpu(const struct evidence *evidence, stretch parts);
bool evidence_is_saturated(const struct evidence *evidence, const struct load *load, stretch parts);
/* The most tasks that it had at once. */
int64_t load_count(const struct load *load);
/* The operator of that name that used the most CPU, or NULL. For a NULL name, of any name. */
const struct entity *evidence_operator(const struct evidence *evidence, const char *name);

/* `op` may be NULL. Past FINDINGS_MAX, it takes the last one's place. */
struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
                            const struct entity *op, const char *format, ...) PRINTF_LIKE(4);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* A negative value is unknown. */
void finding_figure(struct finding *finding, const char *name, double value);
void finding_add_load(struct finding *finding, const struct load *load);

struct number_text share_text(double share);
struct number_text cores_text(double cores);

/* A rule adds its findings, if any. A wrong finding is worse than none, so where the evidence is
 * thin, it says nothing. */
#define FINDING(id, name, rule) void rule(const struct evidence *evidence);
#include "analysis/findings/finding_table.h"
#undef FINDING
