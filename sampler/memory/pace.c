/* When a round is worth what it costs. */
#include <stdlib.h>

#include "sampler/memory/internal.h"

#define ALLOWANCE_NS (200 * NS_PER_MS)
#define UNMEASURED_NS_MAX NS_PER_S
#define LONG_PERIOD_NS NS_PER_S
#define SLOW_ROUND_NS (200 * NS_PER_MS)

enum { BUDGET_DIVISOR = 250 }; /* 0.4% of a core */

int pace_open(struct tick *tick)
{
    state_of(tick)->balance_ns = ALLOWANCE_NS;
    state_of(tick)->host_shared = UNKNOWN;
    return 0;
}

/* The first rounds come close together, and further apart as the allowance runs down. */
static bool can_afford(const struct tick *tick)
{
    const struct memory *state = state_of(tick);
    double spent = (double)ALLOWANCE_NS / (double)max64(1, state->balance_ns);
    double gap_ns = (double)state->cost_ns * (spent < 5 ? 10 * spent * spent : BUDGET_DIVISOR);

    return (double)(tick->now_ns - state->started_at_ns) >= gap_ns;
}

/* A memory file can grow with no trace in its process, but not without one in the host's Shmem. */
static bool may_have_memory_files(const struct tick *tick)
{
    const struct memory *state = state_of(tick);
    int64_t shared = host_of(tick)->memory.shared;

    return tick->files.is_procfs && shared != UNKNOWN &&
           llabs(shared - state->host_shared) > max64(4 * MIB, memory_tolerance(state));
}

static bool wants_rollups(const struct tick *tick)
{
    const struct memory *state = state_of(tick);
    const struct config *config = tick->config;

    /* An exec or a spoiled round must not leave PSS null for a whole period. */
    return config->pss == PSS_PERIODIC &&
           ((state->census.measured == 0 && can_afford(tick)) ||
            tick->now_ns - state->rollups_at_ns + config->interval_ns / 2 >= config->pss_period_ns);
}

static bool is_in_doubt(const struct tick *tick)
{
    const struct memory *state = state_of(tick);

    if (tick->config->pss == PSS_PERIODIC && tick->config->pss_period_ns <= LONG_PERIOD_NS)
        return false;
    return state->census.doubt + state->lost_bytes > memory_tolerance(state) ||
           state->census.unmeasured_since_ns <= tick->now_ns - UNMEASURED_NS_MAX ||
           may_have_memory_files(tick);
}

static void list_members(struct tick *tick, struct round *round)
{
    round->count = 0;
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct process_memory *memory = memory_of(process);
        memory->place = 0;
        if (!memory_counts(process) || !memory_is_readable(tick, process))
            continue;
        struct member *member = &round->members[round->count++];
        *member = (struct member){.pid = process->pid,
                                  .tid = process->living_tid,
                                  .parent = -1,
                                  .generation = memory->generation,
                                  .family = memory->family,
                                  .huge = memory->huge,
                                  .copies = memory->copies};
        if (process->parent && memory_of(process->parent)->place < (int)round->count)
            member->parent = memory_of(process->parent)->place - 1;
        memory->place = (int)round->count;
    }
}

static void start_round(struct tick *tick, bool has_rollups)
{
    struct memory *state = state_of(tick);
    struct round *round = state->round = state->round ? state->round : round_open(tick);

    if (!round || !array_reserve(&round->members, &round->capacity, tick->tree->processes.count,
                                 sizeof *round->members)) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return;
    }
    list_members(tick, round);
    /* A copy of /proc has no pagemap, and nobody to stall. */
    round->wants_rollups = has_rollups || !tick->files.is_procfs;
    round->wants_memory_files = round->found_memory_files || may_have_memory_files(tick);
    if (round->wants_memory_files)
        state->host_shared = host_of(tick)->memory.shared;
    if (has_rollups)
        state->rollups_at_ns = tick->now_ns;
    state->started_at_ns = tick->now_ns;
    state->lost_bytes = 0;
    state->is_out = errand_run(tick, &round->errand,
                               round->count == 1 && round->members[0].pid == tick->files.own_pid);
    tick->counts[M_FAILED_ALLOCATIONS] += !state->is_out;
}

/* A round that finds a higher peak is free. Peaks can only rise so many times. */
static void collect_round(struct tick *tick)
{
    struct memory *state = state_of(tick);
    const struct round *round = state->round;
    int64_t expected = max64(state->census.total, state->best_total);

    state->is_out = false;
    shares_take_round(tick, round);
    shares_take_census(tick);
    tick->counts[M_PSS_READS] += (int64_t)round->count;
    errand_count_cost(tick, &round->errand);
    state->cost_ns = round->errand.cost_ns;
    if (state->census.total <= expected + expected / 100)
        state->balance_ns -= state->cost_ns;
    state->best_total = max64(state->best_total, state->census.total);
}

/* One that is found blocked on the same process at two ticks is left behind. */
static void check_round(struct tick *tick)
{
    struct memory *state = state_of(tick);
    struct errand *errand = &state->round->errand;
    int blocked_pid = state->blocked_pid;

    state->blocked_pid = 0;
    if (worker_is_idle(&errand->worker)) {
        collect_round(tick);
    } else if (tick->now_ns - state->started_at_ns >= SLOW_ROUND_NS && errand_is_blocked(errand) &&
               (state->blocked_pid = errand->pid) == blocked_pid) {
        reader_adopt(tick, errand);
        state->round = NULL;
        state->is_out = false;
        state->has_moved = true;
    }
}

void pace_read(struct tick *tick)
{
    struct memory *state = state_of(tick);

    state->balance_ns = min64(
        ALLOWANCE_NS, state->balance_ns + (tick->now_ns - state->balance_at_ns) / BUDGET_DIVISOR);
    state->balance_at_ns = tick->now_ns;
    if (state->host_shared == UNKNOWN && tick->tree->reaper) /* a new job has no such files yet */
        state->host_shared = host_of(tick)->memory.shared;
    if (state->has_moved)
        shares_take_census(tick);
    if (state->is_out)
        check_round(tick);
    if (state->is_out || tick->is_last || state->census.readable == 0)
        return;
    bool has_rollups = wants_rollups(tick);
    if (!has_rollups && !(is_in_doubt(tick) && can_afford(tick)))
        return;
    start_round(tick, has_rollups);
    if (state->is_out && !state->round->errand.worker.has_thread)
        collect_round(tick);
}
