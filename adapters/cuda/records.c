/* Turns CUPTI's activity records into events. For one thread. */
#include <cupti_runtime_cbid.h>
#include <mssample.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* Later versions of these keep the fields that are read here in place. */
typedef CUpti_ActivityKernel8 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_copy_record;
typedef CUpti_ActivityMemset4 fill_record;
typedef CUpti_ActivityDevice4 device_record;

enum { DEVICES_MAX = 256, CLOCK_STEP_NS = 10000 };

/* PyTorch makes these several times for each launch, and they only read a variable. */
static const CUpti_CallbackId trivial_calls[] = {
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020};
#define TRIVIAL_CALLS (sizeof trivial_calls / sizeof *trivial_calls)

static struct device {
    char uuid[sizeof "GPU-01234567-0123-0123-0123-0123456789ab"];
    bool is_used, is_noted;
} devices[DEVICES_MAX];

static int64_t clock_lead_ns; /* of CUPTI's clock, which as a rule is the wall clock, over ours */

/* The lead stays as it is unless a clock was set, so that one stream's kernels never overlap. */
static void compare_clocks(void)
{
    int64_t best_gap_ns = INT64_MAX, lead_ns = clock_lead_ns;

    for (int i = 0; i < 3; i++) {
        uint64_t theirs_ns = 0;
        int64_t before_ns = mss_now_ns();
        CUptiResult result = cupti.cuptiGetTimestamp(&theirs_ns);
        int64_t gap_ns = mss_now_ns() - before_ns;
        if (result == CUPTI_SUCCESS && gap_ns < best_gap_ns) {
            best_gap_ns = gap_ns;
            lead_ns = (int64_t)theirs_ns - (before_ns + gap_ns / 2);
        }
    }
    if (llabs(lead_ns - clock_lead_ns) - CLOCK_STEP_NS > best_gap_ns)
        clock_lead_ns = lead_ns;
}

/* CUPTI describes every device, and in no fixed order with the work that shows which are used. */
static void note_device(uint32_t number)
{
    struct device *device = &devices[number];

    if (!device->is_used || !*device->uuid || device->is_noted)
        return;
    device->is_noted = true;
    mss_note("cuda.device", device->uuid, number);
}

static void take_device(const device_record *record)
{
    if (record->id >= DEVICES_MAX || !record->isCudaVisible)
        return;
    char *at = stpcpy(devices[record->id].uuid, "GPU");
    for (int i = 0; i < (int)sizeof record->uuid.bytes; i++)
        at += sprintf(at, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                      (unsigned char)record->uuid.bytes[i]);
    note_device(record->id);
}

/* CUPTI leaves a time 0 if the work never finished, or it had no device memory to time it. */
static void send(mss_span span, uint64_t start, uint64_t end)
{
    span.size = sizeof span;
    span.start_ns = (int64_t)(start - (uint64_t)clock_lead_ns);
    span.end_ns = (int64_t)(end - (uint64_t)clock_lead_ns);
    if (start == CUPTI_TIMESTAMP_UNKNOWN || end == CUPTI_TIMESTAMP_UNKNOWN ||
        mss_span_record(&span))
        mss_events_count_dropped(1);
    if (span.is_on_device && span.device >= 0 && span.device < DEVICES_MAX) {
        devices[span.device].is_used = true;
        note_device((uint32_t)span.device);
    }
}

/* Each kind of work on a device has these fields, but in its own places. */
#define SEND_WORK(record, work_kind, work_domain, work_name, work_bytes) \
    send((mss_span){.kind = (work_kind),                                 \
                    .domain = (work_domain),                             \
                    .name = (work_name),                                 \
                    .bytes = (int64_t)(work_bytes),                      \
                    .is_on_device = 1,                                   \
                    .device = (int)(record)->deviceId,                   \
                    .thread = (int)(record)->streamId,                   \
                    .id = (record)->correlationId},                      \
         (record)->start, (record)->end)

static void take_kernel(const kernel_record *record)
{
    const char *name = names_of_kernel(record->name);

    if (names_is_nccl(name))
        SEND_WORK(record, MSS_SPAN_COMMUNICATION, "nccl", name, -1);
    else
        SEND_WORK(record, MSS_SPAN_KERNEL, "cuda", name, -1);
}

static const char *copy_name(uint8_t kind)
{
    static const char *const names[] = {[CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN] = "Memcpy",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "Memcpy HtoD",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "Memcpy DtoH",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "Memcpy HtoA",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "Memcpy AtoH",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "Memcpy AtoA",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "Memcpy AtoD",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "Memcpy DtoA",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "Memcpy DtoD",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "Memcpy HtoH",
                                        [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "Memcpy PtoP"};

    return names[kind < sizeof names / sizeof *names ? kind : 0];
}

static void take_call(const CUpti_ActivityAPI *record)
{
    bool is_runtime = record->kind == CUPTI_ACTIVITY_KIND_RUNTIME;
    CUpti_CallbackDomain domain =
        is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;

    for (size_t i = 0; i < TRIVIAL_CALLS; i++)
        if (is_runtime && record->cbid == trivial_calls[i])
            return;
    send((mss_span){.kind = MSS_SPAN_API,
                    .domain = "cuda",
                    .name = names_of_call(domain, record->cbid),
                    .bytes = -1,
                    .thread = (int)record->threadId,
                    .id = record->correlationId},
         record->start, record->end);
}

/* A record of any other kind is one that the program itself asked for. */
static void take_record(CUpti_ActivityKind kind, const void *record)
{
    const copy_record *copy = record;
    const peer_copy_record *peer = record;
    const fill_record *fill = record;

    if (kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER)
        take_call(record);
    else if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        take_kernel(record);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        SEND_WORK(copy, MSS_SPAN_COPY, "cuda", copy_name(copy->copyKind), copy->bytes);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        SEND_WORK(peer, MSS_SPAN_COPY, "cuda", copy_name(peer->copyKind), peer->bytes);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        SEND_WORK(fill, MSS_SPAN_COPY, "cuda", "Memset", fill->bytes);
    else if (kind == CUPTI_ACTIVITY_KIND_DEVICE)
        take_device(record);
}

void records_mute_trivial_calls(void)
{
    for (size_t i = 0; i < TRIVIAL_CALLS && cupti.cuptiActivityEnableRuntimeApi; i++)
        cupti.cuptiActivityEnableRuntimeApi(trivial_calls[i], 0);
}

static bool launches_or_waits(const char *call)
{
    static const char *const parts[] = {"Launch", "Synchronize", "cuMemcpy", "cuMemset"};

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strstr(call, parts[i]))
            return true;
    return false;
}

/* Triton and XLA launch through the driver, and not the runtime. */
void records_want_driver_calls(bool are_wanted)
{
    for (uint32_t id = 1; id < CALL_IDS_MAX && cupti.cuptiActivityEnableDriverApi; id++)
        if (launches_or_waits(names_of_call(CUPTI_CB_DOMAIN_DRIVER_API, id)))
            cupti.cuptiActivityEnableDriverApi(id, are_wanted);
}

void records_take(uint8_t *buffer, size_t len, void (*await_room)(void))
{
    CUpti_Activity *record = NULL;
    CUptiResult result;

    if (len == 0)
        return;
    compare_clocks();
    while ((result = cupti.cuptiActivityGetNextRecord(buffer, len, &record)) == CUPTI_SUCCESS) {
        await_room();
        take_record(record->kind, record);
    }
    /* An unfinished record hides the rest of its buffer, so at least that one is lost. */
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        mss_events_count_dropped(1);
}
