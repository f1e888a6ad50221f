#include "sampler/events/pairing.h"

#include <stdlib.h>

enum { OPEN_MAX = 50000 }; /* of threads with regions, and of ranges, in one process */

/* While an event is open, its cpu_ns is the thread's at its begin. */
struct stack {
    size_t count, capacity;
    struct event *open;
};

/* Takes the event's hold on its label. */
static void arrive(struct arrivals *out, const struct event *event)
{
    buffer_add(&out->events, event, sizeof *event);
    if (!out->events.failed)
        return;
    out->events.failed = false;
    out->dropped += event->kind != EVENT_STEP_PART;
    label_release(event->label);
}

static void finish(struct arrivals *out, struct event *event, int64_t end_ns, int64_t cpu_ns,
                   int flags)
{
    event->end_ns = max64(event->start_ns, end_ns);
    event->cpu_ns = cpu_ns < 0 || event->cpu_ns < 0
                        ? UNKNOWN
                        : clamp64(cpu_ns - event->cpu_ns, 0, event_length_ns(event));
    event->flags |= (uint8_t)flags;
    arrive(out, event);
    event->label = NULL;
}

static bool open_event(struct event *event, const struct pairing *pairing, struct arrivals *out,
                       const struct record *record, struct label *label)
{
    *event = (struct event){.start_ns = record->time_ns,
                            .id = max64(UNKNOWN, record->id),
                            .bytes = max64(UNKNOWN, record->bytes),
                            .cpu_ns = record->cpu_ns,
                            .peak_bytes = UNKNOWN,
                            .label = label ? label_hold(label) : NULL,
                            .pid = pairing->pid,
                            .tid = record->tid,
                            .device = ON_HOST_CPU,
                            .depth = record->depth};
    out->dropped += !label;
    return label != NULL;
}

/* A step is split among the outermost regions that its thread began within it. */
static void add_part(struct pairing *pairing, const struct stack *stack, size_t depth,
                     int64_t end_ns)
{
    const struct event *region = &stack->open[depth];
    const struct event *step = &pairing->step;
    size_t at = 0;

    if (!step->label || region->tid != step->tid || region->start_ns < step->start_ns ||
        (depth && region[-1].start_ns >= step->start_ns))
        return;
    while (at < pairing->part_count && pairing->parts[at].label->key != region->label->key)
        at++;
    if (at == STEP_PARTS_MAX)
        return;
    if (at == pairing->part_count)
        pairing->parts[pairing->part_count++] = (struct step_part){label_hold(region->label), 0};
    pairing->parts[at].ns =
        add_saturating(pairing->parts[at].ns, max64(0, end_ns - region->start_ns));
}

static void cancel_step(struct pairing *pairing)
{
    while (pairing->part_count)
        label_release(pairing->parts[--pairing->part_count].label);
    label_release(pairing->step.label);
    pairing->step.label = NULL;
}

static void end_step(struct pairing *pairing, struct arrivals *out, int64_t end_ns, int64_t cpu_ns,
                     int flags)
{
    struct event *step = &pairing->step;
    const struct stack *stack = step->label ? intmap_get(&pairing->stacks, step->tid) : NULL;

    if (!step->label)
        return;
    for (size_t depth = 0; stack && depth < stack->count; depth++)
        add_part(pairing, stack, depth, end_ns);
    for (size_t i = 0; i < pairing->part_count; i++) {
        struct event part = *step;
        part.kind = EVENT_STEP_PART;
        part.label = pairing->parts[i].label;
        part.end_ns = part.start_ns + clamp64(pairing->parts[i].ns, 0, end_ns - part.start_ns);
        part.cpu_ns = UNKNOWN;
        part.comm_ns_plus_1 = 0;
        arrive(out, &part);
    }
    pairing->part_count = 0;
    step->comm_ns_plus_1 = min64(step->comm_ns_plus_1, max64(0, end_ns - step->start_ns) + 1);
    finish(out, step, end_ns, cpu_ns, flags | (pairing->steps++ ? 0 : EVENT_FIRST));
}

