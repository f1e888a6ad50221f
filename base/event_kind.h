/* What a job and its sampler both call an event. The numbers travel between them, and are fixed. */
#pragma once

enum event_kind {
    EVENT_REGION,
    EVENT_RANGE, /* may end on another thread; `tid` is the one that began it */
    EVENT_MARK,
    EVENT_STEP,      /* `id` is its number */
    EVENT_STEP_PART, /* no span: the step that follows spent this one's length in that region */
    EVENT_COMM,
    EVENT_API, /* a call into a runtime; `id` ties it to what it caused on a device */
    EVENT_KERNEL,
    EVENT_COPY,
    EVENT_KIND_COUNT
};

#define ON_HOST_CPU (-1) /* in place of a device's number */
