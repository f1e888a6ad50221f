/* perf's clock runs on while a hypervisor has the CPU, and the kernel's count of a task does not.
 */
#include "sampler/perf/internal.h"

/* A task may have borne twice its share, and the counter lags by up to a tick. */
static double add_ticks(struct steal_meter *meter, const struct cpu_ticks *ticks, double kept)
{
    meter->stolen = meter->stolen * kept + (double)ticks->in[TICKS_STEAL];
    meter->busy = meter->busy * kept + (double)(ticks->in[TICKS_USER] + ticks->in[TICKS_SYSTEM]);
    return (2 * meter->stolen + 1) / (meter->busy + 2 * meter->stolen + 1);
}

/* The most of a task's perf time that may have been stolen, in a brief life or a long one. */
static double most_stolen_share(struct tick *tick, const struct host_figures *host)
{
    struct programs *programs = programs_of(tick);
    double kept = 1 / (1 + (double)(tick->now_ns - programs->metered_ns) / NS_PER_S);
    double lately = add_ticks(&programs->lately, &host->grown_ticks, kept);
    double ever = add_ticks(&programs->ever, &host->grown_ticks, 1);

    programs->metered_ns = tick->now_ns;
    if (host->ticks.in[TICKS_STEAL] == 0)
        return 0;
    return lately > ever ? lately : ever;
}

/* All that was stolen in a process's life is in its tail. */
static int64_t suspect_ns(const struct process *process, double most)
{
    return min64(*tail_ns_of(process),
                 (int64_t)(most * (double)accounts_of(process)->own[ACCOUNT_CPU]));
}

/* What is counted for the processes that are gone, less what their parents have been handed. */
static double unconfirmed_ns(const struct process *process)
{
    const struct accounts *accounts = accounts_of(process);
    double ns = (double)accounts->expected[ACCOUNT_CPU] - (double)accounts->arrived[ACCOUNT_CPU];

    if (process->state == PROCESS_GONE && process->parent)
        ns += (double)accounts->own[ACCOUNT_CPU] + (double)accounts->reaped[ACCOUNT_CPU];
    return ns;
}

void stolen_time_discount(struct tick *tick, const struct host_figures *host)
{
    struct tree *tree = tick->tree;
    double most = most_stolen_share(tick, host);
    double excess_ns = tree->reaper ? unconfirmed_ns(tree->reaper) : 0;
    double suspected_ns = 0;

    LIST_EACH (struct process, process, &tree->processes, link) {
        excess_ns += unconfirmed_ns(process);
        suspected_ns += (double)suspect_ns(process, most);
    }
    double share = excess_ns <= 0 ? 0 : excess_ns < suspected_ns ? excess_ns / suspected_ns : 1;
    LIST_EACH (struct process, process, &tree->processes, link) {
        int64_t stolen_ns = (int64_t)(share * (double)suspect_ns(process, most));
        accounts_adjust(process, ACCOUNT_CPU, -stolen_ns, -stolen_ns);
        *tail_ns_of(process) = 0;
    }
}
