/* What a request for resources needs besides totals: the CPUs that the job could use, which takes
 * every sample to tell, and what Slurm gave it. */
#include <stdlib.h>

#include "sampler/host/host.h"
#include "sampler/tasks/tasks.h"
#include "store/cpu_demand.h"

struct sizing {
    struct cpu_demand demand;
    int64_t counted; /* the last sample that is in `demand` or in `open` */
    struct demand_span open;
    /* These are UNKNOWN outside Slurm. */
    int64_t node_cpus, task_cpus, tasks, node_mib, cpu_mib;
};

DEFINE_STATE(state_of, struct sizing, SOURCE_SIZING)

static int64_t slurm_figure(const char *name)
{
    const char *text = getenv("SLURM_JOB_ID") ? getenv(name) : NULL;
    int64_t value;

    return text && span_to_int(span_from(text), &value) && value > 0 && value <= INT32_MAX
               ? value
               : UNKNOWN;
}

static int sizing_open(struct tick *tick)
{
    struct sizing *state = state_of(tick);

    state->node_cpus = slurm_figure("SLURM_CPUS_ON_NODE");
    state->task_cpus = slurm_figure("SLURM_CPUS_PER_TASK");
    state->tasks = slurm_figure("SLURM_STEP_NUM_TASKS");
    state->node_mib = slurm_figure("SLURM_MEM_PER_NODE");
    state->cpu_mib = slurm_figure("SLURM_MEM_PER_CPU");
    return 0;
}

/* One of several ranks has only what was asked for each task. The rest is its node's. */
static void append_allocation(struct tick *tick)
{
    const struct sizing *state = state_of(tick);
    const struct run *run = &tick->store->run;
    const struct process *target = tree_first_target(tick->tree);
    bool is_whole = run->rank == UNKNOWN || run->world_size == 1;
    int64_t cpus = is_whole                          ? state->node_cpus
                   : run->world_size == state->tasks ? state->task_cpus
                                                     : UNKNOWN;
    int64_t mib = cpus > 0 && state->cpu_mib > 0 ? min64(cpus * state->cpu_mib, INT32_MAX)
                  : is_whole                     ? state->node_mib
                                                 : UNKNOWN;

    /* Our environment says nothing of a process that we attached to. */
    if (run->mode != RUN_LAUNCHED && !(target && target->pid == tick->files.own_pid))
        return;
    store_set_number(tick->store, tick->tree->entity, A_SLURM_CPUS, cpus);
    store_set_number(tick->store, tick->tree->entity, A_SLURM_MEMORY,
                     mib > 0 ? mib * MIB : UNKNOWN);
}

static int64_t growth_in(const struct entity *tree, enum metric_id metric, int64_t sample)
{
    const struct column *column = entity_column(tree, metric);
    int64_t before = column_at(column, sample - 1);

    return before == UNKNOWN ? 0 : max64(0, column_at(column, sample) - before);
}

/* A sample counts once no late time can be added to it. */
static void sizing_finish(struct tick *tick)
{
    struct sizing *state = state_of(tick);
    struct store *store = tick->store;
    struct entity *tree = tick->tree->entity;
    int64_t settled = tick->is_last ? store_newest(store) : store_late_floor(store);

    if (!tree)
        return;
    if (tick->number == 1)
        append_allocation(tick);
    for (state->counted = max64(state->counted, store->oldest - 1); state->counted < settled;) {
        int64_t sample = ++state->counted;
        state->open.length_us += store_span_us(store, sample);
        state->open.run_us += growth_in(tree, M_CPU_TOTAL, sample);
        state->open.queued_us += growth_in(tree, M_CPU_WAIT, sample);
        if (state->open.length_us < DEMAND_SPAN_US_MIN)
            continue;
        cpu_demand_add(&state->demand, state->open, host_of(tick)->online);
        state->open = (struct demand_span){0};
    }
    /* Its first moments say little, and the trends of a run that young say as much. */
    if (tick->is_last || tick->now_ns - tick->first_ns > 2 * LATE_NS_MAX)
        store_set_number(store, tree, A_CPUS_NEEDED, cpu_demand_needed(&state->demand));
}

const struct source sizing_source = {
    .state_bytes = sizeof(struct sizing), .open = sizing_open, .finish = sizing_finish};
