#include "export/perfetto/trace.h"

struct buffer *trace_begin_event(struct trace *trace, const char *phase, const char *name, int pid)
{
    struct buffer *out = &trace->stream->buffer;

    stream_flush_if_full(trace->stream);
    buffer_add_text(out, trace->options->written++ ? ",\n{\"ph\":" : "\n{\"ph\":");
    json_add_string(out, phase);
    json_add_text(out, "name", name);
    json_add_number(out, "pid", pid, 0);
    return out;
}

void trace_write_name(struct trace *trace, int pid, int tid, const char *name)
{
    struct buffer *out =
        trace_begin_event(trace, "M", tid < 0 ? "process_name" : "thread_name", pid);

    json_add_known(out, "tid", tid);
    buffer_add_text(out, ",\"args\":{\"name\":");
    json_add_string(out, name);
    buffer_add_text(out, "}}");
}

int64_t trace_time(const struct trace *trace, int64_t time_ns)
{
    int64_t ns = add_saturating(time_ns - trace->store->run.start_ns, trace->options->start_ns);

    /* Perfetto reads doubles, whose rounding of a wall clock's fractions would unnest spans. */
    return trace->options->start_ns > INT64_C(1) << 53 ? ns - ns % NS_PER_US : ns;
}

int trace_made_up_pid(struct trace *trace, int pid, const char *name, int number)
{
    if (intmap_get(&trace->made_up_pids, pid))
        return pid;
    trace->stream->buffer.failed |= !intmap_put(&trace->made_up_pids, pid, trace);
    buffer_reset(&trace->name);
    if (number < 0)
        buffer_printf(&trace->name, "mssample %s", name);
    else
        buffer_printf(&trace->name, "%s %d", name, number);
    trace_write_name(trace, pid, -1, buffer_text(&trace->name));
    return pid;
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    struct trace *trace = context;

    trace->store = store;
    trace_write_counters(trace, slab);
    trace_write_waits(trace, slab);
    int status = trace_write_spans(trace, slab);
    trace->stream->buffer.failed |= trace->name.failed;
    return status;
}

int perfetto_write_events(struct view_source source, const struct selection *selection,
                          struct trace_options *options, struct stream *stream)
{
    struct view view;
    struct trace trace = {.selection = selection, .options = options, .stream = stream};
    struct query query = selection->query;

    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        trace.metric_counts[scope] = selection_metrics(selection, scope, trace.metrics[scope]);
    /* Lanes and slices take their names from these. */
    query.scopes |= query.scopes ? ON_PROCESS | ON_THREAD | ON_WAIT : 0;
    query.wants_events = true;
    view_init(&view, &query, take_slab, &trace);
    int status = view_fill(&view, source);
    if (status == 0 && trace.store)
        trace_end_counters(&trace);
    trace_end_waits(&trace);
    options->start_unix_ns = view.store.run.start_unix_ns;
    view_free(&view);
    trace_free_spans(&trace);
    intmap_free_all(&trace.tracks);
    intmap_free(&trace.made_up_pids);
    buffer_free(&trace.name);
    return status;
}

int perfetto_write(struct view_source source, const struct selection *selection,
                   struct stream *stream)
{
    struct trace_options options = {0};

    buffer_add_text(&stream->buffer, "{\"traceEvents\":[");
    int status = perfetto_write_events(source, selection, &options, stream);
    buffer_add_text(&stream->buffer, "\n]");
    json_add_number(&stream->buffer, "baseTimeNanoseconds", options.start_unix_ns, 0);
    buffer_add_text(&stream->buffer, "}\n");
    return status;
}
