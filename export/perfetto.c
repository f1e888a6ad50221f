#include "export/perfetto.h"

#include <stdlib.h>

#include "base/error.h"
#include "export/json_text.h"

/* Tracks belong to processes and threads, so what is neither gets an id that no task can have. */
enum {
    MADE_UP_ID = 1 << 30,
    DEVICE_PID = MADE_UP_ID + 100,
    LANE_TID = DEVICE_PID + INT16_MAX + 1,
};

enum { OUTERMOST_MAX = 4096, LANES_MAX = 1 << 16, US_DECIMALS = 3 };

/* An entity's counter tracks. A point is written only where a value changes. */
struct counters {
    char prefix[ENTITY_NAME_MAX + 32]; /* fixed at first, since a new name would be a new track */
    int64_t shown[METRIC_COUNT];
};

/* A thread's or stream's track. Perfetto needs the spans on it to nest. */
struct lane {
    int pid, tid;
    struct extent {
        int64_t start_ns, end_ns;
    } * outermost; /* the latest spans that nothing has enclosed yet */
    size_t count, capacity;
};

struct placed {
    const struct event *event;
    const struct lane *lane; /* NULL: it gets a track of its own, as an asynchronous span */
};

struct trace {
    const struct selection *selection;
    struct trace_options *options;
    struct stream *stream;
    const struct store *store;
    enum metric_id metrics[SCOPE_COUNT][METRIC_COUNT];
    size_t metric_counts[SCOPE_COUNT];
    struct intmap counters, lanes, made_up_pids;
    struct placed *placed;
    size_t placed_capacity;
    struct buffer name;
    int64_t async_spans;
};

static struct buffer *begin_event(struct trace *trace, const char *phase, const char *name, int pid)
{
    struct buffer *out = &trace->stream->buffer;

    stream_flush_if_full(trace->stream);
    buffer_add_text(out, trace->options->written++ ? ",\n{\"ph\":" : "\n{\"ph\":");
    json_add_string(out, phase);
    json_add_text(out, "name", name);
    json_add_number(out, "pid", pid, 0);
    return out;
}

static void write_name(struct trace *trace, int pid, int tid, const char *name)
{
    struct buffer *out = begin_event(trace, "M", tid < 0 ? "process_name" : "thread_name", pid);

    json_add_known(out, "tid", tid);
    buffer_add_text(out, ",\"args\":{\"name\":");
    json_add_string(out, name);
    buffer_add_text(out, "}}");
}

static int64_t trace_time(const struct trace *trace, int64_t time_ns)
{
    return add_saturating(time_ns - trace->store->run.start_ns, trace->options->start_ns);
}

static int made_up_pid(struct trace *trace, int pid, const char *name, int number)
{
    if (intmap_get(&trace->made_up_pids, pid))
        return pid;
    trace->stream->buffer.failed |= !intmap_put(&trace->made_up_pids, pid, trace);
    buffer_reset(&trace->name);
    if (number < 0)
        buffer_printf(&trace->name, "mssample %s", name);
    else
        buffer_printf(&trace->name, "%s %d", name, number);
    write_name(trace, pid, -1, buffer_text(&trace->name));
    return pid;
}

static int pid_of(struct trace *trace, const struct identity *is)
{
    if (is->scope == SCOPE_PROCESS || is->scope == SCOPE_THREAD)
        return is->scope == SCOPE_THREAD ? is->parent : is->id;
    return made_up_pid(trace, MADE_UP_ID + (int)is->scope, scope_names[is->scope], -1);
}

static struct counters *counters_for(struct trace *trace, const struct identity *is)
{
    struct counters *counters = intmap_get(&trace->counters, is->uid);

    if (counters)
        return counters;
    if (!(counters = malloc(sizeof *counters)) ||
        !intmap_put(&trace->counters, is->uid, counters)) {
        free(counters);
        return NULL;
    }
    buffer_reset(&trace->name);
    if (is->scope == SCOPE_THREAD)
        buffer_printf(&trace->name, "%s %d ", is->name, is->id);
    else if (is->scope == SCOPE_OPERATOR)
        buffer_printf(&trace->name, "%s ", is->name);
    else if (is->scope == SCOPE_CPU)
        buffer_printf(&trace->name, "cpu %d ", is->id);
    span_copy(span_from(buffer_text(&trace->name)), counters->prefix, sizeof counters->prefix);
    for (enum metric_id id = 0; id < METRIC_COUNT; id++)
        counters->shown[id] = id && metric_is_counter(id) ? 0 : UNKNOWN;
    return counters;
}

