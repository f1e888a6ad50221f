/* Takes the poller's latest survey of the GPUs, and appends it. */
#include <stdlib.h>

#include "sampler/gpus/poller.h"
#include "sampler/operators/operators.h"

/* A survey stands for the time after it, but no longer than this. */
#define SILENT_AFTER_NS (3 * NS_PER_S)

/* What a process, an operator or the tree has of the GPUs. */
struct gpu_use {
    uint32_t devices;       /* a bit for each that it has ever used */
    int64_t bytes, percent; /* in the sample being appended, or UNKNOWN */
};

struct gpus {
    struct poller *poller; /* NULL: there are none */
    struct survey *survey;
    int64_t asked_ns, heard_ns;
    bool is_current, is_silent;
    struct gpu_use tree;
    struct gpu_account {
        struct entity *entity;
        int64_t busy_us, known_us; /* the survey's, when last appended */
        int64_t energy_offset;     /* gpu.energy less the device's own count */
        bool has_energy;
    } accounts[GPUS_MAX];
};

DEFINE_STATE(gpus_of, struct gpus, SOURCE_GPUS)
DEFINE_PART(use_of, struct gpu_use, process, OF_PROCESS, SOURCE_GPUS)
DEFINE_PART(operator_use_of, struct gpu_use, op, OF_OPERATOR, SOURCE_GPUS)

static void gpus_close(struct tick *tick)
{
    struct gpus *gpus = gpus_of(tick);

    poller_stop(gpus->poller);
    free(gpus->survey);
    *gpus = (struct gpus){0};
}

static int gpus_open(struct tick *tick)
{
    struct gpus *gpus = gpus_of(tick);

    if (tick->config->gpus && tick->files.is_procfs)
        gpus->poller = poller_start(tick->options.start_process, tick->config->interval_ns);
    if (gpus->poller && !(gpus->survey = calloc(1, sizeof *gpus->survey))) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        gpus_close(tick);
    }
    return 0;
}

static void gpus_read(struct tick *tick)
{
    struct gpus *gpus = gpus_of(tick);
    int64_t now_ns = tick->now_ns, interval_ns = tick->config->interval_ns;

    if (!gpus->poller)
        return;
    bool has_rested =
        gpus->asked_ns && now_ns - gpus->asked_ns > interval_ns + POLLER_RESTS_AFTER_NS;
    int64_t spent_ns = gpus->survey->cpu_ns;
    bool is_new = poller_take(gpus->poller, now_ns, interval_ns, gpus->tree.devices, gpus->survey);
    tick->helpers_ns += gpus->survey->cpu_ns - spent_ns;
    if (is_new || has_rested || !gpus->asked_ns)
        gpus->heard_ns = now_ns;
    gpus->asked_ns = now_ns;
    gpus->is_silent = now_ns - gpus->heard_ns > SILENT_AFTER_NS;
    gpus->is_current = (is_new || gpus->is_current) && !has_rested && !gpus->is_silent;

    if (*gpus->survey->failure)
        tick_note(tick, "%s", gpus->survey->failure);
    if (gpus->survey->number && !gpus->survey->count)
        gpus_close(tick);
    else if (gpus->is_silent && !gpus->survey->number)
        tick_note(tick, "GPUs were not sampled at first: NVML took over 3 s to start, as it may "
                        "without persistence mode.");
    else if (gpus->is_silent)
        tick_warn(tick, "the NVIDIA driver has not answered for 3 s; the GPUs' figures are null "
                        "until it does");
}

static int64_t span_us(const struct store *store)
{
    return store_span_us(store, store_newest(store));
}

/* Growth from unknown would show in no sample, so the first figure only makes the counter known. */
static int64_t add_share(struct store *store, struct entity *entity, enum metric_id metric,
                         double share)
{
    bool counts = share >= 0 && entity_column(entity, metric)->last != UNKNOWN;

    if (share < 0)
        store_set(store, entity, metric, UNKNOWN);
    else
        store_add(store, entity, metric, counts ? round64(share * (double)span_us(store)) : 0);
    return counts ? span_us(store) : 0;
}

/* The mean of the readings since the last sample, or else the latest. */
static double busy_share(struct gpu_account *account, const struct gpu_reading *gpu)
{
    int64_t busy_us = gpu->busy_us - account->busy_us, known_us = gpu->known_us - account->known_us;

    account->busy_us = gpu->busy_us;
    account->known_us = gpu->known_us;
    if (gpu->percent == UNKNOWN)
        return UNKNOWN;
    return known_us > 0 ? (double)busy_us / (double)known_us : (double)gpu->percent / 100;
}

static double held_share(const struct gpu_reading *gpu, uint64_t reasons)
{
    if (gpu->held_by == UNKNOWN)
        return UNKNOWN;
    return (uint64_t)gpu->held_by & reasons ? 1 : 0;
}

static void append_energy(struct tick *tick, struct gpu_account *account,
                          const struct gpu_reading *gpu)
{
    int64_t appended = max64(0, entity_column(account->entity, M_GPU_ENERGY)->peak);

    if (gpu->millijoules == UNKNOWN) {
        account->has_energy = false;
        store_set(tick->store, account->entity, M_GPU_ENERGY, UNKNOWN);
        return;
    }
    int64_t count = gpu_millijoules_at(gpu, tick->now_ns);
    if (!account->has_energy)
        account->energy_offset = appended - count;
    account->has_energy = true;
    store_set(tick->store, account->entity, M_GPU_ENERGY,
              max64(appended, count + account->energy_offset));
}

