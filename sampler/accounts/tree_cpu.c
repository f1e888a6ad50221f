/* CPU that is learned of late was used earlier, so it goes to the latest samples that have room.
 * What finds none is carried forward, and the run's last sample shares out the rest. */
#include "sampler/accounts/internal.h"
#include "sampler/cgroup/cgroup.h"
#include "sampler/host/host.h"

/* A command runs for a moment before the first sample, which has no length. */
#define HEAD_START_US 100000

/* A child that no sample saw may have had a wider affinity. The run's total shows when it did. */
int64_t accounts_believed_cpus(const struct tick *tick, int64_t more_us)
{
    const struct store *store = tick->store;
    const struct entity *tree = tick->tree->entity;
    int64_t usable = cgroup_usable_cpus(tick);
    int64_t run_us = (store_time(store, store_newest(store)) - store->origin_ns) / NS_PER_US;
    int64_t used_us = add_saturating(tree ? entity_total(tree, M_CPU_TOTAL) : 0, more_us);

    return usable && used_us <= usable * run_us + HEAD_START_US
               ? usable
               : max64(usable, host_of(tick)->online);
}

void accounts_add_late_cpu(struct tick *tick, const struct spread *spread, struct entity *op)
{
    struct accounts_state *state = accounts_state_of(tick);
    struct entity *tree = tick->tree->entity;
    const struct spread *fitted = spread;

    if (spread->placed && tree && cgroup_usable_cpus(tick)) {
        spread_fit(&state->scratch, spread, tick->store, tree,
                   accounts_believed_cpus(tick, spread->placed));
        fitted = &state->scratch;
    }
    state->carried_us += spread->placed - fitted->placed;
    spread_apply(fitted, tick->store, tree, M_CPU_TOTAL);
    bool suits_op = op && fitted->placed == spread->placed && fitted->first >= op->first;
    spread_apply(suits_op ? fitted : spread, tick->store, op, M_CPU_TOTAL);
}

/* Leaves its plan in `scratch`. */
static void place(struct tick *tick, int64_t amount_us)
{
    struct accounts_state *state = accounts_state_of(tick);
    struct store *store = tick->store;
    struct entity *tree = tick->tree->entity;
    struct spread *spread = &state->scratch;
    int64_t cpus = accounts_believed_cpus(tick, amount_us);

    spread_plan(spread, store, tree, M_CPU_TOTAL, amount_us, cpus,
                cpus == state->full_at_cpus && !tick->is_last ? state->full_until : 0);
    if (spread->placed < amount_us) {
        state->full_until = store_newest(store);
        state->full_at_cpus = cpus;
        if (!cgroup_usable_cpus(tick))
            spread_force(spread, amount_us);
        else if (tick->is_last)
            spread_force_evenly(spread, store, amount_us);
    }
    spread_apply(spread, store, tree, M_CPU_TOTAL);
}

void tree_cpu_append(struct tick *tick)
{
    struct accounts_state *state = accounts_state_of(tick);
    struct store *store = tick->store;
    struct entity *tree = tick->tree->entity;
    struct spread *spread = &state->scratch;
    int64_t *left = state->unattributed;

    if (state->carried_us) {
        place(tick, state->carried_us);
        state->carried_us -= spread->placed;
    }
    if (left[ACCOUNT_CPU] >= NS_PER_US) {
        place(tick, left[ACCOUNT_CPU] / NS_PER_US);
        left[ACCOUNT_CPU] -= spread->placed * NS_PER_US;
        spread_apply(spread, store, tree, M_CPU_UNATTRIBUTED);
        spread_keep_part(spread, left[ACCOUNT_SYSTEM] / NS_PER_US);
        left[ACCOUNT_SYSTEM] -= spread->placed * NS_PER_US;
        spread_apply(spread, store, tree, M_CPU_SYSTEM);
    }
    /* What is left is where the kernel's split of a named child differed from our estimate. */
    if (tick->is_last && left[ACCOUNT_SYSTEM] >= NS_PER_US) {
        spread_plan(spread, store, tree, M_CPU_SYSTEM, left[ACCOUNT_SYSTEM] / NS_PER_US, 0, 0);
        left[ACCOUNT_SYSTEM] = 0;
        spread_apply(spread, store, tree, M_CPU_SYSTEM);
    }
}
