#include "sampler/stolen_time.h"

#include "sampler/sampler.h"

/* A task may have borne twice its share, and the counter lags by up to a tick. */
static double add_ticks(struct steal_meter *meter, const struct cpu_ticks *ticks, double kept)
{
    meter->stolen = meter->stolen * kept + (double)ticks->in[TICKS_STEAL];
    meter->busy = meter->busy * kept + (double)(ticks->in[TICKS_USER] + ticks->in[TICKS_SYSTEM]);
    return (2 * meter->stolen + 1) / (meter->busy + 2 * meter->stolen + 1);
}

/* The most of a task's perf time that may have been stolen, in a brief life or a long one. */
static double most_stolen_share(struct sampler *sampler)
{
    struct stolen_time *stolen = &sampler->programs.stolen;
    const struct cpu_meter *machine = &sampler->host.all;
    double kept = 1 / (1 + (double)(sampler->now_ns - stolen->at_ns) / NS_PER_S);
    double lately = add_ticks(&stolen->lately, &machine->due, kept);
    double ever = add_ticks(&stolen->ever, &machine->due, 1);

    stolen->at_ns = sampler->now_ns;
    if (machine->seen.in[TICKS_STEAL] == 0)
        return 0;
    return lately > ever ? lately : ever;
}

/* All that was stolen in a process's life is in its tail. */
static int64_t doubtful_ns(const struct process *process, double most)
{
    return min64(process->perf_tail_ns, (int64_t)(most * (double)process->own[ACCOUNT_CPU]));
}

/* What is booked for the processes that are gone, less what their parents have been handed. */
static double unconfirmed_ns(const struct process *process)
{
    double ns = (double)process->owed[ACCOUNT_CPU] - (double)process->reaped_due[ACCOUNT_CPU];

    if (process->state == PROCESS_GONE && process->parent)
        ns += (double)process->own[ACCOUNT_CPU] + (double)process->reaped[ACCOUNT_CPU];
    return ns;
}

void stolen_time_discount(struct sampler *sampler)
{
    struct tree *tree = &sampler->tree;
    double most = most_stolen_share(sampler);
    double excess_ns = tree->is_reaper ? unconfirmed_ns(&tree->reaper) : 0;
    double doubt_ns = 0;

    LIST_EACH (struct process, process, &tree->processes, link) {
        excess_ns += unconfirmed_ns(process);
        doubt_ns += (double)doubtful_ns(process, most);
    }
    double share = excess_ns <= 0 ? 0 : excess_ns < doubt_ns ? excess_ns / doubt_ns : 1;
    LIST_EACH (struct process, process, &tree->processes, link) {
        int64_t stolen_ns = (int64_t)(share * (double)doubtful_ns(process, most));
        process->own[ACCOUNT_CPU] -= stolen_ns;
        process->due[ACCOUNT_CPU] -= stolen_ns;
        process->perf_tail_ns = 0;
    }
}
