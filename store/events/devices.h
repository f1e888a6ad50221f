/* How each device spent its time, and how much each step launched, in bounded memory.
 *
 * Spans arrive in no fixed order: a kernel may come before its call, and long after its step. So
 * the latest DEVICE_SPANS_HELD wait here, and are taken in order of their starts. Zeroed memory
 * holds none. */
#pragma once

#include "store/events/device_split.h"
#include "store/events/event.h"

enum { DEVICE_SPANS_HELD = 1 << 17, DEVICE_SPLITS_MAX = 256 };

/* Hears once of a step whose figure is known: thousands of steps later, or at the finish. */
struct launch_listener {
    void (*on_step)(void *context, int pid, int64_t start_ns, int64_t launched_ns);
    void *context;
};

struct devices {
    struct device_split *splits; /* whole, and in order of device and pid, once finished */
    size_t count, capacity;
    int64_t unlisted_spans; /* of devices that found no room */
    bool is_unknown;        /* a recording lacks the totals of its earlier spans */

    int64_t from_ns, until_ns; /* only work between these counts; an `until_ns` of 0 is none */
    int64_t blind_until_ns;    /* calls before this may be missing */
    int64_t latest_ns;

    struct held_span *held; /* a heap */
    size_t held_count, held_capacity;
    struct intmap hosts; /* by pid */
};

/* These return false if memory ran out. */
/* Takes any event. It reads `name` in place of the label, and times must not be negative. */
bool devices_add(struct devices *devices, const struct event *event, const char *name,
                 struct launch_listener listener);
/* Call once, after the last event. `is_over` says that no kernel was still to run. */
bool devices_finish(struct devices *devices, bool is_over, struct launch_listener listener);
bool devices_copy(struct devices *devices, const struct devices *from);
/* Goes on from a finished split. */
bool devices_restore(struct devices *devices, const struct device_split *split);
/* For a window: a device that has work in `whole` before and after it is idle at its edges. */
bool devices_widen(struct devices *devices, const struct devices *whole);
void devices_free(struct devices *devices);

/* The finished split that was idle for the largest share of its time, of those that span at least
 * half as long as the longest. NULL if there is none. */
const struct device_split *devices_idlest(const struct devices *devices);
