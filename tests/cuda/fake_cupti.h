/* How the stand-in for CUDA's driver reports to the stand-in for CUPTI. */
#pragma once

#include <cupti.h>
#include <stdbool.h>
#include <stddef.h>

/* The records as this toolkit's CUPTI writes them, whichever versions the adapter reads. */
#if CUPTI_API_VERSION >= 130200
typedef CUpti_ActivityKernel11 Kernel;
typedef CUpti_ActivityDevice6 Device;
#elif CUPTI_API_VERSION >= 130100
typedef CUpti_ActivityKernel11 Kernel;
typedef CUpti_ActivityDevice5 Device;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
typedef CUpti_ActivityDevice5 Device;
#elif CUPTI_API_VERSION >= 20
typedef CUpti_ActivityKernel9 Kernel;
typedef CUpti_ActivityDevice5 Device;
#else
typedef CUpti_ActivityKernel9 Kernel;
typedef CUpti_ActivityDevice4 Device;
#endif
#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivityMemcpy6 Copy;
#else
typedef CUpti_ActivityMemcpy5 Copy;
#endif

/* The adapter reads older versions, which is sound only while these hold. */
#define SAME_PLACE(new, old, field) \
    _Static_assert(offsetof(new, field) == offsetof(CUpti_Activity##old, field), #field " moved")
#define SAME_WORK(new, old)         \
    SAME_PLACE(new, old, start);    \
    SAME_PLACE(new, old, end);      \
    SAME_PLACE(new, old, deviceId); \
    SAME_PLACE(new, old, streamId); \
    SAME_PLACE(new, old, correlationId)
SAME_WORK(Kernel, Kernel8);
SAME_PLACE(Kernel, Kernel8, name);
SAME_WORK(Copy, Memcpy5);
SAME_PLACE(Copy, Memcpy5, bytes);
SAME_PLACE(Device, Device4, id);
SAME_PLACE(Device, Device4, uuid);
SAME_PLACE(Device, Device4, isCudaVisible);

/* Older headers lack it. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable);

/* A record that is not finished keeps its buffer until a forced flush. False if its kind is off. */
bool fake_cupti_add(const void *record, size_t size, bool is_finished);
uint32_t fake_cupti_thread(void);
/* Loses the records that were not flushed as it began. */
void fake_cupti_reset_device(void);
