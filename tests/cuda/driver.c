#include "driver.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Like the driver, it reports to whichever CUPTI was loaded, if any. */
static __typeof__(fake_cupti_add) *add;
static __typeof__(fake_cupti_thread) *thread;
static __typeof__(fake_cupti_reset_device) *reset;

#define WORK(work)                                                                             \
    .deviceId = (work).device, .streamId = (work).stream, .correlationId = (work).correlation, \
    .start = (work).start, .end = (work).end
#define ADD(record) (add && add(&(record), sizeof(record), (record).end != 0))

uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * 1000 * MS + (uint64_t)time.tv_nsec;
}

void sleep_until(uint64_t time)
{
    struct timespec until = {(time_t)(time / (1000 * MS)), (long)(time % (1000 * MS))};

    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
}

static void find_cupti(void)
{
    for (const struct link_map *each = _r_debug.r_map; each && !add; each = each->l_next) {
        void *library = strstr(each->l_name, "cupti") ? dlopen(each->l_name, RTLD_NOW) : NULL;
        if (library && (add = dlsym(library, "fake_cupti_add"))) {
            thread = dlsym(library, "fake_cupti_thread");
            reset = dlsym(library, "fake_cupti_reset_device");
            printf("cupti %s\n", each->l_name);
        }
    }
}

void driver_start(void)
{
    const char *own = getenv("JOB_LOADS"), *path = getenv("CUDA_INJECTION64_PATH");

    if (own && !dlopen(own, RTLD_NOW))
        abort();
    void *injected = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = injected ? dlsym(injected, "InitializeInjection") : NULL;
    if (initialize && initialize() != 1)
        abort();
    find_cupti();
    for (uint32_t i = 0; add && i < 3; i++) {
        Device device = {.kind = CUPTI_ACTIVITY_KIND_DEVICE, .id = i % 2, .isCudaVisible = i < 2};
        for (uint32_t at = 0; at < sizeof device.uuid.bytes; at++)
            device.uuid.bytes[at] = (char)(at ? at * 0x11 : i);
        add(&device, sizeof device, true);
    }
}

static uint32_t add_call(CUpti_ActivityKind kind, CUpti_CallbackId call, uint64_t start,
                         uint64_t end)
{
    static atomic_uint calls;
    CUpti_ActivityAPI record = {.kind = kind,
                                .cbid = call,
                                .start = start,
                                .end = end,
                                .processId = (uint32_t)getpid(),
                                .threadId = thread ? thread() : 0,
                                .correlationId = ++calls};

    return ADD(record) ? record.correlationId : 0;
}

uint32_t driver_call(CUpti_CallbackId call, uint64_t start, uint64_t end)
{
    return add_call(CUPTI_ACTIVITY_KIND_RUNTIME, call, start, end);
}

uint32_t driver_direct_call(CUpti_CallbackId call, uint64_t start, uint64_t end)
{
    return add_call(CUPTI_ACTIVITY_KIND_DRIVER, call, start, end);
}

void driver_kernel(const char *symbol, struct work work)
{
    Kernel record = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = symbol, WORK(work)};

    (void)ADD(record);
}

void driver_copy(CUpti_ActivityMemcpyKind direction, uint64_t bytes, struct work work)
{
    Copy copy = {CUPTI_ACTIVITY_KIND_MEMCPY, (uint8_t)direction, .bytes = bytes, WORK(work)};
    CUpti_ActivityMemcpyPtoP4 peer_copy = {CUPTI_ACTIVITY_KIND_MEMCPY2, (uint8_t)direction,
                                           .bytes = bytes, WORK(work)};

    (void)(direction == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? ADD(peer_copy) : ADD(copy));
}

void driver_fill(uint64_t bytes, struct work work)
{
    CUpti_ActivityMemset4 record = {CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes, WORK(work)};

    (void)ADD(record);
}

void driver_reset(void)
{
    if (reset)
        reset();
}
