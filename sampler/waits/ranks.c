/* Each rank's own wall time, and where it last stayed for long. In the job's wall time the ranks
 * share each look, so that can't tell one from another. */
#include <sched.h>

#include "base/text.h"
#include "sampler/waits/internal.h"

#define STAY_NS_MIN NS_PER_S
#define CHANCE_MAX 0.001
#define AT_WORK (-1)

enum { CPUS_MAX = 8192 };

struct stay {
    int64_t key; /* when its wait began, or AT_WORK */
    int64_t since_ns, until_ns;
    int64_t noted_ns; /* how long it was when it was last noted, or 0 */
    /* A spin looks the same however often it ends. This is the chance of all its looks so far, if
     * the rank spins only as much as it did before. */
    double chance, chance_per_look;
};

struct rank_time {
    int64_t rank, told_tick;
    int pid;           /* of its first process */
    uint32_t spots[2]; /* of its latest end; the second is for the time that it is queued */
    int queued_share;
    int64_t looks;
    int64_t spinning_looks, looks_since_spin; /* the first, so that start-up doesn't count */
    struct stay now, noted;
};

static int64_t rank_of(const struct process *process)
{
    return process && process->entity ? entity_number(process->entity, A_RANK) : UNKNOWN;
}

static struct rank_time *rank_time_for(struct tick *tick, int64_t rank)
{
    struct rank_time *time = intmap_get(&waits_of(tick)->ranks, rank);

    if (!time && !(time = intmap_add_new(&waits_of(tick)->ranks, rank, sizeof *time)))
        tick->counts[M_FAILED_ALLOCATIONS]++;
    return time;
}

/* Processes are listed oldest first, so a rank's orphan doesn't take its place. */
void rank_times_tell(struct tick *tick)
{
    struct buffer *pids = &waits_of(tick)->letter.ranks;

    buffer_reset(pids);
    if (!tick->store->run.has_stacks || tick->store->run.world_size == 1)
        return;
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        int64_t rank = process->state == PROCESS_LIVING ? rank_of(process) : UNKNOWN;
        struct rank_time *time =
            rank < 0 || rank == rank_of(process->parent) ? NULL : rank_time_for(tick, rank);
        if (!time || time->told_tick == tick->number)
            continue;
        if (time->pid != process->pid)
            *time = (struct rank_time){rank, .pid = process->pid};
        time->told_tick = tick->number;
        buffer_add(pids, &process->pid, sizeof process->pid);
    }
    waits_of(tick)->letter.are_ranks_counted =
        pids->len && counters_have_domain(&tick->store->counters, "mpi.world");
}

static void note_cpus(struct tick *tick, struct entity *entity, int tid)
{
    cpu_set_t set[CPUS_MAX / CPU_SETSIZE];
    struct buffer list = {0};

    if (sched_getaffinity(tid, sizeof set, set))
        return;
    for (size_t first = 0, last; first < CPUS_MAX; first = last + 1) {
        for (last = first;
             CPU_ISSET_S(last, sizeof set, set) && CPU_ISSET_S(last + 1, sizeof set, set);)
            last++;
        if (CPU_ISSET_S(first, sizeof set, set))
            buffer_printf(&list, "%s%zu", list.len ? "," : "", first);
        if (last > first)
            buffer_printf(&list, "-%zu", last);
    }
    if (!list.failed && text_compare(buffer_text(&list), facts_text(entity->facts, A_RANK_CPUS)))
        store_set_fact(tick->store, entity, A_RANK_CPUS, UNKNOWN, buffer_span(&list));
    buffer_free(&list);
}

static int64_t length_of(const struct stay *stay)
{
    return stay->until_ns - stay->since_ns;
}

/* The chain may come to a thread that has long waited, as when the main one dies. That wait is the
 * rank's only from now, unless the rank has just come back to it. */
static int64_t start_of(const struct tick *tick, const struct rank_time *time, int64_t key)
{
    if (key <= 0)
        return tick->now_ns;
    return key == time->noted.key ? time->noted.since_ns
                                  : clamp64(key, time->now.until_ns, tick->now_ns);
}

