/* How a job's work divides among the numbers of threads that were ready to run at once. */
#pragma once

#include "base/base.h"

/* Run times come up to a kernel tick late, so a briefer span is mostly noise. */
#define DEMAND_SPAN_US_MIN 90000
#define DEMAND_SLOWDOWN_MAX 0.05

enum { DEMAND_CPUS_MAX = 1024 };

/* Zeroed memory is empty. */
struct cpu_demand {
    double free_us; /* how long it would all take, with no thread ever queued */
    int widest;
    struct {
        double run_us, free_us;
    } by_cpus[DEMAND_CPUS_MAX + 1];
};

struct demand_span {
    int64_t length_us, run_us, queued_us;
};

/* More threads than `cpus_max` count as that many. */
void cpu_demand_add(struct cpu_demand *demand, struct demand_span span, int64_t cpus_max);
/* The fewest CPUs on which it takes at most DEMAND_SLOWDOWN_MAX longer than on any number. */
int64_t cpu_demand_needed(const struct cpu_demand *demand);
