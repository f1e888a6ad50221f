/* A stand-in for NVIDIA's libnvidia-ml.so.1. Unless told otherwise, it gives the replies of an H100
 * with driver 580 on which nothing runs.
 *
 * It is told by the file that NVML_SCENE names, which it reads at every call. A line is a key and
 * numbers. A key that starts with a device's index, as in `1.percent 30`, is for that device.
 *
 *   devices N            percent N            milliwatts N          held_by BITS
 *   mig 1                process PID BYTES PERCENT (may be repeated)
 *   client PID BYTES: of MPS          sample PID PERCENT AGE_US: one more, as it is
 *   instance PLACE GPU_INSTANCE: of MIG. The whole device then needs a privilege, and the instance
 *   is told as device 32 + PLACE.
 *   fail.CALL STATUS     hang.CALL 1          crash.CALL 1          (CALL may be `all`)
 *
 * Each call's name and thread go to the file that NVML_LOG names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#pragma GCC visibility push(default)
#include "sampler/gpus/nvml.h"
#pragma GCC visibility pop

#define RESERVED_BYTES 503316480
#define TOTAL_BYTES 85520809984
#define INSTANCE_BYTES 10468982784

enum {
    DEVICES_MAX = 64,
    FIRST_INSTANCE = 32,
    INSTANCE_PLACES = 7,
    NO_DEVICE = -1,
    PID = 0,
    BYTES,
    PERCENT
};

static struct nvml_device {
    int64_t millijoules, counted_ns;
} devices[DEVICES_MAX];

static int index_of(nvml_device device)
{
    return device ? (int)(device - devices) : NO_DEVICE;
}

/* Finds the nth line with that key. */
static bool look_up(nvml_device device, const char *key, unsigned nth, int64_t values[3])
{
    const char *path = getenv("NVML_SCENE");
    FILE *scene = path ? fopen(path, "re") : NULL;
    char line[256], own_key[128];
    bool is_found = false;

    snprintf(own_key, sizeof own_key, "%d.%s", index_of(device), key);
    while (scene && !is_found && fgets(line, sizeof line, scene)) {
        char *rest = line + strcspn(line, " ");
        *rest++ = '\0';
        is_found = (strcmp(line, key) == 0 || strcmp(line, own_key) == 0) && nth-- == 0;
        for (int i = 0; is_found && i < 3; i++)
            values[i] = strtoll(rest, &rest, 0);
    }
    if (scene)
        fclose(scene);
    return is_found;
}

static int64_t number(nvml_device device, const char *key, int64_t otherwise)
{
    int64_t values[3];
    return look_up(device, key, 0, values) ? values[0] : otherwise;
}

static int64_t order(nvml_device device, const char *what, const char *call)
{
    char key[96], key_of_all[32];

    snprintf(key, sizeof key, "%s.%s", what, call);
    snprintf(key_of_all, sizeof key_of_all, "%s.all", what);
    return number(device, key, number(device, key_of_all, 0));
}

static int enter(nvml_device device, const char *call)
{
    const char *path = getenv("NVML_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;

    if (log) {
        fprintf(log, "%s %d %d\n", call, index_of(device), (int)gettid());
        fclose(log);
    }
    while (order(device, "hang", call))
        usleep(20000);
    if (order(device, "crash", call))
        abort();
    return (int)order(device, "fail", call);
}

int nvmlInit_v2(void)
{
    return enter(NULL, __func__);
}

int nvmlShutdown(void)
{
    return enter(NULL, __func__);
}

const char *nvmlErrorString(int status)
{
    return status == 18 ? "Driver/library version mismatch" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = (unsigned)number(NULL, "devices", 1);
    return enter(NULL, __func__);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    *device = &devices[index];
    return enter(*device, __func__);
}

int nvmlDeviceGetUUID(nvml_device device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "GPU-%08x-1111-2222-3333-444444444444",
             0xa0000000 + (unsigned)index_of(device));
    return enter(device, __func__);
}

int nvmlDeviceGetMigMode(nvml_device device, unsigned *now, unsigned *pending)
{
    *now = *pending = (unsigned)number(device, "mig", 0);
    return enter(device, __func__);
}

static bool is_instance(nvml_device device)
{
    return index_of(device) >= FIRST_INSTANCE && number(NULL, "mig", 0);
}

static bool needs_privilege(nvml_device device)
{
    return !is_instance(device) && number(device, "instance", -1) >= 0;
}

/* -1 if that place has none. */
static int64_t gpu_instance_at(int64_t place)
{
    int64_t instance[3];

    for (unsigned i = 0; look_up(NULL, "instance", i, instance); i++)
        if (instance[0] == place)
            return instance[1];
    return -1;
}

int nvmlDeviceGetMaxMigDeviceCount(nvml_device device, unsigned *count)
{
    *count = number(device, "mig", 0) ? INSTANCE_PLACES : 0;
    return enter(device, __func__);
}

int nvmlDeviceGetMigDeviceHandleByIndex(nvml_device device, unsigned index, nvml_device *instance)
{
    *instance = &devices[FIRST_INSTANCE + index];
    return gpu_instance_at(index) < 0 ? NVML_NOT_FOUND : enter(device, __func__);
}

