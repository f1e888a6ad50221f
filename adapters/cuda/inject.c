/* What CUDA's driver calls as it starts, in a process that has CUDA_INJECTION64_PATH. */
#include <cupti_runtime_cbid.h>
#include <errno.h>
#include <mssample.h>
#include <stdatomic.h>

#include "internal.h"

/* A device's record is made as the driver starts, so that kind comes first. */
static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

static CUpti_SubscriberHandle subscriber;
static size_t enabled_kinds;

/* A reset destroys the device memory in which CUPTI keeps its times. */
static void flush_before_reset(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *call)
{
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API &&
        id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020 &&
        ((const CUpti_CallbackData *)call)->callbackSite == CUPTI_API_ENTER)
        cupti.cuptiActivityFlushAll(0);
}

static bool succeeds(const char *call, CUptiResult result)
{
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return complain("another profiler or a debugger holds CUPTI, which serves one at a time");
    return result == CUPTI_SUCCESS || complain("%s gave %s, in %s; MSSAMPLE_CUPTI can name another",
                                               call, cupti_result_text(result), cupti.path);
}

#define SUCCEEDS(call, ...) succeeds(#call, cupti.call(__VA_ARGS__))

static void let_go(void)
{
    records_want_driver_calls(false);
    while (enabled_kinds)
        cupti.cuptiActivityDisable(kinds[--enabled_kinds]);
    cupti.cuptiUnsubscribe(subscriber);
}

static bool start_recording(void)
{
    /* By default, a call's thread is a pthread_t. */
    if (!SUCCEEDS(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM) ||
        !SUCCEEDS(cuptiActivityRegisterCallbacks, buffers_lend, buffers_take_back))
        return false;
    for (; enabled_kinds < sizeof kinds / sizeof *kinds; enabled_kinds++)
        if (!SUCCEEDS(cuptiActivityEnable, kinds[enabled_kinds]))
            return false;
    records_mute_trivial_calls();
    records_want_driver_calls(true);
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                              CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    int error = courier_start(let_go);
    return !error || complain("the thread that takes them can't start: %s", strerror(error));
}

__attribute__((visibility("default"))) int InitializeInjection(void);

/* Always reports success, so that the driver goes on. Subscribing comes first, because it is how
 * CUPTI's clients learn of each other: any other call would disturb one that is already there. */
int InitializeInjection(void)
{
    static atomic_flag has_run = ATOMIC_FLAG_INIT;
    int saved_errno = errno;

    if (!atomic_flag_test_and_set(&has_run) && mss_is_listening() && cupti_load() &&
        SUCCEEDS(cuptiSubscribe, &subscriber, flush_before_reset, NULL) && !start_recording())
        let_go();
    errno = saved_errno;
    return 1;
}
