#include "store/cpu_demand.h"

/* A launcher's first moments overlap the job's, which says nothing of a job that is brief. */
#define SLACK_US 20000

void cpu_demand_add(struct cpu_demand *demand, struct demand_span span, int64_t cpus_max)
{
    double run_us = (double)max64(0, span.run_us);
    double queued_us = (double)max64(0, span.queued_us);
    double most = (double)(cpus_max > 0 ? min64(cpus_max, DEMAND_CPUS_MAX) : DEMAND_CPUS_MAX);

    if (span.length_us <= 0)
        return;
    double ready = (run_us + queued_us) / (double)span.length_us;
    if (ready <= 1) {
        demand->free_us += (double)span.length_us - queued_us;
        return;
    }
    ready = ready < most ? ready : most;
    int cpus = (int)ready + (ready > (int)ready);
    demand->free_us += run_us / ready;
    demand->by_cpus[cpus].run_us += run_us;
    demand->by_cpus[cpus].free_us += run_us / ready;
    demand->widest = cpus > demand->widest ? cpus : demand->widest;
}

int64_t cpu_demand_needed(const struct cpu_demand *demand)
{
    double run_us = 0, free_us = 0; /* of the spans that one CPU fewer would slow */

    for (int cpus = demand->widest; cpus > 1; cpus--) {
        run_us += demand->by_cpus[cpus].run_us;
        free_us += demand->by_cpus[cpus].free_us;
        if (run_us / (cpus - 1) - free_us > DEMAND_SLOWDOWN_MAX * demand->free_us + SLACK_US)
            return cpus;
    }
    return 1;
}