int nvmlDeviceGetGpuInstanceId(nvml_device instance, unsigned *id)
{
    *id = (unsigned)gpu_instance_at(index_of(instance) - FIRST_INSTANCE);
    return enter(instance, __func__);
}

int nvmlDeviceGetUtilizationRates(nvml_device device, struct nvml_rates *rates)
{
    *rates = (struct nvml_rates){(unsigned)number(device, "percent", 0), 0};
    return number(device, "mig", 0) ? NVML_NOT_SUPPORTED : enter(device, __func__);
}

int nvmlDeviceGetMemoryInfo(nvml_device device, struct nvml_memory *memory)
{
    uint64_t used = RESERVED_BYTES, total = is_instance(device) ? INSTANCE_BYTES : TOTAL_BYTES;
    int64_t process[3];

    if (needs_privilege(device))
        return NVML_NO_PERMISSION;
    for (unsigned i = 0; look_up(device, "process", i, process); i++)
        used += (uint64_t)max64(0, process[BYTES]);
    *memory = (struct nvml_memory){total, total - used, used};
    return enter(device, __func__);
}

#ifndef OLD_DRIVER
int nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nvml_memory_2 *memory)
{
    enum { VERSION_MISMATCH = 25 };
    struct nvml_memory plain = {0};
    int status = nvmlDeviceGetMemoryInfo(device, &plain);

    if (memory->version != 0x02000028)
        return VERSION_MISMATCH;
    *memory = (struct nvml_memory_2){memory->version, plain.total, RESERVED_BYTES, plain.free,
                                     plain.used - RESERVED_BYTES};
    return status;
}

int nvmlDeviceGetConfComputeMemSizeInfo(void)
{
    return NVML_NOT_SUPPORTED;
}

#ifndef EARLY_535
int nvmlDeviceGetRunningProcessDetailList(void)
{
    return NVML_NOT_SUPPORTED;
}
#endif
#else
#define nvmlDeviceGetMPSComputeRunningProcesses_v3 nvmlDeviceGetMPSComputeRunningProcesses_v2
#define nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons
#define nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2
#endif

int nvmlDeviceGetPowerUsage(nvml_device device, unsigned *milliwatts)
{
    *milliwatts = (unsigned)number(device, "milliwatts", 112518);
    return enter(device, __func__);
}

int nvmlDeviceGetTotalEnergyConsumption(nvml_device device, uint64_t *millijoules)
{
    int status = enter(device, __func__);
    int64_t now_ns = clock_now_ns();

    device->millijoules +=
        (now_ns - device->counted_ns) / NS_PER_MS * number(device, "milliwatts", 112518) / 1000;
    device->counted_ns = now_ns;
    *millijoules = (uint64_t)device->millijoules;
    return status;
}

int nvmlDeviceGetCurrentClocksEventReasons(nvml_device device, uint64_t *reasons)
{
    *reasons = (uint64_t)number(device, "held_by", 1);
    return enter(device, __func__);
}

static int list(nvml_device device, const char *key, unsigned *count, void *items)
{
#ifdef EARLY_535
    enum { ITEM_BYTES = 32 };
#else
    enum { ITEM_BYTES = 24 };
#endif
    unsigned room = *count;
    int64_t process[3];

    if (needs_privilege(device))
        return NVML_NO_PERMISSION;
    for (*count = 0; look_up(device, key, *count, process); ++*count) {
        struct nvml_long_process item = {
            {(unsigned)process[PID], (uint64_t)process[BYTES], {~0U, ~0U}}};
        if (*count < room)
            memcpy((char *)items + (size_t)*count * ITEM_BYTES, &item, ITEM_BYTES);
    }
    return *count > room ? NVML_TOO_SMALL : NVML_OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(nvml_device device, unsigned *count,
                                            struct nvml_process *processes)
{
    int status = enter(device, __func__);

    return status ? status : list(device, "process", count, processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(nvml_device device, unsigned *count,
                                               struct nvml_process *processes)
{
    int status = enter(device, __func__);

    return status ? status : list(device, "client", count, processes);
}

int nvmlDeviceGetProcessUtilization(nvml_device device, struct nvml_process_rate *rates,
                                    unsigned *count, uint64_t since_unix_us)
{
    int status = number(device, "mig", 0) ? NVML_NOT_SUPPORTED : enter(device, __func__);
    uint64_t now_us = (uint64_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_US);
    unsigned found = 0;
    int64_t process[3];

    for (unsigned i = 0; found < *count && look_up(device, "process", i, process); i++)
        if (process[PERCENT] && now_us > since_unix_us)
            rates[found++] = (struct nvml_process_rate){(unsigned)process[PID], now_us,
                                                        (unsigned)process[PERCENT]};
    for (unsigned i = 0; found < *count && look_up(device, "sample", i, process); i++)
        rates[found++] = (struct nvml_process_rate){
            (unsigned)process[PID], now_us - (uint64_t)process[2], (unsigned)process[1]};
    if (status || !found) /* and the count stays as it was passed */
        return status ? status : NVML_NOT_FOUND;
    *count = found;
    return NVML_OK;
}
