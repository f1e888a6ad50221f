/* The processes on one GPU, and how busy each keeps it. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "sampler/gpus/driver.h"

/* A sample may be stamped while the call that returns it runs. */
#define STAMP_SLACK_US (NS_PER_S / NS_PER_US)

typedef __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) lister;

/* It may count more than it has room for. */
struct listing {
    int64_t count;
    struct gpu_process found[GPU_PROCESSES_MAX];
};

/* Early drivers of series 535 write longer items under the same name. Only their exports tell. */
static size_t item_bytes(void)
{
    return nvml.nvmlDeviceGetConfComputeMemSizeInfo && !nvml.nvmlDeviceGetRunningProcessDetailList
               ? sizeof(struct nvml_long_process)
               : sizeof(struct nvml_process);
}

/* A process that is in the listing from `first` on is not added again. */
static int add_list(struct listing *listing, int64_t first, lister *list, nvml_device device,
                    bool is_mps)
{
    struct nvml_long_process room[GPU_PROCESSES_MAX];
    unsigned count = GPU_PROCESSES_MAX;
    int status = list ? list(device, &count, &room[0].process) : NVML_NO_FUNCTION;

    if (status != NVML_OK && status != NVML_TOO_SMALL)
        return status;
    if (status == NVML_TOO_SMALL || count > GPU_PROCESSES_MAX) {
        listing->count = max64(is_mps ? first + count : listing->count + count, listing->count);
        return NVML_TOO_SMALL;
    }
    for (unsigned i = 0; i < count; i++) {
        struct nvml_process item;
        int64_t at = is_mps ? first : listing->count;
        memcpy(&item, (const char *)room + i * item_bytes(), sizeof item);
        int pid = item.pid <= INT_MAX ? (int)item.pid : 0;
        while (at < listing->count && (at >= GPU_PROCESSES_MAX || listing->found[at].pid != pid))
            at++;
        listing->count += at == listing->count;
        if (at < GPU_PROCESSES_MAX)
            listing->found[at] = (struct gpu_process){pid, UNKNOWN, gpu_amount(item.bytes), is_mps};
    }
    return listing->count > GPU_PROCESSES_MAX ? NVML_TOO_SMALL : NVML_OK;
}

#define NEWEST(call) (nvml.call##_v3 ? nvml.call##_v3 : nvml.call##_v2)

/* A client of MPS may be on both lists. Many devices have no second one, which is no gap. */
static int add_device(struct listing *listing, nvml_device device, bool asks_mps)
{
    int64_t first = listing->count;
    int status =
        add_list(listing, first, NEWEST(nvmlDeviceGetComputeRunningProcesses), device, false);

    if (status == NVML_OK && asks_mps &&
        add_list(listing, first, NEWEST(nvmlDeviceGetMPSComputeRunningProcesses), device, true) ==
            NVML_TOO_SMALL)
        return NVML_TOO_SMALL;
    return status;
}

/* Under MIG, the whole device's list takes a privilege, and its instances' don't. */
static int list_all(struct listing *listing, const struct probe *probe, bool asks_mps)
{
    int status = probe->instance_count ? NVML_OK : add_device(listing, probe->device, asks_mps);

    for (unsigned i = 0; i < probe->instance_count && status == NVML_OK; i++)
        status = add_device(listing, probe->instances[i], asks_mps);
    return status;
}

static int earlier_percent(const struct gpu_reading *gpu, int pid)
{
    for (int64_t i = 0; gpu->knows_pids && i < gpu->process_count; i++)
        if (gpu->processes[i].pid == pid)
            return gpu->processes[i].percent;
    return UNKNOWN;
}

/* A container may be given the host's pids, and one of those may be a process's here too. So a pid
 * that is nobody's here puts them all in doubt. Once, it may just have exited. On the host, it
 * is a dead process whose context is kept open by a child that it forked. */
