/* How far a figure's mean moved between two sets of runs, given their noise. */
#pragma once

#include "base/text.h"

/* The share of intervals that may miss the true change. */
#define CHANGE_RISK 0.05

/* Of one figure, over the runs of one side. Zeroed memory has no run. */
struct spread {
    int64_t runs;
    double mean, variance;
    int64_t nulls; /* runs that lack the figure */
};

/* `value` may be UNKNOWN. */
void spread_add(struct spread *spread, int64_t value);
/* UNKNOWN if any run lacks the figure. */
int64_t spread_mean(struct spread spread);

/* In percent of the first mean, to two decimals. INFINITY stands for any rise from nothing, and
 * for an interval with no upper end. */
struct change {
    double percent;   /* NAN if a run lacks the figure */
    double low, high; /* also NAN if the runs don't show their noise */
};

struct change change_between(struct spread before, struct spread after, double risk);

enum verdict { VERDICT_UNKNOWN, VERDICT_SAME, VERDICT_HIGHER, VERDICT_LOWER };
extern const char *const verdict_names[];

enum verdict change_verdict(struct change change);
/* How many runs a side would leave `percent` outside the interval, if they were like these.
 * UNKNOWN if even CHANGE_RUNS_MAX would not. */
enum { CHANGE_RUNS_MAX = 100 };
int64_t change_runs_needed(struct spread before, struct spread after, double percent);

struct change_text {
    char text[3 * NUMBER_TEXT_MAX];
};

/* "+4.2%" and "-1.3% to +9.8%". An interval that is not known is "". */
struct change_text change_text(double percent);
struct change_text change_interval_text(struct change change);
