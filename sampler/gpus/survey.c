#include "sampler/gpus/survey.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "sampler/gpus/driver.h"

/* For the calls that take milliseconds, and for all of a device that no process uses. */
#define SLOW_EVERY_NS (950 * NS_PER_MS)
/* Where each rank has a sampler, every one of them would pay for every device. */
#define OTHERS_ENERGY_EVERY_NS (10 * NS_PER_S)

struct nvml_calls nvml;

static void load(void)
{
    lazy_load(NVML_LIBRARY, LAZY_NAMES(CALLS), &nvml);
}

static enum gpu_gap gap_of(const struct probe *probe, int status)
{
    switch (status) {
    case NVML_NOT_SUPPORTED:
    case NVML_NO_FUNCTION:
        return probe->has_mig ? GAP_MIG : GAP_UNSUPPORTED;
    case NVML_NO_PERMISSION:
        return probe->has_mig ? GAP_MIG : GAP_DENIED;
    case NVML_LOST:
    case NVML_NEEDS_RESET:
        return GAP_LOST;
    case NVML_TOO_SMALL:
        return GAP_CROWDED;
    default:
        return GAP_FAILED;
    }
}

bool gpu_answered(struct gpu_reading *gpu, const struct probe *probe, int status)
{
    gpu->gaps |= status == NVML_OK ? 0 : 1U << gap_of(probe, status);
    return status == NVML_OK;
}

/* The kernel gives its first PID namespace a fixed number. */
static bool has_host_pids(void)
{
    struct stat namespace;

    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == 0xEFFFFFFC;
}

static void open_gpu(struct gpu_reading *gpu, struct probe *probe, unsigned index)
{
    unsigned mode = 0, pending;

    gpu->percent = gpu->used_bytes = gpu->total_bytes = gpu->milliwatts = gpu->millijoules =
        gpu->held_by = gpu->process_count = UNKNOWN;
    probe->has_host_pids = has_host_pids();
    if (!gpu_answered(gpu, probe, CALL(nvmlDeviceGetHandleByIndex_v2, index, &probe->device)))
        probe->device = NULL;
    else if (CALL(nvmlDeviceGetMigMode, probe->device, &mode, &pending) == NVML_OK)
        probe->has_mig = mode;
    if (!probe->device ||
        !gpu_answered(gpu, probe,
                      CALL(nvmlDeviceGetUUID, probe->device, gpu->uuid, sizeof gpu->uuid - 1)))
        snprintf(gpu->uuid, sizeof gpu->uuid, "gpu%u", index);
}

bool survey_open(struct surveyor *surveyor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct survey *survey = &surveyor->survey;
    unsigned count = 0;

    pthread_once(&once, load);
    if (!nvml.nvmlInit_v2)
        return false;
    int status = nvml.nvmlInit_v2();
    bool is_open = status == NVML_OK;
    status = is_open ? CALL(nvmlDeviceGetCount_v2, &count) : status;
    if (status != NVML_OK && status != NVML_NO_DRIVER)
        snprintf(survey->failure, sizeof survey->failure,
                 "GPUs were not sampled: NVML says \"%s\".",
                 nvml.nvmlErrorString ? nvml.nvmlErrorString(status) : "error");
    if (count > GPUS_MAX)
        snprintf(survey->failure, sizeof survey->failure,
                 "Only the first %d of %u GPUs were sampled.", GPUS_MAX, count);
    survey->count = status == NVML_OK ? (unsigned)min64(count, GPUS_MAX) : 0;
    for (unsigned i = 0; i < survey->count; i++)
        open_gpu(&survey->gpus[i], &surveyor->probes[i], i);
    if (is_open && !survey->count)
        survey_close();
    return survey->count;
}

void survey_close(void)
{
    if (nvml.nvmlShutdown)
        nvml.nvmlShutdown();
}

/* They can be made and destroyed at any time. */
static void find_instances(struct probe *probe)
{
    unsigned places = 0;

    probe->instance_count = 0;
    if (!probe->has_mig || CALL(nvmlDeviceGetMaxMigDeviceCount, probe->device, &places) != NVML_OK)
        return;
    for (unsigned i = 0; i < places && i < GPU_INSTANCES_MAX; i++)
        probe->instance_count += CALL(nvmlDeviceGetMigDeviceHandleByIndex, probe->device, i,
                                      &probe->instances[probe->instance_count]) == NVML_OK;
}

static int ask_memory(nvml_device device, struct nvml_memory *memory)
{
    struct nvml_memory_2 exact = {.version = NVML_MEMORY_2};

    if (CALL(nvmlDeviceGetMemoryInfo_v2, device, &exact) != NVML_OK)
        return CALL(nvmlDeviceGetMemoryInfo, device, memory);
    *memory = (struct nvml_memory){exact.total, exact.free, exact.used};
    return NVML_OK;
}