/* The producer has counted those whose ends found no room. */
static void discard_innermost(struct pairing *pairing, struct stack *stack)
{
    label_release(stack->open[--stack->count].label);
    pairing->discarded++;
}

static void discard_from(struct pairing *pairing, struct stack *stack, unsigned depth)
{
    while (stack && stack->count && stack->open[stack->count - 1].depth >= depth)
        discard_innermost(pairing, stack);
}

static void begin_region(struct pairing *pairing, struct arrivals *out, const struct record *record,
                         struct label *label)
{
    struct stack *stack = intmap_get(&pairing->stacks, record->tid);

    if (!stack && pairing->stacks.count < OPEN_MAX)
        stack = intmap_add_new(&pairing->stacks, record->tid, sizeof *stack);
    discard_from(pairing, stack, record->depth);
    if (!stack ||
        !array_reserve(&stack->open, &stack->capacity, stack->count + 1, sizeof *stack->open))
        out->dropped++;
    else if (open_event(&stack->open[stack->count], pairing, out, record, label))
        stack->open[stack->count++].kind = record->kind == EVENT_COMM ? EVENT_COMM : EVENT_REGION;
}

static void end_region(struct pairing *pairing, struct arrivals *out, const struct record *record)
{
    struct stack *stack = intmap_get(&pairing->stacks, record->tid);

    discard_from(pairing, stack, record->depth + 1U);
    if (!stack || stack->count == 0 || stack->open[stack->count - 1].depth != record->depth)
        return;
    if (record->type == RECORD_CANCEL) {
        label_release(stack->open[--stack->count].label);
        return;
    }
    add_part(pairing, stack, --stack->count, record->time_ns);
    finish(out, &stack->open[stack->count], record->time_ns, record->cpu_ns, 0);
}

static void close_stack(struct stack *stack, struct arrivals *out, int64_t end_ns, int64_t cpu_ns)
{
    while (stack && stack->count)
        finish(out, &stack->open[--stack->count], end_ns, cpu_ns, EVENT_UNCLOSED);
    free(stack ? stack->open : NULL);
    free(stack);
}

static void end_thread(struct pairing *pairing, struct arrivals *out, const struct record *record)
{
    discard_from(pairing, intmap_get(&pairing->stacks, record->tid), record->depth);
    if (pairing->step.tid == record->tid)
        end_step(pairing, out, record->time_ns, record->cpu_ns, EVENT_UNCLOSED);
    close_stack(intmap_get(&pairing->stacks, record->tid), out, record->time_ns, record->cpu_ns);
    intmap_remove(&pairing->stacks, record->tid);
}

static void take_range(struct pairing *pairing, struct arrivals *out, const struct record *record,
                       struct label *label)
{
    int64_t key = label ? (int64_t)((uint64_t)intmap_text_key(label->domain) +
                                    (uint64_t)record->id * 0x9E3779B97F4A7C15U)
                        : 0;
    struct event *range = intmap_get(&pairing->ranges, key);

    if (range) {
        finish(out, range, record->time_ns, UNKNOWN,
               record->type == RECORD_RANGE_END ? 0 : EVENT_UNCLOSED);
        intmap_remove(&pairing->ranges, key);
        free(range);
    }
    if (record->type == RECORD_RANGE_END)
        return;
    range = pairing->ranges.count < OPEN_MAX && label ? malloc(sizeof *range) : NULL;
    if (!range || !intmap_put(&pairing->ranges, key, range)) {
        free(range);
        out->dropped++;
        return;
    }
    open_event(range, pairing, out, record, label);
    range->kind = EVENT_RANGE;
    range->depth = 0;
}

