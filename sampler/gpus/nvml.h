/* The little of NVML's binary interface that is used, so that the build needs no CUDA. */
#pragma once

#include "base/base.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum nvml_status {
    NVML_OK = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_TOO_SMALL = 7,
    NVML_NO_DRIVER = 9,
    NVML_NO_FUNCTION = 13,
    NVML_LOST = 15,
    NVML_NEEDS_RESET = 16,
};

enum { NVML_UUID_BYTES = 96 };

/* Bits of the reasons why a device's clocks are held down. */
#define NVML_HELD_BY_POWER UINT64_C(0x4)
#define NVML_HELD_BY_HEAT (UINT64_C(0x20) | 0x40)
#define NVML_HELD_BY_HARDWARE (UINT64_C(0x8) | 0x80) /* 0x80: the power supply's brake */

typedef struct nvml_device *nvml_device;

struct nvml_rates {
    unsigned kernels, memory; /* percent */
};

/* `used` includes what the driver reserves. */
struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_memory_2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

#define NVML_MEMORY_2 ((unsigned)sizeof(struct nvml_memory_2) | 2U << 24)

/* As the calls that end in _v2 and _v3 give it. The first version has another size. */
struct nvml_process {
    unsigned pid;
    uint64_t bytes; /* all ones if unknown */
    unsigned instances[2];
};

/* As early drivers of series 535 give it. */
struct nvml_long_process {
    struct nvml_process process;
    uint64_t protected_bytes;
};

struct nvml_process_rate {
    unsigned pid;
    uint64_t unix_us;
    unsigned kernels, others[3];
};

/* Never defined: these give the types of pointers to them. */
int nvmlInit_v2(void);
int nvmlShutdown(void);
const char *nvmlErrorString(int status);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device);
int nvmlDeviceGetUUID(nvml_device device, char *uuid, unsigned size);
int nvmlDeviceGetMigMode(nvml_device device, unsigned *now, unsigned *pending);
int nvmlDeviceGetMaxMigDeviceCount(nvml_device device, unsigned *count);
int nvmlDeviceGetMigDeviceHandleByIndex(nvml_device device, unsigned index, nvml_device *instance);
int nvmlDeviceGetGpuInstanceId(nvml_device instance, unsigned *id);
int nvmlDeviceGetUtilizationRates(nvml_device device, struct nvml_rates *rates);
int nvmlDeviceGetMemoryInfo(nvml_device device, struct nvml_memory *memory);
int nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nvml_memory_2 *memory);
int nvmlDeviceGetPowerUsage(nvml_device device, unsigned *milliwatts);
int nvmlDeviceGetTotalEnergyConsumption(nvml_device device, uint64_t *millijoules);
int nvmlDeviceGetCurrentClocksEventReasons(nvml_device device, uint64_t *reasons);
int nvmlDeviceGetCurrentClocksThrottleReasons(nvml_device device, uint64_t *reasons);
int nvmlDeviceGetComputeRunningProcesses_v2(nvml_device device, unsigned *count,
                                            struct nvml_process *processes);
int nvmlDeviceGetComputeRunningProcesses_v3(nvml_device device, unsigned *count,
                                            struct nvml_process *processes);
int nvmlDeviceGetMPSComputeRunningProcesses_v2(nvml_device device, unsigned *count,
                                               struct nvml_process *processes);
int nvmlDeviceGetMPSComputeRunningProcesses_v3(nvml_device device, unsigned *count,
                                               struct nvml_process *processes);
int nvmlDeviceGetProcessUtilization(nvml_device device, struct nvml_process_rate *rates,
                                    unsigned *count, uint64_t since_unix_us);
/* Never called: whether a driver has these two tells the size of its process items. */
int nvmlDeviceGetConfComputeMemSizeInfo(void);
int nvmlDeviceGetRunningProcessDetailList(void);
