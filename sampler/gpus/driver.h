/* NVML as it was loaded, for the parts of a survey. */
#pragma once

#include "base/lazy.h"
#include "sampler/gpus/survey.h"

// clang-format off
#define CALLS(X) \
    X(nvmlInit_v2) X(nvmlShutdown) X(nvmlErrorString) X(nvmlDeviceGetCount_v2) \
    X(nvmlDeviceGetHandleByIndex_v2) X(nvmlDeviceGetUUID) X(nvmlDeviceGetMigMode) \
    X(nvmlDeviceGetMaxMigDeviceCount) X(nvmlDeviceGetMigDeviceHandleByIndex) \
    X(nvmlDeviceGetGpuInstanceId) \
    X(nvmlDeviceGetUtilizationRates) X(nvmlDeviceGetMemoryInfo) X(nvmlDeviceGetMemoryInfo_v2) \
    X(nvmlDeviceGetPowerUsage) X(nvmlDeviceGetTotalEnergyConsumption) \
    X(nvmlDeviceGetCurrentClocksEventReasons) X(nvmlDeviceGetCurrentClocksThrottleReasons) \
    X(nvmlDeviceGetComputeRunningProcesses_v2) X(nvmlDeviceGetComputeRunningProcesses_v3) \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v2) X(nvmlDeviceGetMPSComputeRunningProcesses_v3) \
    X(nvmlDeviceGetProcessUtilization) \
    X(nvmlDeviceGetConfComputeMemSizeInfo) X(nvmlDeviceGetRunningProcessDetailList)
// clang-format on

extern struct nvml_calls {
    CALLS(LAZY_POINTER)
} nvml;

/* An older driver lacks some. */
#define CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_FUNCTION)

/* True for NVML_OK. Any other status is noted among the device's gaps. */
bool gpu_answered(struct gpu_reading *gpu, const struct probe *probe, int status);

static inline int64_t gpu_amount(uint64_t value)
{
    return value > INT64_MAX / 1024 ? UNKNOWN : (int64_t)value;
}

/* Until MPS has been seen, its clients are asked for only if `is_thorough`. */
void gpu_read_processes(struct gpu_reading *gpu, struct probe *probe, bool is_thorough);
void gpu_read_process_rates(struct gpu_reading *gpu, struct probe *probe, bool is_jobs);
