/* Events as slices, on a track for each thread and stream. */
#include <stdlib.h>

#include "export/perfetto/trace.h"

enum { OUTERMOST_MAX = 4096, LANES_MAX = 1 << 16 };

/* A thread's or stream's track. Perfetto needs the spans on it to nest. */
struct lane {
    int pid, tid;
    struct extent {
        int64_t start_ns, end_ns, slab;
    } * outermost; /* the latest spans that nothing has enclosed yet */
    size_t count, capacity;
};

struct placed {
    const struct event *event;
    const struct lane *lane; /* NULL: it gets a track of its own, as an asynchronous span */
};

static int pid_of_event(struct trace *trace, const struct event *event)
{
    return event->device == ON_HOST_CPU ? event->pid
                                        : trace_made_up_pid(trace, DEVICE_PID_FIRST + event->device,
                                                            "device", event->device);
}

/* Steps needn't nest with regions, so a process has a lane for them. It numbers its own streams. */
static int64_t lane_key(const struct event *event)
{
    uint64_t task = (uint64_t)event->pid << 32 |
                    (event->kind == EVENT_STEP ? UINT32_MAX : (uint32_t)event->tid);

    return (int64_t)(task + (uint64_t)(event->device + 1) * UINT64_C(0x9E3779B97F4A7C15));
}

static struct lane *lane_for(struct trace *trace, const struct event *event)
{
    bool is_step = event->kind == EVENT_STEP;
    bool is_on_host = event->device == ON_HOST_CPU;
    int pid = pid_of_event(trace, event);
    int64_t key = lane_key(event);
    struct lane *lane = intmap_get(&trace->lanes, key);

    if (lane || trace->lanes.count >= LANES_MAX ||
        !(lane = intmap_add_new(&trace->lanes, key, sizeof *lane)))
        return lane;
    lane->pid = pid;
    lane->tid = event->tid;
    if (is_on_host && !is_step && !trace->options->is_guest)
        return lane;
    lane->tid = LANE_TID_FIRST + (int)trace->lanes.count;
    buffer_reset(&trace->name);
    if (is_step)
        buffer_add_text(&trace->name, "steps");
    else if (is_on_host)
        buffer_printf(&trace->name, "regions of %d", event->tid);
    else
        buffer_printf(&trace->name, "stream %d of pid %d", event->tid, event->pid);
    trace_write_name(trace, pid, lane->tid, buffer_text(&trace->name));
    return lane;
}

/* Spans come in the order that they end, so one fits unless it starts within an earlier one, or
 * together with one that is already written, which Perfetto would take for its parent. */
static bool fit(struct lane *lane, const struct event *event, int64_t slab)
{
    size_t kept = lane->count;

    if (kept && event->end_ns < lane->outermost[kept - 1].end_ns)
        return false;
    while (kept && lane->outermost[kept - 1].start_ns >= event->start_ns)
        kept--;
    const struct extent *first = kept < lane->count ? &lane->outermost[kept] : NULL;
    if ((first && first->start_ns == event->start_ns && first->end_ns > first->start_ns &&
         first->slab != slab) ||
        (kept && lane->outermost[kept - 1].end_ns > event->start_ns) ||
        !array_reserve(&lane->outermost, &lane->capacity, kept + 1, sizeof(struct extent)))
        return false;
    if (kept == OUTERMOST_MAX) {
        kept /= 2;
        memmove(lane->outermost, lane->outermost + kept, kept * sizeof(struct extent));
    }
    lane->outermost[kept] = (struct extent){event->start_ns, event->end_ns, slab};
    lane->count = kept + 1;
    return true;
}

static void end_span_event(struct buffer *out, const struct event *event)
{
    buffer_printf(out, ",\"args\":{\"kind\":\"%s\"", event_kind_names[event->kind]);
    json_add_known(out, "id", event->id);
    json_add_known(out, "bytes", event->bytes);
    json_add_known(out, "cpu_ns", event->cpu_ns);
    if (event->device != ON_HOST_CPU) {
        json_add_number(out, "device", event->device, 0);
        json_add_number(out, "stream", event->tid, 0);
    }
    buffer_add_text(out, event->flags & EVENT_UNCLOSED ? ",\"unclosed\":true}}" : "}}");
}

