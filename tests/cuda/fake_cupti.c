/* CUPTI's activity API as its header describes it, for a machine with no driver. The calls that
 * work without one go to the real library, so that it is the one that walks the buffers.
 *
 * FAKE_CUPTI names a fault: held, old, no-memset, bad-flush or hung-flush. */
#include "fake_cupti.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(call) ((__typeof__(call) *)dlsym(real_library(), #call))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_CallbackFunc listener;
static atomic_bool enabled[CUPTI_ACTIVITY_KIND_COUNT], wants_resets, wants_tids;
static atomic_bool enabled_driver_calls[CUPTI_DRIVER_TRACE_CBID_SIZE];
static atomic_size_t lost;
static struct {
    uint8_t *bytes;
    size_t size, len;
    bool is_unfinished;
} current;

static void *real_library(void)
{
    static void *library;

    if (!library && !(library = dlopen(MSSAMPLE_BUILT_CUPTI, RTLD_NOW | RTLD_LOCAL)))
        abort();
    return library;
}

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAKE_CUPTI");

    return fault && strcmp(fault, name) == 0;
}

/* The other profiler's settings must be left alone. */
static CUptiResult change_setting(void)
{
    if (has_fault("held"))
        abort();
    return CUPTI_SUCCESS;
}

static void hand_back(void)
{
    if (current.bytes)
        complete(NULL, 0, current.bytes, current.size, current.len);
    memset(&current, 0, sizeof current);
}

static bool is_enabled(const void *record)
{
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;

    return enabled[kind] || (kind == CUPTI_ACTIVITY_KIND_DRIVER &&
                             enabled_driver_calls[((const CUpti_ActivityAPI *)record)->cbid]);
}

bool fake_cupti_add(const void *record, size_t size, bool is_finished)
{
    size_t max_records;

    if (!is_enabled(record))
        return false;
    pthread_mutex_lock(&lock);
    if (current.len + size > current.size) {
        hand_back();
        request(&current.bytes, &current.size, &max_records);
    }
    if (current.bytes) {
        memcpy(current.bytes + current.len, record, size);
        current.len += size;
        current.is_unfinished |= !is_finished;
    } else {
        lost++;
    }
    pthread_mutex_unlock(&lock);
    return true;
}

uint32_t fake_cupti_thread(void)
{
    return wants_tids ? (uint32_t)gettid() : (uint32_t)pthread_self();
}

void fake_cupti_reset_device(void)
{
    if (wants_resets)
        listener(NULL, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020,
                 &(CUpti_CallbackData){.callbackSite = CUPTI_API_ENTER});
    pthread_mutex_lock(&lock);
    current.len = 0;
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = has_fault("old") ? 12 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    (void)userdata;
    real_library();
    if (listener || has_fault("held"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    listener = callback;
    *subscriber = (CUpti_SubscriberHandle)&listener;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    wants_resets = false;
    listener = NULL;
    return change_setting();
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    if (subscriber && domain == CUPTI_CB_DOMAIN_RUNTIME_API &&
        cbid == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020)
        wants_resets = enable;
    return change_setting();
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    wants_tids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return change_setting();
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    return change_setting();
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_MEMSET && has_fault("no-memset"))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    enabled[kind] = true;
    return change_setting();
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    enabled[kind] = false;
    return change_setting();
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable)
{
    if (cbid >= CUPTI_DRIVER_TRACE_CBID_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    enabled_driver_calls[cbid] = enable;
    return change_setting();
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    while (has_fault("hung-flush"))
        pause();
    if (has_fault("bad-flush"))
        return CUPTI_ERROR_UNKNOWN;
    pthread_mutex_lock(&lock);
    if (!current.is_unfinished || flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        hand_back();
    pthread_mutex_unlock(&lock);
    return change_setting();
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = atomic_exchange(&lost, 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    static __typeof__(cuptiActivityGetNextRecord) *real;

    real = real ? real : REAL(cuptiActivityGetNextRecord);
    return real(buffer, validBufferSizeBytes, record);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    return REAL(cuptiGetCallbackName)(domain, cbid, name);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    return REAL(cuptiGetResultString)(result, str);
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    return REAL(cuptiGetTimestamp)(timestamp);
}
