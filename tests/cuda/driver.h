/* What CUDA's driver and runtime would do for a job. Times are on the wall clock, as CUPTI's are.
 */
#pragma once

#include "fake_cupti.h"

#define MS UINT64_C(1000000)
#define CALL(name) CUPTI_RUNTIME_TRACE_CBID_##name
#define DIRECT(name) CUPTI_DRIVER_TRACE_CBID_##name

/* Where and when something ran on a device. */
struct work {
    uint32_t device, stream, correlation;
    uint64_t start, end;
};

uint64_t now(void);
void sleep_until(uint64_t time);

/* Loads the injected library, and describes three devices. The last is hidden from CUDA. */
void driver_start(void);
/* Returns its correlation id, or 0 if calls are not being traced. */
uint32_t driver_call(CUpti_CallbackId call, uint64_t start, uint64_t end);
/* The same, for a call that bypasses the runtime. */
uint32_t driver_direct_call(CUpti_CallbackId call, uint64_t start, uint64_t end);
void driver_kernel(const char *symbol, struct work work);
void driver_copy(CUpti_ActivityMemcpyKind direction, uint64_t bytes, struct work work);
void driver_fill(uint64_t bytes, struct work work);
void driver_reset(void);

void run_nvtx(void);