static void take_span(struct pairing *pairing, struct arrivals *out, const struct record *record,
                      struct label *label)
{
    bool is_sound = record->kind < EVENT_KIND_COUNT && record->kind != EVENT_STEP &&
                    record->kind != EVENT_STEP_PART;
    struct event span;

    if (!open_event(&span, pairing, out, record, is_sound ? label : NULL))
        return;
    span.kind = record->kind;
    span.device = (int16_t)max64(ON_HOST_CPU, record->device);
    finish(out, &span, record->cpu_ns, UNKNOWN, record->is_mpi ? EVENT_MPI : 0);
}

void pairing_take(struct pairing *pairing, struct arrivals *out, const struct record *record,
                  struct span domain, struct span name)
{
    struct label *label =
        record->size > SHORT_RECORD_BYTES ? labels_get(&out->labels, domain, name) : NULL;

    switch (record->type) {
    case RECORD_BEGIN:
        begin_region(pairing, out, record, label);
        break;
    case RECORD_END:
    case RECORD_CANCEL:
        end_region(pairing, out, record);
        break;
    case RECORD_STEP:
    case RECORD_STEP_END:
        end_step(pairing, out, record->time_ns,
                 record->tid == pairing->step.tid ? record->cpu_ns : UNKNOWN, 0);
        if (record->type == RECORD_STEP &&
            open_event(&pairing->step, pairing, out, record, label)) {
            pairing->step.kind = EVENT_STEP;
            pairing->step.depth = 0;
        }
        break;
    case RECORD_STEP_COMM:
        pairing->step.comm_ns_plus_1 = record->cpu_ns + 1;
        break;
    case RECORD_STEP_CANCEL:
        cancel_step(pairing);
        break;
    case RECORD_RANGE_BEGIN:
    case RECORD_RANGE_END:
        take_range(pairing, out, record, label);
        break;
    case RECORD_SPAN:
        take_span(pairing, out, record, label);
        break;
    case RECORD_THREAD_EXIT:
        end_thread(pairing, out, record);
        break;
    default: /* from a later version of the library */
        break;
    }
}

/* A spike between two samples counts only for what was open at both. */
static void raise_peak(struct event *event, const struct memory_figures *memory)
{
    event->peak_bytes =
        event->peak_bytes == UNKNOWN ? memory->held : max64(event->peak_bytes, memory->needed);
}

void pairing_raise_peaks(struct pairing *pairing, const struct memory_figures *memory)
{
    raise_peak(&pairing->step, memory);
    for (size_t i = 0; i < pairing->stacks.capacity; i++) {
        struct stack *stack = pairing->stacks.slots[i].value;
        for (size_t depth = 0; stack && depth < stack->count; depth++)
            raise_peak(&stack->open[depth], memory);
    }
    for (size_t i = 0; i < pairing->ranges.capacity; i++)
        if (pairing->ranges.slots[i].value)
            raise_peak(pairing->ranges.slots[i].value, memory);
}

void pairing_close(struct pairing *pairing, struct arrivals *out, int64_t end_ns)
{
    /* Which threads lost their last ends is not known, but none may be counted twice. */
    for (size_t i = 0; i < pairing->stacks.capacity; i++) {
        struct stack *stack = pairing->stacks.slots[i].value;
        while (stack && stack->count && pairing->discarded < pairing->lost_ends)
            discard_innermost(pairing, stack);
    }
    end_step(pairing, out, end_ns, UNKNOWN, EVENT_UNCLOSED);
    for (size_t i = 0; i < pairing->stacks.capacity; i++)
        close_stack(pairing->stacks.slots[i].value, out, end_ns, UNKNOWN);
    for (size_t i = 0; i < pairing->ranges.capacity; i++)
        if (pairing->ranges.slots[i].value)
            finish(out, pairing->ranges.slots[i].value, end_ns, UNKNOWN, EVENT_UNCLOSED);
    intmap_free(&pairing->stacks);
    intmap_free_all(&pairing->ranges);
}
