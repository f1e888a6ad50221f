/* The CPUs that a job can use. Any average hides bursts, so this is the most of three estimates,
 * each of which can only say too few. */
#include <stdlib.h>

#include "analysis/request/internal.h"

#define TEAM_BUSY_SHARE_MIN 0.6

int cpus_list_spans(const struct sized_run *run, struct demand_span spans[TREND_MARKS])
{
    const int64_t *ran = entity_trend(run->tree, M_CPU_TOTAL);
    const int64_t *queued = entity_trend(run->tree, M_CPU_WAIT);
    int64_t step_us = run->store->trend_step_ns / NS_PER_US;
    struct demand_span whole = {run->summary->values[F_WALL_S], total_or_0(run->tree, M_CPU_TOTAL),
                                total_or_0(run->tree, M_CPU_WAIT)};
    struct demand_span done = {0};
    int count = 0;

    for (int mark = 0; mark <= run->store->trend_count; mark++) {
        bool is_last = mark == run->store->trend_count;
        struct demand_span upto =
            is_last ? whole
                    : (struct demand_span){(mark + 1) * step_us, max64(0, ran[mark]),
                                           max64(0, queued[mark])};
        if (!is_last && (upto.length_us - done.length_us < DEMAND_SPAN_US_MIN ||
                         whole.length_us - upto.length_us < DEMAND_SPAN_US_MIN))
            continue;
        spans[count++] = (struct demand_span){upto.length_us - done.length_us,
                                              max64(0, upto.run_us - done.run_us),
                                              max64(0, upto.queued_us - done.queued_us)};
        done = upto;
    }
    return count;
}

static int64_t threads_ready_for(const struct summary *summary, int64_t least_us)
{
    const struct page *threads = &summary->ledger.pages[BOOK_THREADS];
    int64_t count = 0;

    for (size_t i = 0; i < threads->count; i++)
        count += add_known(*row_total(threads->rows[i], M_CPU_TOTAL),
                           *row_total(threads->rows[i], M_CPU_WAIT)) >= least_us;
    return count;
}

/* Serial and parallel steps may alternate within a sample. The looks know how long one thread
 * worked alone, so the rest of the CPU was used in the rest of the time. Threads that only spin
 * meanwhile would make that rest look wider than the job has busy threads. */
static void add_steps(const struct sized_run *run, struct cpu_demand *demand, int64_t online)
{
    int64_t cpu_us = total_or_0(run->tree, M_CPU_TOTAL);
    int64_t wall_us = run->summary->values[F_WALL_S];
    int64_t alone_us = min64(total_or_0(run->tree, M_WALL_ALONE), min64(cpu_us, wall_us));
    int64_t busy = max64(1, threads_ready_for(run->summary, (wall_us - alone_us) / 2));

    cpu_demand_add(demand, (struct demand_span){alone_us, alone_us, 0}, online);
    cpu_demand_add(demand, (struct demand_span){wall_us - alone_us, cpu_us - alone_us, 0},
                   online > 0 ? min64(busy, online) : busy);
}

/* Threads that meet at barriers lose far more than a core's worth if two must share one. So a team
 * that is busy for most of the job's wide spans gets a core each, if that is not many more. */
static int64_t fit_team(const struct sized_run *run, int64_t cpus, const struct demand_span *spans,
                        int count)
{
    double wide_us = 0;

    for (const struct demand_span *span = spans; span < spans + count; span++)
        if ((double)span->run_us + (double)span->queued_us >
            (double)span->length_us * (double)cpus / 2)
            wide_us += (double)span->length_us;
    int64_t team =
        wide_us > 0 ? threads_ready_for(run->summary, round64(TEAM_BUSY_SHARE_MIN * wide_us)) : 0;
    return team <= cpus + cpus / 2 ? max64(team, cpus) : cpus;
}

int64_t cpus_needed(const struct sized_run *run)
{
    enum { BY_TRENDS, BY_STEPS, WAYS };
    struct cpu_demand *demands = calloc(WAYS, sizeof *demands);
    int64_t online = store_total_of(run->store, SCOPE_SYSTEM, M_HOST_CPUS);
    int64_t by_samples = min64(entity_number(run->tree, A_CPUS_NEEDED), DEMAND_CPUS_MAX);
    struct demand_span spans[TREND_MARKS];

    if (!demands)
        return UNKNOWN;
    int count = cpus_list_spans(run, spans);
    for (int i = 0; i < count; i++)
        cpu_demand_add(&demands[BY_TRENDS], spans[i], online);
    add_steps(run, &demands[BY_STEPS], online);
    int64_t cpus =
        max64(cpu_demand_needed(&demands[BY_TRENDS]), cpu_demand_needed(&demands[BY_STEPS]));
    free(demands);
    cpus = fit_team(run, max64(cpus, by_samples), spans, count);
    return online > 0 ? min64(cpus, online) : cpus;
}