static struct buffer *begin_span_event(struct trace *trace, const char *phase, struct placed span,
                                       int64_t time_ns)
{
    const struct label *label = span.event->label;
    int pid = span.lane ? span.lane->pid : pid_of_event(trace, span.event);
    struct buffer *out = trace_begin_event(trace, phase, label->name, pid);

    json_add_number(out, "tid", span.lane ? span.lane->tid : span.event->tid, 0);
    /* Perfetto wants an asynchronous span to have a category. */
    if (*label->domain || !span.lane)
        json_add_text(out, "cat", *label->domain ? label->domain : "default");
    json_add_number(out, "ts", time_ns, US_DECIMALS);
    if (!span.lane && span.event->kind != EVENT_MARK)
        buffer_printf(out, ",\"id2\":{\"local\":\"mssample-%s\"}",
                      text_fixed(trace->async_spans, 0).text);
    return out;
}

static void write_span(struct trace *trace, struct placed span)
{
    const struct event *event = span.event;
    int64_t start_ns = max64(0, trace_time(trace, event->start_ns));
    int64_t end_ns = trace_time(trace, event->end_ns);
    bool is_mark = event->kind == EVENT_MARK;
    struct buffer *out = begin_span_event(trace,
                                          is_mark     ? "i"
                                          : span.lane ? "X"
                                                      : "b",
                                          span, start_ns);

    if (is_mark)
        json_add_text(out, "s", "t");
    else if (span.lane)
        json_add_number(out, "dur", end_ns - start_ns, US_DECIMALS);
    end_span_event(out, event);
    if (is_mark || span.lane)
        return;
    buffer_add_char(begin_span_event(trace, "e", span, end_ns), '}');
    trace->async_spans++;
}

static int by_end(const void *left, const void *right)
{
    const struct event *a = ((const struct placed *)left)->event;
    const struct event *b = ((const struct placed *)right)->event;

    return a->end_ns != b->end_ns ? compare64(a->end_ns, b->end_ns)
                                  : compare64(b->start_ns, a->start_ns);
}

/* Of spans that start together, Perfetto takes the first for the parent. */
static int by_start(const void *left, const void *right)
{
    const struct event *a = ((const struct placed *)left)->event;
    const struct event *b = ((const struct placed *)right)->event;

    if (a->start_ns != b->start_ns)
        return compare64(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? compare64(b->end_ns, a->end_ns) : a->depth - b->depth;
}

int trace_write_spans(struct trace *trace, struct range slab)
{
    const struct event_log *log = &trace->store->events;
    struct event_range range = event_log_find(log, slab.first, slab.last);
    size_t count = 0;

    if (!array_reserve(&trace->placed, &trace->placed_capacity,
                       (size_t)(range.end - range.first) + 1, sizeof *trace->placed))
        return error_no_memory();
    for (int64_t at = range.first; at < range.end; at++) {
        const struct event *event = event_log_at(log, at);
        if (event->kind == EVENT_STEP_PART ||
            !selection_has_name(trace->selection, event->label->name))
            continue;
        trace->options->was_cut |= trace_time(trace, event->start_ns) < 0;
        if (trace_time(trace, event->end_ns) >= 0)
            trace->placed[count++] = (struct placed){event, NULL};
    }
    qsort(trace->placed, count, sizeof *trace->placed, by_end);
    for (struct placed *span = trace->placed; span < trace->placed + count; span++) {
        struct lane *lane = span->event->kind == EVENT_RANGE && span->event->device == ON_HOST_CPU
                                ? NULL
                                : lane_for(trace, span->event);
        if (lane && (span->event->kind == EVENT_MARK || fit(lane, span->event, trace->slabs)))
            span->lane = lane;
    }
    qsort(trace->placed, count, sizeof *trace->placed, by_start);
    for (size_t i = 0; i < count; i++)
        write_span(trace, trace->placed[i]);
    trace->slabs++;
    return trace->stream->status;
}

void trace_free_spans(struct trace *trace)
{
    for (size_t i = 0; i < trace->lanes.capacity; i++)
        if (trace->lanes.slots[i].value)
            free(((struct lane *)trace->lanes.slots[i].value)->outermost);
    intmap_free_all(&trace->lanes);
    free(trace->placed);
}
