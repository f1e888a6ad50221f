#include "store/events/devices.h"

#include <stdlib.h>

#include "base/heap.h"
#include "store/events/launches.h"

/* A device's clock may be so far behind that a kernel seems to start before its call. */
#define CLOCK_SKEW_NS (10 * NS_PER_MS)

enum { HOSTS_MAX = 2 * DEVICE_SPLITS_MAX, STEPS_HELD = 4096, STEPS_HELD_WITHOUT_DEVICE = 512 };
enum role { ROLE_CALL, ROLE_WAIT, ROLE_WORK };
enum { NOT_A_WAIT = HOST_WAIT_COUNT };

struct held_span {
    int64_t start_ns, end_ns, id;
    int pid;
    uint16_t split;     /* of work */
    uint8_t role, what; /* an idle_cause or a device_work */
};

/* A process. */
struct host {
    bool uses_device;
    int64_t waits_until_ns[HOST_WAIT_COUNT];
    struct launches launches;
};

static struct host *host_for(struct devices *devices, int pid, bool uses_device, bool *lacks_memory)
{
    struct host *host = intmap_get(&devices->hosts, pid);

    /* Processes that only make steps must leave room for those that launch. */
    if (!host && devices->hosts.count < (uses_device ? HOSTS_MAX : HOSTS_MAX / 2))
        *lacks_memory = !(host = intmap_add_new(&devices->hosts, pid, sizeof *host));
    if (host)
        host->uses_device |= uses_device;
    return host;
}

/* Makes it if need be, and stretches it over those times. */
static struct device_split *split_for(struct devices *devices, int pid, int device,
                                      int64_t first_ns, int64_t last_ns, bool *lacks_memory)
{
    struct device_split fresh = {pid, device, first_ns, last_ns};

    for (size_t i = 0; i < devices->count; i++) {
        struct device_split *split = &devices->splits[i];
        if (split->pid != pid || split->device != device)
            continue;
        split->first_ns = min64(split->first_ns, first_ns);
        split->last_ns = max64(split->last_ns, last_ns);
        return split;
    }
    if (devices->count == DEVICE_SPLITS_MAX)
        return NULL;
    *lacks_memory = !ARRAY_APPEND(devices->splits, devices->count, devices->capacity, fresh);
    return *lacks_memory ? NULL : &devices->splits[devices->count - 1];
}

static int64_t within_bounds(const struct devices *devices, int64_t time_ns)
{
    return clamp64(time_ns, devices->from_ns, devices->until_ns ? devices->until_ns : INT64_MAX);
}

static bool take(struct devices *devices, const struct held_span *span)
{
    struct host *host = intmap_get(&devices->hosts, span->pid);
    int64_t start_ns = within_bounds(devices, span->start_ns);
    int64_t end_ns = within_bounds(devices, span->end_ns);

    if (span->role == ROLE_CALL)
        return launches_add_call(&host->launches, span->id, span->end_ns);
    if (span->role == ROLE_WAIT) {
        for (size_t i = 0; i < devices->count; i++)
            if (devices->splits[i].pid == span->pid)
                device_split_advance(&devices->splits[i], start_ns, host->waits_until_ns);
        host->waits_until_ns[span->what] = max64(host->waits_until_ns[span->what], end_ns);
        return true;
    }
    struct device_split *split = &devices->splits[span->split];
    device_split_advance(split, start_ns, host->waits_until_ns);
    device_split_add(split, span->what, start_ns, end_ns, launches_find(&host->launches, span->id));
    if (span->what != WORK_COPYING)
        launches_add_kernel(&host->launches, span->id, span->start_ns, span->end_ns);
    return true;
}

static bool starts_first(const void *first, const void *second)
{
    const struct held_span *a = first, *b = second;

    /* Of work that starts together, the first launched is the one that ended the gap. */
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->id < b->id;
}

static bool take_earliest(struct devices *devices)
{
    struct held_span *held = devices->held, span = held[0];

    devices->held_count--;
    heap_replace_top(held, devices->held_count, &held[devices->held_count], sizeof *held,
                     starts_first);
    return take(devices, &span);
}

static bool take_until(struct devices *devices, int64_t time_ns)
{
    bool is_whole = true;

    while (devices->held_count && devices->held[0].start_ns <= time_ns)
        is_whole &= take_earliest(devices);
    return is_whole;
}

