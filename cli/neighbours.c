#include "cli/neighbours.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/process_table.h"

#define JUDGE_EVERY_NS (500 * NS_PER_MS)
#define LOOK_EVERY_NS (5 * NS_PER_S)
#define SECOND_LOOK_AFTER_NS (200 * NS_PER_MS)
#define WAIT_CORES_MIN 0.2
#define OTHERS_CORES_MIN 0.4

enum { SUSPECTS_MAX = 256, MILLICORES_MIN = 50 };

struct suspect {
    struct neighbour is;
    clockid_t clock;
    int64_t cpu_ns;
};

struct census_taker {
    struct worker worker;
    struct rings *rings;
    struct suspect suspects[SUSPECTS_MAX];
    size_t count;
};

static bool is_ours(struct rings *rings, int pid)
{
    bool is_in_tree = store_find(rings_read(rings), SCOPE_PROCESS, pid) != NULL;

    rings_unlock(rings);
    return is_in_tree || pid == getpid();
}

/* Keeps those that are runnable, or have been busiest over their lives. */
static int consider(void *context, const struct listed_process *process)
{
    struct census_taker *taker = context;
    struct suspect suspect = {.is.pid = process->pid};
    struct suspect *place = &taker->suspects[taker->count];

    suspect.is.millicores = round64(1000 * process->cpu_s / (process->age_s + 0.1)) +
                            (process->state == 'R' ? 1000 : 0);
    if (process->cpu_s == 0 && process->state != 'R')
        return 0;
    if (taker->count == SUSPECTS_MAX) {
        place = taker->suspects;
        for (struct suspect *each = place; each < taker->suspects + SUSPECTS_MAX; each++)
            place = each->is.millicores < place->is.millicores ? each : place;
        if (place->is.millicores >= suspect.is.millicores)
            return 0;
    }
    text_clean(span_from(process->name), suspect.is.name, sizeof suspect.is.name);
    *place = suspect;
    taker->count += taker->count < SUSPECTS_MAX;
    return 0;
}

/* The run keeps the busiest of any look. */
static void remember(struct run *run, const struct neighbour *neighbour)
{
    size_t at = 0;

    while (at < run->neighbour_count && run->neighbours[at].pid != neighbour->pid)
        at++;
    if (at == run->neighbour_count && at < NEIGHBOURS_MAX)
        run->neighbours[run->neighbour_count++].millicores = 0;
    at -= at == NEIGHBOURS_MAX;
    if (run->neighbours[at].millicores >= neighbour->millicores)
        return;
    for (; at > 0 && run->neighbours[at - 1].millicores < neighbour->millicores; at--)
        run->neighbours[at] = run->neighbours[at - 1];
    run->neighbours[at] = *neighbour;
}

/* The table says who may be busy. Their CPU clocks, read twice, say who is. */
static void look(struct worker *worker, struct request request)
{
    struct census_taker *taker = (struct census_taker *)worker;
    const struct timespec pause = clock_timespec(SECOND_LOOK_AFTER_NS);

    (void)request;
    taker->count = 0;
    if (process_table_walk(consider, taker)) {
        rings_warn(taker->rings, "other processes take the job's CPU, but can't be named: %s",
                   error_message());
        return;
    }
    int64_t first_ns = clock_now_ns();
    for (struct suspect *each = taker->suspects; each < taker->suspects + taker->count; each++)
        each->cpu_ns =
            clock_getcpuclockid(each->is.pid, &each->clock) ? UNKNOWN : clock_read_ns(each->clock);
    nanosleep(&pause, NULL);
    int64_t span_ns = max64(1, clock_now_ns() - first_ns);
    for (struct suspect *each = taker->suspects; each < taker->suspects + taker->count; each++) {
        each->is.millicores = each->cpu_ns == UNKNOWN
                                  ? 0
                                  : (clock_read_ns(each->clock) - each->cpu_ns) * 1000 / span_ns;
        if (each->is.millicores < MILLICORES_MIN || is_ours(taker->rings, each->is.pid))
            continue;
        struct run *run = &rings_write(taker->rings)->run;
        if (!run->ended)
            remember(run, &each->is);
        rings_unlock(taker->rings);
    }
}

static void destroy(struct worker *worker)
{
    rings_release(((struct census_taker *)worker)->rings);
    free(worker);
}

static bool was_starved(const struct store *store, int64_t since_ns)
{
    const struct entity *system = store_find(store, SCOPE_SYSTEM, UNKNOWN);
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    struct range range = store_window(store, since_ns, INT64_MAX);
    double span_us = (double)series_covered_ns(store, range) / NS_PER_US;

    if (!system || !tree || span_us <= 0 ||
        (double)series_growth(tree, M_CPU_WAIT, range) < WAIT_CORES_MIN * span_us)
        return false;
    double busy = (double)entity_column(system, M_HOST_CPUS)->last *
                  (double)series_growth(system, M_HOST_TOTAL, range) /
                  (double)max64(1, series_growth(system, M_HOST_TICKS, range));
    return busy - (double)series_growth(tree, M_CPU_TOTAL, range) / span_us >= OTHERS_CORES_MIN;
}

void neighbours_watch(struct neighbours *neighbours, struct live *live)
{
    int64_t now_ns = live->sampled_ns;
    int64_t since_ns = max64(neighbours->judged_ns, live->rings->store.origin_ns);

    if (now_ns - since_ns < JUDGE_EVERY_NS || !live->is_sampling || !live_facts(live).own_pid)
        return;
    neighbours->judged_ns = now_ns;
    if ((neighbours->looked_ns && now_ns - neighbours->looked_ns < LOOK_EVERY_NS) ||
        !was_starved(&live->rings->store, since_ns))
        return;
    if (!neighbours->taker && (neighbours->taker = calloc(1, sizeof *neighbours->taker))) {
        worker_init(&neighbours->taker->worker, look, destroy);
        neighbours->taker->rings = rings_hold(live->rings);
    }
    if (neighbours->taker && worker_start(&neighbours->taker->worker) == 0)
        worker_request(&neighbours->taker->worker, (struct request){0});
    neighbours->looked_ns = now_ns;
}

void neighbours_close(struct neighbours *neighbours)
{
    if (neighbours->taker)
        worker_close(&neighbours->taker->worker);
}