static void append_device(struct tick *tick, unsigned index)
{
    static const struct gpu_reading nothing = {.percent = UNKNOWN,
                                               .used_bytes = UNKNOWN,
                                               .total_bytes = UNKNOWN,
                                               .milliwatts = UNKNOWN,
                                               .millijoules = UNKNOWN,
                                               .held_by = UNKNOWN,
                                               .process_count = UNKNOWN};
    struct gpus *gpus = gpus_of(tick);
    struct gpu_account *account = &gpus->accounts[index];
    struct gpu_reading *latest = &gpus->survey->gpus[index];
    const struct gpu_reading *gpu = gpus->is_current ? latest : &nothing;
    struct store *store = tick->store;
    struct identity is = {.scope = SCOPE_GPU, .id = (int)index, .name = latest->uuid};

    if (!account->entity && !(account->entity = store_add_entity(store, &is, store_newest(store))))
        return;
    struct entity *entity = account->entity;
    double busy = busy_share(account, latest);
    store_add(store, entity, M_GPU_KNOWN,
              add_share(store, entity, M_GPU_BUSY, gpus->is_current ? busy : UNKNOWN));
    add_share(store, entity, M_GPU_POWER_CAPPED, held_share(gpu, NVML_HELD_BY_POWER));
    add_share(store, entity, M_GPU_OVERHEATED, held_share(gpu, NVML_HELD_BY_HEAT));
    add_share(store, entity, M_GPU_SLOWED, held_share(gpu, NVML_HELD_BY_HARDWARE));
    append_energy(tick, account, gpu);
    store_set(store, entity, M_GPU_MEMORY_USED, gpu->used_bytes);
    store_set(store, entity, M_GPU_MEMORY_TOTAL, gpu->total_bytes);
    store_set(store, entity, M_GPU_POWER, gpu->milliwatts);
    store_set(store, entity, M_GPU_PROCESSES, gpu->process_count);
    store_set_number(store, entity, A_GPU_GAPS,
                     max64(0, entity_number(entity, A_GPU_GAPS)) | latest->gaps |
                         (unsigned)gpus->is_silent << GAP_SILENT);
    if (latest->gaps & 1U << GAP_LOST)
        tick_warn(tick, "GPU %u is lost to its driver; its figures are null", index);
}

static int64_t sum_if_known(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? UNKNOWN : add_saturating(a, b);
}

static void add_use(struct gpu_use *use, unsigned index, const struct gpu_process *found)
{
    use->devices |= 1U << index;
    use->bytes = sum_if_known(use->bytes, found->bytes);
    use->percent = sum_if_known(use->percent, found->percent);
}

/* Only what has been seen on a GPU gets figures, so that a blind driver never makes a false 0. */
static void append_use(struct store *store, struct entity *entity, struct gpu_use *use,
                       uint32_t blind)
{
    if (use->devices && entity) {
        bool is_known = !(use->devices & blind);
        store_set_number(store, entity, A_GPU_DEVICES, use->devices);
        store_set(store, entity, M_GPU_HELD, is_known ? use->bytes : UNKNOWN);
        int64_t known_us =
            add_share(store, entity, M_GPU_USE, is_known ? (double)use->percent / 100 : UNKNOWN);
        store_add(store, entity, M_GPU_USE_KNOWN, known_us);
    }
    use->bytes = use->percent = 0;
}

static void append_uses(struct tick *tick)
{
    const struct survey *survey = gpus_of(tick)->survey;
    struct tree *tree = tick->tree;
    uint32_t blind = 0;

    for (unsigned index = 0; index < survey->count; index++) {
        const struct gpu_reading *gpu = &survey->gpus[index];
        bool is_listed = gpus_of(tick)->is_current && gpu->knows_pids;
        blind |= (uint32_t)!is_listed << index;
        for (int64_t i = 0; is_listed && i < gpu->process_count; i++) {
            struct process *process = tree_find(tree, gpu->processes[i].pid);
            if (!process || process->state != PROCESS_LIVING)
                continue;
            add_use(use_of(process), index, &gpu->processes[i]);
            add_use(&gpus_of(tick)->tree, index, &gpu->processes[i]);
            if (operators_owner_of(process))
                add_use(operator_use_of(operators_owner_of(process)), index, &gpu->processes[i]);
        }
    }
    if (!gpus_of(tick)->tree.devices)
        return;
    LIST_EACH (struct process, process, &tree->processes, link)
        if (process->state == PROCESS_LIVING)
            append_use(tick->store, process->entity, use_of(process), blind);
    LIST_EACH (struct op, op, operators_all(tick), link)
        append_use(tick->store, op->entity, operator_use_of(op), blind);
    append_use(tick->store, tree->entity, &gpus_of(tick)->tree, blind);
}

static void gpus_append(struct tick *tick)
{
    if (!gpus_of(tick)->poller)
        return;
    for (unsigned index = 0; index < gpus_of(tick)->survey->count; index++)
        append_device(tick, index);
    if (tick->tree->is_wanted)
        append_uses(tick);
}

const struct source gpus_source = {
    .state_bytes = sizeof(struct gpus),
    .part_bytes = {[OF_PROCESS] = sizeof(struct gpu_use), [OF_OPERATOR] = sizeof(struct gpu_use)},
    .samples_system = true,
    .open = gpus_open,
    .close = gpus_close,
    .read = gpus_read,
    .append = gpus_append};
