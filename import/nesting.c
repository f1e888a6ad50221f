#include "import/nesting.h"

#include <stdlib.h>

#include "base/error.h"

enum { OPEN_MAX = 500000, LANES_MAX = 200000 };

/* A span that has yet to end. */
struct pending {
    struct event event;
    struct lane *lane; /* of a step */
    size_t part_count;
    struct step_part parts[]; /* likewise */
};

/* A thread or a stream. */
struct lane {
    struct extent {
        int64_t start_ns, end_ns;
    } * around; /* the spans that enclose the latest, and itself */
    size_t depth, capacity;
    struct pending *step;
};

static struct lane *lane_for(struct nesting *nesting, const struct event *event)
{
    int owner = event->device == ON_HOST_CPU ? event->pid : -1 - event->device;
    int64_t key = (int64_t)((uint64_t)owner << 32 | (uint32_t)event->tid);
    struct lane *lane = intmap_get(&nesting->lanes, key);

    return lane ? lane : intmap_add_new(&nesting->lanes, key, sizeof *lane);
}

static void free_pending(struct pending *pending)
{
    if (pending->lane && pending->lane->step == pending)
        pending->lane->step = NULL;
    for (size_t i = 0; i < pending->part_count; i++)
        label_release(pending->parts[i].label);
    label_release(pending->event.label);
    free(pending);
}

static int end_until(struct nesting *nesting, int64_t time_ns)
{
    int status = 0;

    while (!status && nesting->open.count && nesting->open.entries[0].keys[0] <= time_ns) {
        struct pending *pending = heap_pop(&nesting->open);
        struct event part = pending->event;
        part.kind = EVENT_STEP_PART;
        for (size_t i = 0; i < pending->part_count && !status; i++) {
            part.label = pending->parts[i].label;
            part.start_ns = max64(pending->event.start_ns, part.end_ns - pending->parts[i].ns);
            status = nesting->take(nesting->context, &part);
        }
        status = status ? status : nesting->take(nesting->context, &pending->event);
        free_pending(pending);
    }
    return status;
}

/* A step is split among the outermost regions that its thread began within it. */
static void add_part(const struct lane *lane, const struct event *region)
{
    struct pending *step = lane->step;
    size_t at = 0;

    if (!step || (region->kind != EVENT_REGION && region->kind != EVENT_COMM) ||
        (lane->depth && lane->around[lane->depth - 1].start_ns >= step->event.start_ns &&
         lane->around[lane->depth - 1].end_ns <= step->event.end_ns))
        return;
    while (at < step->part_count && step->parts[at].label->key != region->label->key)
        at++;
    if (at == STEP_PARTS_MAX)
        return;
    if (at == step->part_count)
        step->parts[step->part_count++] = (struct step_part){label_hold(region->label), 0};
    step->parts[at].ns =
        min64(event_length_ns(&step->event),
              step->parts[at].ns + min64(region->end_ns, step->event.end_ns) - region->start_ns);
}

static bool nest(struct lane *lane, struct pending *pending)
{
    struct event *event = &pending->event;

    if (event->kind == EVENT_STEP) {
        pending->lane = lane;
        lane->step = pending;
    }
    if (event->kind == EVENT_STEP || event->kind == EVENT_RANGE || event->kind == EVENT_MARK)
        return true;
    while (lane->depth && (lane->around[lane->depth - 1].end_ns < event->end_ns ||
                           lane->around[lane->depth - 1].end_ns <= event->start_ns))
        lane->depth--;
    event->depth = (uint8_t)min64((int64_t)lane->depth, UINT8_MAX);
    add_part(lane, event);
    struct extent extent = {event->start_ns, event->end_ns};
    return ARRAY_APPEND(lane->around, lane->depth, lane->capacity, extent);
}

int nesting_add(struct nesting *nesting, const struct event *event)
{
    size_t parts = event->kind == EVENT_STEP ? STEP_PARTS_MAX : 0;
    int status = end_until(nesting, event->start_ns);

    if (status)
        return status;
    if (nesting->open.count >= OPEN_MAX)
        return error_set(-E2BIG, "over %d spans are open at once, which is the limit", OPEN_MAX);
    if (nesting->lanes.count >= LANES_MAX)
        return error_set(-E2BIG, "there are over %d threads and streams, which is the limit",
                         LANES_MAX);
    struct lane *lane = lane_for(nesting, event);
    struct pending *pending =
        lane ? calloc(1, sizeof *pending + parts * sizeof *pending->parts) : NULL;
    if (!pending)
        return error_no_memory();
    pending->event = *event;
    label_hold(event->label);
    /* Of spans that end together, the inner comes first. */
    if (nest(lane, pending) &&
        heap_push(&nesting->open, (struct heap_entry){{event->end_ns, -nesting->count++}, pending}))
        return 0;
    free_pending(pending);
    return error_no_memory();
}

int nesting_finish(struct nesting *nesting)
{
    return end_until(nesting, INT64_MAX);
}

void nesting_free(struct nesting *nesting)
{
    for (size_t i = 0; i < nesting->open.count; i++)
        free_pending(nesting->open.entries[i].value);
    free(nesting->open.entries);
    for (size_t i = 0; i < nesting->lanes.capacity; i++)
        if (nesting->lanes.slots[i].value)
            free(((struct lane *)nesting->lanes.slots[i].value)->around);
    intmap_free_all(&nesting->lanes);
}
