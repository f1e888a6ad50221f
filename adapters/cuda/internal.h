/* What the adapter's files ask of each other. */
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CUPTI_CALLS(X)                   \
    X(cuptiActivityDisable)              \
    X(cuptiActivityEnable)               \
    X(cuptiActivityFlushAll)             \
    X(cuptiActivityGetNextRecord)        \
    X(cuptiActivityGetNumDroppedRecords) \
    X(cuptiActivityRegisterCallbacks)    \
    X(cuptiEnableCallback)               \
    X(cuptiGetCallbackName)              \
    X(cuptiGetResultString)              \
    X(cuptiGetTimestamp)                 \
    X(cuptiGetVersion)                   \
    X(cuptiSetThreadIdType)              \
    X(cuptiSubscribe)                    \
    X(cuptiUnsubscribe)

enum { CALL_IDS_MAX = 1024 }; /* above those of the runtime and of the driver */

#define CUPTI_POINTER(name) __typeof__(name) *(name);

extern struct cupti {
    CUPTI_CALLS(CUPTI_POINTER)
    /* These two are NULL in old ones. */
    CUptiResult (*cuptiActivityEnableRuntimeApi)(CUpti_CallbackId, uint8_t);
    CUptiResult (*cuptiActivityEnableDriverApi)(CUpti_CallbackId, uint8_t);
    const char *path;
} cupti;

/* Fills `cupti`, or says why it can't. */
bool cupti_load(void);
const char *cupti_result_text(CUptiResult result);

/* Says why CUDA's records are lost, on standard error and as a mark. Returns false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

void buffers_lend(uint8_t **buffer, size_t *size, size_t *max_records);
/* Leaves alone one that is not ours. */
void buffers_take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                       size_t len);

/* These are for one thread. */
bool buffers_are_lent(void);
/* Shows each buffer that has come back so far, in that order, and frees it. */
void buffers_read(void (*read)(uint8_t *buffer, size_t len));

/* Demangled, without its return type and parameters. */
const char *names_of_kernel(const char *symbol);
/* Without its version, as in cudaLaunchKernel. */
const char *names_of_call(CUpti_CallbackDomain domain, uint32_t callback_id);
bool names_is_nccl(const char *kernel);

/* Asks CUPTI not to report the calls that would be left out anyway. */
void records_mute_trivial_calls(void);
/* Turns on or off the driver's calls that give a device work or wait for it. */
void records_want_driver_calls(bool are_wanted);
/* `await_room` runs before each event. */
void records_take(uint8_t *buffer, size_t len, void (*await_room)(void));

/* It runs until the process exits, or until no sampler listens, when it calls `give_up`. Returns 0
 * or an errno. */
int courier_start(void (*give_up)(void));