static bool hold(struct devices *devices, const struct event *event, enum role role, int what,
                 size_t split)
{
    struct held_span span = {event->start_ns - (role == ROLE_CALL ? CLOCK_SKEW_NS : 0),
                             event->end_ns,
                             event->id,
                             event->pid,
                             (uint16_t)split,
                             (uint8_t)role,
                             (uint8_t)what};

    if (!array_reserve(&devices->held, &devices->held_capacity, devices->held_count + 1,
                       sizeof span))
        return false;
    heap_add(devices->held, devices->held_count++, &span, sizeof span, starts_first);
    devices->latest_ns = max64(devices->latest_ns, event->end_ns);
    return devices->held_count < DEVICE_SPANS_HELD || take_earliest(devices);
}

static void hand_over(struct launches *launches, int pid, size_t count, bool is_over,
                      struct launch_listener listener)
{
    for (size_t i = 0; i < count; i++)
        if (launches_of_step(launches, i, is_over) != UNKNOWN)
            listener.on_step(listener.context, pid, launches->steps[i].start_ns,
                             launches->steps[i].launched_ns);
    launches_drop_steps(launches, count);
}

static bool add_step(struct devices *devices, const struct event *event,
                     struct launch_listener listener)
{
    bool lacks_memory = false;
    struct host *host = host_for(devices, event->pid, false, &lacks_memory);

    if (!host)
        return !lacks_memory;
    struct launches *launches = &host->launches;
    size_t count = launches->step_count;
    if (count >= (host->uses_device ? STEPS_HELD : STEPS_HELD_WITHOUT_DEVICE)) {
        if (host->uses_device)
            lacks_memory = !take_until(devices, launches->steps[count / 2].end_ns);
        hand_over(launches, event->pid, count / 4, false, listener);
    }
    struct launching_step step = {event->start_ns, event->end_ns,
                                  event->start_ns < devices->blind_until_ns ? UNKNOWN : 0};
    return launches_add_step(launches, step) && !lacks_memory;
}

static bool add_work(struct devices *devices, const struct event *event)
{
    enum device_work work = event->kind == EVENT_KERNEL ? WORK_COMPUTING
                            : event->kind == EVENT_COMM ? WORK_COMMUNICATION
                                                        : WORK_COPYING;
    bool lacks_memory = false;
    const struct device_split *split = NULL;

    if (host_for(devices, event->pid, true, &lacks_memory))
        split = split_for(devices, event->pid, event->device, event->start_ns, event->end_ns,
                          &lacks_memory);
    if (split)
        return hold(devices, event, ROLE_WORK, (int)work, (size_t)(split - devices->splits));
    devices->unlisted_spans = add_saturating(devices->unlisted_spans, 1);
    return !lacks_memory;
}

/* By the names that CUDA, HIP and CANN give their calls, and PyTorch and we a fetch of data. */
static int wait_of(const struct event *event, const char *name)
{
    if (event->kind == EVENT_COMM)
        return IDLE_COMMUNICATION;
    if (event->kind == EVENT_API)
        return strcasestr(name, "synchronize") || (strstr(name, "Memcpy") && !strstr(name, "Async"))
                   ? IDLE_SYNCHRONIZING
                   : NOT_A_WAIT;
    return strcmp(name, "data") == 0 || strcasestr(name, "dataload") ||
                   strcasestr(name, "data_load")
               ? IDLE_DATA
               : NOT_A_WAIT;
}

bool devices_add(struct devices *devices, const struct event *event, const char *name,
                 struct launch_listener listener)
{
    enum event_kind kind = event->kind;
    bool is_call = kind == EVENT_API && event->id >= 0, lacks_memory = false;

    if (event->device != ON_HOST_CPU)
        return (kind != EVENT_KERNEL && kind != EVENT_COMM && kind != EVENT_COPY) ||
               add_work(devices, event);
    if (kind == EVENT_STEP)
        return add_step(devices, event, listener);
    if (kind != EVENT_API && kind != EVENT_COMM && kind != EVENT_REGION && kind != EVENT_RANGE)
        return true;
    const struct host *host = kind == EVENT_API ? host_for(devices, event->pid, true, &lacks_memory)
                                                : intmap_get(&devices->hosts, event->pid);
    if (!host || !host->uses_device)
        return !lacks_memory;
    int wait = wait_of(event, name);
    return (!is_call || hold(devices, event, ROLE_CALL, 0, 0)) &&
           (wait == NOT_A_WAIT || hold(devices, event, ROLE_WAIT, wait, 0));
}