static bool knows_pids(struct gpu_reading *gpu, struct probe *probe, const struct listing *listing)
{
    bool has_strangers = false;

    for (int64_t i = 0; i < listing->count; i++) {
        int pid = listing->found[i].pid;
        has_strangers |= pid == 0 || (!probe->has_host_pids && kill(pid, 0) && errno == ESRCH);
    }
    gpu->gaps |= (unsigned)(has_strangers && probe->had_strangers) << GAP_FOREIGN_PIDS;
    probe->had_strangers = has_strangers;
    return !has_strangers;
}

void gpu_read_processes(struct gpu_reading *gpu, struct probe *probe, bool is_thorough)
{
    struct listing listing = {0};
    int status = list_all(&listing, probe, is_thorough || probe->has_mps);
    bool is_listed = gpu_answered(gpu, probe, status);
    bool is_known = is_listed && knows_pids(gpu, probe, &listing);

    probe->has_mps |= status == NVML_TOO_SMALL;
    for (int64_t i = 0; is_listed && i < listing.count; i++)
        probe->has_mps |= listing.found[i].is_mps;
    for (int64_t i = 0; is_known && i < listing.count; i++) {
        struct gpu_process *found = &listing.found[i];
        found->percent = earlier_percent(gpu, found->pid);
        gpu_answered(gpu, probe, found->bytes == UNKNOWN ? NVML_NOT_SUPPORTED : NVML_OK);
    }
    if (is_known)
        memcpy(gpu->processes, listing.found, (size_t)listing.count * sizeof *listing.found);
    gpu->process_count = is_listed || status == NVML_TOO_SMALL ? listing.count : UNKNOWN;
    gpu->knows_pids = is_known;
}

/* What the driver gave for a span of time. */
struct rates {
    struct nvml_process_rate items[4 * GPU_PROCESSES_MAX];
    unsigned count;
    uint64_t since_us, until_us;
};

static bool is_possible(const struct nvml_process_rate *rate, uint64_t until_us)
{
    return (rate->kernels <= 100 && rate->others[0] <= 100 && rate->others[1] <= 100 &&
            rate->others[2] <= 100) &&
           rate->unix_us <= until_us + STAMP_SLACK_US;
}

/* A process with no sample was idle, unless it is a client of MPS, whose server may get them all.
 * Drivers also return samples that are older than was asked for, or that can't be true. */
static int mean_percent(struct gpu_reading *gpu, const struct gpu_process *process,
                        const struct rates *rates)
{
    int64_t sum = 0, found = 0;
    bool has_junk = false;

    for (unsigned i = 0; i < rates->count; i++) {
        const struct nvml_process_rate *rate = &rates->items[i];
        if (rate->pid != (unsigned)process->pid || rate->unix_us <= rates->since_us)
            continue;
        bool is_junk = !is_possible(rate, rates->until_us);
        has_junk |= is_junk;
        sum += is_junk ? 0 : rate->kernels;
        found += !is_junk;
    }
    if (found)
        return (int)((sum + found / 2) / found);
    if (!has_junk && !process->is_mps)
        return 0;
    gpu->gaps |= 1U << (has_junk ? GAP_JUNK : GAP_MPS);
    return UNKNOWN;
}

static uint64_t unix_us(void)
{
    return (uint64_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_US);
}

/* The driver lists only those that ran since the given time, and says "not found" if none did. */
void gpu_read_process_rates(struct gpu_reading *gpu, struct probe *probe, bool is_jobs)
{
    struct rates rates = {.count = COUNT_OF(rates.items), .since_us = probe->rates_since_us};

    probe->rates_since_us = unix_us();
    if (!rates.since_us || !is_jobs || !gpu->knows_pids || gpu->process_count == 0)
        return;
    int status = CALL(nvmlDeviceGetProcessUtilization, probe->device, rates.items, &rates.count,
                      rates.since_us);
    bool is_known = status == NVML_NOT_FOUND || gpu_answered(gpu, probe, status);
    rates.count = status == NVML_OK ? (unsigned)min64(rates.count, COUNT_OF(rates.items)) : 0;
    rates.until_us = unix_us();
    for (int64_t i = 0; i < gpu->process_count; i++)
        gpu->processes[i].percent =
            is_known ? mean_percent(gpu, &gpu->processes[i], &rates) : (int)UNKNOWN;
}