static void write_point(struct trace *trace, int pid, struct counters *counters, enum metric_id id,
                        int64_t time_ns, int64_t value)
{
    const struct unit_info *unit = &units[metrics[id].unit];

    if (value < 0 || value == counters->shown[id])
        return;
    counters->shown[id] = value;
    buffer_reset(&trace->name);
    buffer_add_text(&trace->name, counters->prefix);
    buffer_add_text(&trace->name, metrics[id].name);
    struct buffer *out = begin_event(trace, "C", buffer_text(&trace->name), pid);
    json_add_number(out, "ts", max64(0, trace_time(trace, time_ns)), US_DECIMALS);
    buffer_printf(out, ",\"args\":{\"%s\":%s}}", unit->shown,
                  text_fixed(value, unit->decimals).text);
}

/* A track holds its value until its next point, so a rate goes at the start of its sample. */
static void write_series(struct trace *trace, const struct entity *entity,
                         struct counters *counters, enum metric_id id, struct range range)
{
    const struct store *store = trace->store;
    int64_t back = metric_is_counter(id);
    int pid = pid_of(trace, &entity->is);
    int64_t values[SERIES_READ_MAX];

    series_read(store, entity, id, range, values);
    for (int64_t sample = range.first; sample <= range.last; sample++) {
        if (trace_time(trace, store_time(store, sample)) < 0)
            trace->options->was_cut = true;
        else
            write_point(trace, pid, counters, id, store_time(store, max64(0, sample - back)),
                        values[sample - range.first]);
    }
}

/* What has ended uses nothing. */
static void end_series(struct trace *trace, const struct entity *entity, struct counters *counters)
{
    int64_t end_ns = store_time(trace->store, max64(entity->last, trace->store->oldest - 1));

    for (enum metric_id id = 1; id < METRIC_COUNT; id++)
        if (counters->shown[id] > 0)
            write_point(trace, pid_of(trace, &entity->is), counters, id,
                        add_saturating(end_ns, metric_is_counter(id) ? 0 : NS_PER_US), 0);
    intmap_remove(&trace->counters, entity->is.uid);
    free(counters);
}

static void write_entity(struct trace *trace, const struct entity *entity, struct range slab)
{
    const struct identity *is = &entity->is;
    struct range range = series_range(entity, slab);
    struct counters *counters = intmap_get(&trace->counters, is->uid);
    bool is_new = !counters;

    if (range.first <= range.last && !(counters = counters_for(trace, is)))
        trace->stream->buffer.failed = true;
    if (!counters)
        return;
    if ((is_new || entity->named_at >= slab.first) &&
        (is->scope == SCOPE_PROCESS || is->scope == SCOPE_THREAD))
        write_name(trace, pid_of(trace, is), is->scope == SCOPE_THREAD ? is->id : -1, is->name);
    if (range.first <= range.last && selection_has_name(trace->selection, is->name))
        for (size_t i = 0; i < trace->metric_counts[is->scope]; i++)
            write_series(trace, entity, counters, trace->metrics[is->scope][i], range);
    if (entity->last <= slab.last)
        end_series(trace, entity, counters);
}

static int pid_of_event(struct trace *trace, const struct event *event)
{
    return event->device == ON_HOST_CPU
               ? event->pid
               : made_up_pid(trace, DEVICE_PID + event->device, "device", event->device);
}

/* Steps needn't nest with regions, so a process has a lane for them. */
static struct lane *lane_for(struct trace *trace, const struct event *event)
{
    bool is_step = event->kind == EVENT_STEP;
    bool is_on_host = event->device == ON_HOST_CPU;
    int pid = pid_of_event(trace, event);
    int64_t key = (int64_t)pid << 32 | (is_step ? UINT32_MAX : (uint32_t)event->tid);
    struct lane *lane = intmap_get(&trace->lanes, key);

    if (lane || trace->lanes.count >= LANES_MAX)
        return lane;
    if (!(lane = calloc(1, sizeof *lane)) || !intmap_put(&trace->lanes, key, lane)) {
        free(lane);
        return NULL;
    }
    lane->pid = pid;
    lane->tid = event->tid;
    if (is_on_host && !is_step && !trace->options->is_guest)
        return lane;
    lane->tid = LANE_TID + (int)trace->lanes.count;
    buffer_reset(&trace->name);
    if (is_step)
        buffer_add_text(&trace->name, "steps");
    else
        buffer_printf(&trace->name, is_on_host ? "regions of %d" : "stream %d", event->tid);
    write_name(trace, pid, lane->tid, buffer_text(&trace->name));
    return lane;
}