/* Compute instances of one GPU instance share its memory, and each reports all of it. */
static int ask_instances_memory(const struct probe *probe, struct nvml_memory *sum)
{
    unsigned ids[GPU_INSTANCES_MAX];

    *sum = (struct nvml_memory){0};
    for (unsigned i = 0; i < probe->instance_count; i++) {
        struct nvml_memory memory = {0};
        unsigned first = 0;
        int status = CALL(nvmlDeviceGetGpuInstanceId, probe->instances[i], &ids[i]);
        if (status || (status = ask_memory(probe->instances[i], &memory)))
            return status;
        while (ids[first] != ids[i])
            first++;
        sum->total += first == i ? memory.total : 0;
        sum->used += first == i ? memory.used : 0;
    }
    return NVML_OK;
}

/* Under MIG, the whole device's takes a privilege. */
static void read_memory(struct gpu_reading *gpu, const struct probe *probe)
{
    struct nvml_memory memory = {0};
    int status = ask_memory(probe->device, &memory);

    if (status != NVML_OK && probe->instance_count)
        status = ask_instances_memory(probe, &memory);
    bool is_known = gpu_answered(gpu, probe, status);
    gpu->used_bytes = is_known ? gpu_amount(memory.used) : UNKNOWN;
    gpu->total_bytes = is_known ? gpu_amount(memory.total) : UNKNOWN;
}

static void read_rates(struct gpu_reading *gpu, struct probe *probe, int64_t now_ns)
{
    struct nvml_rates rates = {0};
    unsigned milliwatts = 0;
    uint64_t reasons = 0;
    bool is_known =
        gpu_answered(gpu, probe, CALL(nvmlDeviceGetUtilizationRates, probe->device, &rates));

    gpu->gaps |= (unsigned)(is_known && rates.kernels > 100) << GAP_JUNK;
    gpu->percent = is_known && rates.kernels <= 100 ? (int64_t)rates.kernels : UNKNOWN;
    if (gpu->percent != UNKNOWN && probe->read_ns) {
        int64_t span_us = min64(now_ns - probe->read_ns, 2 * SLOW_EVERY_NS) / NS_PER_US;
        gpu->known_us += span_us;
        gpu->busy_us += span_us * gpu->percent / 100;
    }
    probe->read_ns = now_ns;
    if (gpu->millijoules != UNKNOWN && gpu->milliwatts != UNKNOWN) {
        gpu->millijoules = gpu_millijoules_at(gpu, now_ns);
        gpu->millijoules_at_ns = now_ns;
    }
    gpu->milliwatts =
        gpu_answered(gpu, probe, CALL(nvmlDeviceGetPowerUsage, probe->device, &milliwatts))
            ? (int64_t)milliwatts
            : UNKNOWN;
    int status = nvml.nvmlDeviceGetCurrentClocksEventReasons
                     ? nvml.nvmlDeviceGetCurrentClocksEventReasons(probe->device, &reasons)
                     : CALL(nvmlDeviceGetCurrentClocksThrottleReasons, probe->device, &reasons);
    gpu->held_by = gpu_answered(gpu, probe, status) ? (int64_t)(reasons & INT32_MAX) : UNKNOWN;
}

static void read_energy(struct gpu_reading *gpu, struct probe *probe)
{
    uint64_t millijoules = 0;
    int status = CALL(nvmlDeviceGetTotalEnergyConsumption, probe->device, &millijoules);

    gpu->millijoules = gpu_answered(gpu, probe, status) ? gpu_amount(millijoules) : UNKNOWN;
    gpu->millijoules_at_ns = probe->energy_read_ns = clock_now_ns();
}

void survey_gpu(struct surveyor *surveyor, unsigned index, bool is_jobs)
{
    struct gpu_reading *gpu = &surveyor->survey.gpus[index];
    struct probe *probe = &surveyor->probes[index];
    int64_t now_ns = clock_now_ns();
    bool is_slow_due = !probe->slow_read_ns || now_ns - probe->slow_read_ns >= SLOW_EVERY_NS;
    bool was_empty = gpu->process_count == 0;

    if (!probe->device)
        return;
    if (is_slow_due)
        find_instances(probe);
    gpu_read_processes(gpu, probe, is_slow_due);
    if (is_slow_due || !was_empty || gpu->process_count != 0) {
        read_rates(gpu, probe, now_ns);
        read_memory(gpu, probe);
    }
    if (is_slow_due) {
        if (is_jobs || gpu->millijoules == UNKNOWN || gpu->milliwatts == UNKNOWN ||
            now_ns - probe->energy_read_ns >= OTHERS_ENERGY_EVERY_NS)
            read_energy(gpu, probe);
        gpu_read_process_rates(gpu, probe, is_jobs);
        probe->slow_read_ns = now_ns;
    }
}