static int compare_splits(const void *first, const void *second)
{
    const struct device_split *a = first, *b = second;

    return a->device != b->device ? compare64(a->device, b->device) : compare64(a->pid, b->pid);
}

static void free_unfinished(struct devices *devices)
{
    for (size_t i = 0; i < devices->hosts.capacity; i++)
        if (devices->hosts.slots[i].value)
            launches_free(&((struct host *)devices->hosts.slots[i].value)->launches);
    intmap_free_all(&devices->hosts);
    free(devices->held);
    devices->held = NULL;
    devices->held_count = devices->held_capacity = 0;
}

bool devices_finish(struct devices *devices, bool is_over, struct launch_listener listener)
{
    static const int64_t no_waits[HOST_WAIT_COUNT];
    bool is_whole = take_until(devices, INT64_MAX);
    size_t kept = 0;

    for (size_t i = 0; i < devices->hosts.capacity; i++) {
        struct host *host = devices->hosts.slots[i].value;
        if (host)
            hand_over(&host->launches, (int)devices->hosts.slots[i].key, host->launches.step_count,
                      is_over, listener);
    }
    for (size_t i = 0; i < devices->count; i++) {
        struct device_split *split = &devices->splits[i];
        split->first_ns = within_bounds(devices, split->first_ns);
        split->last_ns = within_bounds(devices, split->last_ns);
        device_split_advance(split, split->last_ns, no_waits);
        if (device_split_wall(split))
            devices->splits[kept++] = *split;
    }
    if ((devices->count = kept))
        qsort(devices->splits, kept, sizeof *devices->splits, compare_splits);
    free_unfinished(devices);
    return is_whole;
}

bool devices_copy(struct devices *devices, const struct devices *from)
{
    *devices = *from;
    devices->hosts = (struct intmap){0};
    devices->capacity = from->count;
    devices->held_capacity = from->held_count;
    devices->splits = array_copy(from->splits, from->count, sizeof *from->splits);
    devices->held = array_copy(from->held, from->held_count, sizeof *from->held);
    for (size_t i = 0; i < from->hosts.capacity; i++) {
        const struct host *host = from->hosts.slots[i].value;
        if (!host || !host->uses_device)
            continue;
        struct host *copy = intmap_add_new(&devices->hosts, from->hosts.slots[i].key, sizeof *copy);
        if (!copy)
            return false;
        *copy = *host;
        if (!launches_copy(&copy->launches, &host->launches))
            return false;
    }
    return devices->splits && devices->held;
}

bool devices_restore(struct devices *devices, const struct device_split *split)
{
    bool lacks_memory = false;
    struct device_split *restored = split_for(devices, split->pid, split->device, split->first_ns,
                                              split->last_ns, &lacks_memory);

    if (restored) {
        *restored = *split;
        restored->has_begun = true;
        restored->now_ns = split->last_ns;
    }
    return !lacks_memory;
}

bool devices_widen(struct devices *devices, const struct devices *whole)
{
    bool lacks_memory = false;

    for (size_t i = 0; i < whole->count && !lacks_memory; i++) {
        const struct device_split *split = &whole->splits[i];
        split_for(devices, split->pid, split->device, split->first_ns, split->last_ns,
                  &lacks_memory);
    }
    return !lacks_memory;
}

void devices_free(struct devices *devices)
{
    free_unfinished(devices);
    free(devices->splits);
    *devices = (struct devices){0};
}

static double idle_share(const struct device_split *split)
{
    return (double)device_split_idle(split) / (double)device_split_wall(split);
}

const struct device_split *devices_idlest(const struct devices *devices)
{
    const struct device_split *idlest = NULL;
    int64_t longest_ns = 0;

    for (size_t i = 0; i < devices->count; i++)
        longest_ns = max64(longest_ns, device_split_wall(&devices->splits[i]));
    for (size_t i = 0; i < devices->count && !devices->is_unknown; i++) {
        const struct device_split *split = &devices->splits[i];
        if (device_split_wall(split) >= longest_ns / 2 &&
            (!idlest || idle_share(split) > idle_share(idlest)))
            idlest = split;
    }
    return idlest;
}