/* Spans come in the order that they end, so one fits unless it starts within an earlier one. */
static bool fit(struct lane *lane, const struct event *event)
{
    size_t kept = lane->count;

    if (kept && event->end_ns < lane->outermost[kept - 1].end_ns)
        return false;
    while (kept && lane->outermost[kept - 1].start_ns >= event->start_ns)
        kept--;
    if ((kept && lane->outermost[kept - 1].end_ns > event->start_ns) ||
        !array_reserve(&lane->outermost, &lane->capacity, kept + 1, sizeof(struct extent)))
        return false;
    if (kept == OUTERMOST_MAX) {
        kept /= 2;
        memmove(lane->outermost, lane->outermost + kept, kept * sizeof(struct extent));
    }
    lane->outermost[kept] = (struct extent){event->start_ns, event->end_ns};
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
    struct buffer *out = begin_event(trace, phase, label->name, pid);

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
    struct buffer *out =
        begin_span_event(trace, is_mark ? "i" : span.lane ? "X" : "b", span, start_ns);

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

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_end(const void *left, const void *right)
{
    const struct event *a = ((const struct placed *)left)->event;
    const struct event *b = ((const struct placed *)right)->event;

    return a->end_ns != b->end_ns ? compare(a->end_ns, b->end_ns)
                                  : compare(b->start_ns, a->start_ns);
}

/* Of spans that start together, Perfetto takes the first for the parent. */
static int by_start(const void *left, const void *right)
{
    const struct event *a = ((const struct placed *)left)->event;
    const struct event *b = ((const struct placed *)right)->event;

    if (a->start_ns != b->start_ns)
        return compare(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? compare(b->end_ns, a->end_ns) : a->depth - b->depth;
}

static int write_spans(struct trace *trace, struct range slab)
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
        if (lane && (span->event->kind == EVENT_MARK || fit(lane, span->event)))
            span->lane = lane;
    }
    qsort(trace->placed, count, sizeof *trace->placed, by_start);
    for (size_t i = 0; i < count; i++)
        write_span(trace, trace->placed[i]);
    return trace->stream->status;
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    struct trace *trace = context;

    trace->store = store;
    LIST_EACH (struct entity, entity, &store->ended, link)
        write_entity(trace, entity, slab);
    LIST_EACH (struct entity, entity, &store->living, link)
        write_entity(trace, entity, slab);
    trace->stream->buffer.failed |= trace->name.failed;
    return write_spans(trace, slab);
}

static int write_events(struct source source, const struct selection *selection,
                        struct trace_options *options, struct stream *stream, int64_t *unix_ns)
{
    struct trace trace = {.selection = selection, .options = options, .stream = stream};
    struct query query = selection->query;
    struct view view;

    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        trace.metric_counts[scope] = selection_metrics(selection, scope, trace.metrics[scope]);
    /* Lanes take their names from these. */
    query.scopes |= query.scopes ? ON_PROCESS | 1U << SCOPE_THREAD : 0;
    query.wants_events = true;
    view_init(&view, &query, take_slab, &trace);
    int status = view_fill(&view, source);
    *unix_ns = view.store.run.start_unix_ns;
    view_free(&view);
    for (size_t i = 0; i < trace.lanes.capacity; i++)
        if (trace.lanes.slots[i].value)
            free(((struct lane *)trace.lanes.slots[i].value)->outermost);
    intmap_free_all(&trace.lanes);
    intmap_free_all(&trace.counters);
    intmap_free(&trace.made_up_pids);
    buffer_free(&trace.name);
    free(trace.placed);
    return status;
}

int perfetto_write_events(struct source source, const struct selection *selection,
                          struct trace_options *options, struct stream *stream)
{
    return write_events(source, selection, options, stream, &(int64_t){0});
}

int perfetto_write(struct source source, const struct selection *selection, struct stream *stream)
{
    int64_t unix_ns;

    buffer_add_text(&stream->buffer, "{\"traceEvents\":[");
    int status = write_events(source, selection, &(struct trace_options){0}, stream, &unix_ns);
    buffer_add_text(&stream->buffer, "\n],\"displayTimeUnit\":\"ms\"");
    json_add_number(&stream->buffer, "baseTimeNanoseconds", unix_ns, 0);
    buffer_add_text(&stream->buffer, "}\n");
    return status;
}
