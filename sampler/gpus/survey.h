/* One look at every GPU. It may take long or hang, so only the poller makes one. */
#pragma once

#include "sampler/gpus/nvml.h"
#include "store/gpu_gaps.h"

enum { GPUS_MAX = 32, GPU_PROCESSES_MAX = 128, GPU_INSTANCES_MAX = 16 };

/* Each figure may be UNKNOWN. */
struct gpu_reading {
    char uuid[NVML_UUID_BYTES];
    unsigned gaps; /* a bit for each enum gpu_gap that has been met */
    int64_t percent;
    int64_t busy_us, known_us; /* `percent`, summed over the time that it was known */
    int64_t used_bytes, total_bytes;
    int64_t milliwatts, millijoules, millijoules_at_ns;
    int64_t held_by;       /* NVML_HELD_BY bits */
    int64_t process_count; /* on the device, whoever's they are */
    bool knows_pids;       /* if so, they are listed */
    struct gpu_process {
        int pid, percent;
        int64_t bytes;
        bool is_mps; /* a client */
    } processes[GPU_PROCESSES_MAX];
};

/* The device's count is slow to read, so the time since then is made up from power. */
static inline int64_t gpu_millijoules_at(const struct gpu_reading *gpu, int64_t time_ns)
{
    double since_s = (double)max64(0, time_ns - gpu->millijoules_at_ns) / NS_PER_S;
    return gpu->millijoules + round64((double)max64(0, gpu->milliwatts) * since_s);
}

struct survey {
    int64_t number; /* from 1 */
    int64_t cpu_ns; /* that all of them have cost */
    char failure[160];
    unsigned count;
    struct gpu_reading gpus[GPUS_MAX];
};

struct surveyor {
    struct survey survey;
    struct probe {
        nvml_device device;
        nvml_device instances[GPU_INSTANCES_MAX]; /* of MIG, that this user may see */
        unsigned instance_count;
        bool has_mig, has_mps, has_host_pids, had_strangers;
        int64_t read_ns, slow_read_ns, energy_read_ns;
        uint64_t rates_since_us;
    } probes[GPUS_MAX];
};

/* False if there is nothing to survey. Then `failure` says why, unless there is just no driver. */
bool survey_open(struct surveyor *surveyor);
void survey_gpu(struct surveyor *surveyor, unsigned index, bool is_jobs);
void survey_close(void);