static void follow_stay(struct tick *tick, struct rank_time *time, struct entity *entity,
                        const struct report *report)
{
    bool is_spinning = report->blocked_in == WAIT_RUNNING && report->state != WAIT_RUNNING;
    int64_t key = report->state == WAIT_RUNNING ? AT_WORK : report->since_ns;

    if (key != time->now.key) {
        if (time->now.noted_ns) {
            time->noted = time->now;
            store_set_number(tick->store, entity, A_STAY_UNTIL,
                             max64(0, time->now.until_ns - tick->store->run.start_ns));
        }
        time->now = (struct stay){key, start_of(tick, time, key), .chance = 1,
                                  .chance_per_look = (double)(time->spinning_looks + 1) /
                                                     (double)(time->looks_since_spin + 2)};
    }
    time->now.until_ns = tick->now_ns;
    time->now.chance *= is_spinning ? time->now.chance_per_look : 0;
    time->spinning_looks += is_spinning;
    time->looks_since_spin += time->spinning_looks > 0;
    time->looks++;
}

/* Work moves from stack to stack, so its place is taken again whenever it has doubled. A rank that
 * is killed works too, so brief work doesn't replace a longer stay that has only just ended. */
static bool is_worth_noting(const struct tick *tick, const struct rank_time *time)
{
    int64_t length_ns = length_of(&time->now);

    return length_ns >= max64(STAY_NS_MIN, 2 * time->now.noted_ns) &&
           time->now.chance < CHANCE_MAX &&
           (time->now.key != AT_WORK || length_ns > length_of(&time->noted) ||
            tick->now_ns - time->noted.until_ns > DYING_NS_MAX);
}

static void note_stay(struct tick *tick, struct rank_time *time, struct entity *entity,
                      const char *on)
{
    struct store *store = tick->store;

    time->now.noted_ns = length_of(&time->now);
    store_set_number(store, entity, A_STAY_SPOT, time->spots[0]);
    store_set_fact(store, entity, A_STAY_ON, UNKNOWN, *on ? span_from(on) : (struct span){0});
    store_set_number(store, entity, A_STAY_SINCE,
                     max64(0, time->now.since_ns - store->run.start_ns));
    store_set_number(store, entity, A_STAY_UNTIL, UNKNOWN);
}

void rank_times_take_end(struct tick *tick, const struct report *report,
                         const struct description *end, uint32_t stack)
{
    struct process *first = intmap_get(&tick->tree->by_pid, report->for_tid);
    struct rank_time *time = intmap_get(&waits_of(tick)->ranks, rank_of(first));
    struct description queued = {SCOPE_WALL, end->operator_name, .state = WAIT_QUEUED};

    if (!time || time->pid != report->for_tid)
        return;
    time->queued_share = report->share;
    time->spots[0] = spots_find_rank(tick, end, stack, time->rank);
    time->spots[1] = report->share ? spots_find_rank(tick, &queued, stack, time->rank) : 0;
    follow_stay(tick, time, first->entity, report);
    if ((time->looks & (time->looks - 1)) == 0) /* a program may bind itself once it has started */
        note_cpus(tick, first->entity, report->pid);
    if (is_worth_noting(tick, time))
        note_stay(tick, time, first->entity, end->on);
}

void rank_times_add(struct tick *tick, int64_t us)
{
    const struct intmap *ranks = &waits_of(tick)->ranks;

    for (size_t i = 0; i < ranks->capacity; i++) {
        const struct rank_time *time = ranks->slots[i].value;
        if (!time || time->told_tick != tick->number)
            continue;
        int64_t queued_us = round64((double)us * time->queued_share / WHOLE_SHARE);
        spots_add_wall(tick, time->spots[0], us - queued_us);
        spots_add_wall(tick, time->spots[1], queued_us);
    }
}

void rank_times_count_look(struct tick *tick, int64_t weight_ns)
{
    int64_t ms = waits_of(tick)->letter.ranks.len ? weight_ns / NS_PER_MS : 0;

    tick->counts[M_LOOKED_AT_RANKS] += ms;
    tick->counts[M_LOOK_SQUARES] += ms * ms;
}
