#include "sampler/gpus/gpus.h"

#include <stdlib.h>

#include "sampler/sampler.h"

/* A survey stands for the time after it, but no longer than this. */
#define SILENT_AFTER_NS (3 * NS_PER_S)

void gpus_open(struct sampler *sampler, process_starter *start_process)
{
    struct gpus *gpus = &sampler->gpus;

    if (sampler->config->gpus && sampler->files.is_procfs)
        gpus->poller = poller_start(start_process, sampler->config->interval_ns);
    if (gpus->poller && !(gpus->survey = calloc(1, sizeof *gpus->survey))) {
        sampler->counts[M_FAILED_ALLOCATIONS]++;
        gpus_close(gpus);
    }
}

void gpus_close(struct gpus *gpus)
{
    poller_stop(gpus->poller);
    free(gpus->survey);
    *gpus = (struct gpus){0};
}

void gpus_read(struct sampler *sampler)
{
    struct gpus *gpus = &sampler->gpus;
    int64_t now_ns = sampler->now_ns, interval_ns = sampler->config->interval_ns;

    if (!gpus->poller)
        return;
    bool has_rested =
        gpus->asked_ns && now_ns - gpus->asked_ns > interval_ns + POLLER_RESTS_AFTER_NS;
    bool is_new =
        poller_take(gpus->poller, now_ns, interval_ns, sampler->tree.gpu.devices, gpus->survey);
    if (is_new || has_rested || !gpus->asked_ns)
        gpus->heard_ns = now_ns;
    gpus->asked_ns = now_ns;
    gpus->is_silent = now_ns - gpus->heard_ns > SILENT_AFTER_NS;
    gpus->is_current = (is_new || gpus->is_current) && !has_rested && !gpus->is_silent;

    if (*gpus->survey->failure)
        sampler_remark(sampler, REMARK_NO_GPUS, "%s", gpus->survey->failure);
    if (gpus->survey->number && !gpus->survey->count)
        gpus_close(gpus);
    else if (gpus->is_silent && !gpus->survey->number)
        sampler_remark(sampler, REMARK_SLOW_GPUS,
                       "GPUs were not sampled at first: NVML took over 3 s to start, as it may "
                       "without persistence mode.");
    else if (gpus->is_silent)
        sampler_remark(sampler, REMARK_SILENT_GPUS,
                       "the NVIDIA driver has not answered for 3 s; the GPUs' figures are null "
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

static void book_energy(struct sampler *sampler, struct gpu_account *account,
                        const struct gpu_reading *gpu)
{
    int64_t booked = max64(0, entity_column(account->entity, M_GPU_ENERGY)->peak);

    if (gpu->millijoules == UNKNOWN) {
        account->has_energy = false;
        store_set(sampler->store, account->entity, M_GPU_ENERGY, UNKNOWN);
        return;
    }
    int64_t count = gpu_millijoules_at(gpu, sampler->now_ns);
    if (!account->has_energy)
        account->energy_offset = booked - count;
    account->has_energy = true;
    store_set(sampler->store, account->entity, M_GPU_ENERGY,
              max64(booked, count + account->energy_offset));
}

static void book_device(struct sampler *sampler, unsigned index)
{
    static const struct gpu_reading nothing = {.percent = UNKNOWN,
                                               .used_bytes = UNKNOWN,
                                               .total_bytes = UNKNOWN,
                                               .milliwatts = UNKNOWN,
                                               .millijoules = UNKNOWN,
                                               .held_by = UNKNOWN,
                                               .process_count = UNKNOWN};
    struct gpus *gpus = &sampler->gpus;
    struct gpu_account *account = &gpus->accounts[index];
    struct gpu_reading *latest = &gpus->survey->gpus[index];
    const struct gpu_reading *gpu = gpus->is_current ? latest : &nothing;
    struct store *store = sampler->store;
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
    book_energy(sampler, account, gpu);
    store_set(store, entity, M_GPU_MEMORY_USED, gpu->used_bytes);
    store_set(store, entity, M_GPU_MEMORY_TOTAL, gpu->total_bytes);
    store_set(store, entity, M_GPU_POWER, gpu->milliwatts);
    store_set(store, entity, M_GPU_PROCESSES, gpu->process_count);
    store_set_number(store, entity, A_GPU_GAPS,
                     max64(0, entity_number(entity, A_GPU_GAPS)) | latest->gaps |
                         (unsigned)gpus->is_silent << GAP_SILENT);
    if (latest->gaps & 1U << GAP_LOST)
        sampler_remark(sampler, REMARK_LOST_GPU,
                       "GPU %u is lost to its driver; its figures are null", index);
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
static void book_use(struct store *store, struct entity *entity, struct gpu_use *use,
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

static void book_uses(struct sampler *sampler)
{
    const struct survey *survey = sampler->gpus.survey;
    struct tree *tree = &sampler->tree;
    uint32_t blind = 0;

    for (unsigned index = 0; index < survey->count; index++) {
        const struct gpu_reading *gpu = &survey->gpus[index];
        bool is_listed = sampler->gpus.is_current && gpu->knows_pids;
        blind |= (uint32_t)!is_listed << index;
        for (int64_t i = 0; is_listed && i < gpu->process_count; i++) {
            struct process *process = tree_find(tree, gpu->processes[i].pid);
            if (!process || process->state != PROCESS_LIVING)
                continue;
            add_use(&process->gpu, index, &gpu->processes[i]);
            add_use(&tree->gpu, index, &gpu->processes[i]);
            if (process->memory_op)
                add_use(&process->memory_op->gpu, index, &gpu->processes[i]);
        }
    }
    if (!tree->gpu.devices)
        return;
    LIST_EACH (struct process, process, &tree->processes, link)
        book_use(sampler->store, process->entity, &process->gpu, blind);
    LIST_EACH (struct op, op, &sampler->operators.all, link)
        book_use(sampler->store, op->entity, &op->gpu, blind);
    book_use(sampler->store, tree->entity, &tree->gpu, blind);
}

void gpus_book(struct sampler *sampler)
{
    if (!sampler->gpus.poller)
        return;
    for (unsigned index = 0; index < sampler->gpus.survey->count; index++)
        book_device(sampler, index);
    if (sampler->tree.is_wanted)
        book_uses(sampler);
}
