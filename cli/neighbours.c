#include "cli/neighbours.h"

#include <libproc2/pids.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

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
static void consider(struct census_taker *taker, const struct pids_result *head)
{
    enum { PID, STATE, NAME, TICKS, AGE };
    struct suspect suspect = {.is.pid = head[PID].result.s_int};
    double cores = (double)head[TICKS].result.ull_int / (double)sysconf(_SC_CLK_TCK) /
                   (head[AGE].result.real + 0.1);
    struct suspect *place = &taker->suspects[taker->count];

    suspect.is.millicores = round64(1000 * cores) + (head[STATE].result.s_ch == 'R' ? 1000 : 0);
    if (head[TICKS].result.ull_int == 0 && head[STATE].result.s_ch != 'R')
        return;
    if (taker->count == SUSPECTS_MAX) {
        place = taker->suspects;
        for (struct suspect *each = place; each < taker->suspects + SUSPECTS_MAX; each++)
            place = each->is.millicores < place->is.millicores ? each : place;
        if (place->is.millicores >= suspect.is.millicores)
            return;
    }
    text_clean(span_from(head[NAME].result.str), suspect.is.name, sizeof suspect.is.name);
    *place = suspect;
    taker->count += taker->count < SUSPECTS_MAX;
}

static void list_suspects(struct census_taker *taker)
{
    enum pids_item items[] = {PIDS_ID_PID, PIDS_STATE, PIDS_CMD, PIDS_TICS_ALL, PIDS_TIME_ELAPSED};
    struct pids_info *info = NULL;

    taker->count = 0;
    if (procps_pids_new(&info, items, COUNT_OF(items)) < 0)
        return;
    const struct pids_fetch *table = procps_pids_reap(info, PIDS_FETCH_TASKS_ONLY);
    for (int i = 0; table && i < table->counts->total; i++)
        consider(taker, table->stacks[i]->head);
    procps_pids_unref(&info);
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
    list_suspects(taker);
    int64_t first_ns = clock_now_ns();
    for (struct suspect *each = taker->suspects; each < taker->suspects + taker->count; each++)
        each->cpu_ns =
            clock_getcpuclockid(each->is.pid, &each->clock) ? UNKNOWN : clock_read_ns(each->clock);
    nanosleep(&pause, NULL);
    int64_t span_ns = clock_now_ns() - first_ns;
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

static bool was_starved(const struct sampler *sampler, int64_t since_ns)
{
    const struct store *store = sampler->store;
    const struct entity *system = sampler->host.all.entity;
    const struct entity *tree = sampler->tree.entity;
    struct range range = store_window(store, since_ns, INT64_MAX);
    double span_us = (double)series_covered_ns(store, range) / NS_PER_US;

    if (!system || !tree || span_us <= 0 ||
        (double)series_growth(tree, M_CPU_WAIT, range) < WAIT_CORES_MIN * span_us)
        return false;
    double busy = (double)sampler->host.online *
                  (double)series_growth(system, M_HOST_TOTAL, range) /
                  (double)max64(1, series_growth(system, M_HOST_TICKS, range));
    return busy - (double)series_growth(tree, M_CPU_TOTAL, range) / span_us >= OTHERS_CORES_MIN;
}

void neighbours_watch(struct neighbours *neighbours, struct live *live)
{
    int64_t now_ns = live->sampler.now_ns;
    int64_t since_ns = max64(neighbours->judged_ns, live->sampler.first_ns);

    if (now_ns - since_ns < JUDGE_EVERY_NS || !live->is_sampling || !live->sampler.files.is_ours)
        return;
    neighbours->judged_ns = now_ns;
    if ((neighbours->looked_ns && now_ns - neighbours->looked_ns < LOOK_EVERY_NS) ||
        !was_starved(&live->sampler, since_ns))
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
