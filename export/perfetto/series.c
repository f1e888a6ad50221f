/* Series as counter tracks. */
#include <stdlib.h>

#include "export/perfetto/trace.h"
#include "store/command.h"
#include "store/wait.h"

/* An entity's counter tracks. A point is written only where a value changes. */
struct tracks {
    char prefix[ENTITY_NAME_MAX + 32]; /* fixed at first, since a new name would be a new track */
    int64_t shown[METRIC_COUNT]; /* a rate starts as 0, so one that is never more has no track */
    int64_t name_key, command_key;
};

static int pid_of(struct trace *trace, const struct identity *is)
{
    if (is->scope == SCOPE_PROCESS || is->scope == SCOPE_THREAD)
        return is->scope == SCOPE_THREAD ? is->parent : is->id;
    return trace_made_up_pid(trace, SCOPE_PID_FIRST + (int)is->scope, scope_names[is->scope], -1);
}

static void describe(struct buffer *name, const struct entity *entity)
{
    const char *on = wait_on(entity->facts);

    if (entity->is.scope != SCOPE_PEER)
        buffer_printf(name, "%s %s ", entity->is.name,
                      wait_kinds[wait_state_of(entity->facts)].name);
    if (on)
        buffer_printf(name, "%s ", on);
}

static struct tracks *tracks_for(struct trace *trace, const struct entity *entity)
{
    const struct identity *is = &entity->is;
    struct tracks *tracks = intmap_get(&trace->tracks, is->uid);

    if (tracks || !(tracks = intmap_add_new(&trace->tracks, is->uid, sizeof *tracks)))
        return tracks;
    buffer_reset(&trace->name);
    if (is->scope == SCOPE_THREAD)
        buffer_printf(&trace->name, "%s %d ", is->name, is->id);
    else if (is->scope == SCOPE_OPERATOR)
        buffer_printf(&trace->name, "%s ", is->name);
    else if (!(1U << is->scope & (ON_SYSTEM | ON_TREE | ON_PROCESS | ON_SAMPLER)))
        buffer_printf(&trace->name, "%s %d ", scope_names[is->scope], is->id);
    if (1U << is->scope & DESCRIBED_SCOPES)
        describe(&trace->name, entity);
    text_clean(buffer_span(&trace->name), tracks->prefix, sizeof tracks->prefix);
    for (enum metric_id id = 0; id < METRIC_COUNT; id++)
        tracks->shown[id] = id && metric_is_counter(id) ? 0 : UNKNOWN;
    return tracks;
}

static void write_point(struct trace *trace, int pid, struct tracks *tracks, enum metric_id id,
                        int64_t time_ns, int64_t value)
{
    const struct unit_info *unit = &units[metrics[id].unit];

    tracks->shown[id] = value;
    buffer_reset(&trace->name);
    buffer_add_text(&trace->name, tracks->prefix);
    buffer_add_text(&trace->name, metrics[id].name);
    struct buffer *out = trace_begin_event(trace, "C", buffer_text(&trace->name), pid);
    json_add_number(out, "ts", max64(0, trace_time(trace, time_ns)), US_DECIMALS);
    buffer_printf(out, ",\"args\":{\"%s\":%s}}", unit->shown,
                  text_fixed(value, unit->decimals).text);
}

/* A track holds its value until its next point, so a rate goes at the start of its sample. */
static void write_series(struct trace *trace, const struct entity *entity, struct tracks *tracks,
                         enum metric_id id, struct range range)
{
    const struct store *store = trace->store;
    int64_t back = metric_is_counter(id);
    int pid = pid_of(trace, &entity->is);
    int64_t values[SERIES_READ_MAX];

    series_read(store, entity, id, range, values);
    for (int64_t sample = range.first; sample <= range.last; sample++) {
        int64_t value = values[sample - range.first];
        if (trace_time(trace, store_time(store, sample)) < 0)
            trace->options->was_cut = true;
        else if (value >= 0 && value != tracks->shown[id])
            write_point(trace, pid, tracks, id, store_time(store, max64(0, sample - back)), value);
    }
}

/* What has ended uses nothing. */
static void end_series(struct trace *trace, const struct entity *entity, struct tracks *tracks)
{
    int64_t end_ns = store_time(trace->store, max64(entity->last, trace->store->oldest - 1));

    for (enum metric_id id = 1; id < METRIC_COUNT; id++)
        if (tracks->shown[id] > 0)
            write_point(trace, pid_of(trace, &entity->is), tracks, id,
                        add_saturating(end_ns, metric_is_counter(id) ? 0 : NS_PER_US), 0);
    intmap_remove(&trace->tracks, entity->is.uid);
    free(tracks);
}

static void write_command(struct trace *trace, const struct entity *process, struct tracks *tracks)
{
    const char *command = facts_text(process->facts, A_COMMAND);

    if (!command || intmap_text_key(command) == tracks->command_key)
        return;
    tracks->command_key = intmap_text_key(command);
    buffer_reset(&trace->name);
    command_add_joined(&trace->name, span_from(command));
    struct buffer *out = trace_begin_event(trace, "M", "process_labels", process->is.id);
    buffer_add_text(out, ",\"args\":{\"labels\":");
    json_add_string(out, buffer_text(&trace->name));
    buffer_add_text(out, "}}");
}

static void write_entity(struct trace *trace, const struct entity *entity, struct range slab)
{
    const struct identity *is = &entity->is;
    struct range range = series_range(entity, slab);
    struct tracks *tracks = intmap_get(&trace->tracks, is->uid);

    if (range.first <= range.last && !(tracks = tracks_for(trace, entity)))
        trace->stream->buffer.failed = true;
    if (!tracks)
        return;
    int64_t name_key = intmap_text_key(is->name);
    if (name_key != tracks->name_key && (is->scope == SCOPE_PROCESS || is->scope == SCOPE_THREAD))
        trace_write_name(trace, pid_of(trace, is), is->scope == SCOPE_THREAD ? is->id : -1,
                         is->name);
    tracks->name_key = name_key;
    write_command(trace, entity, tracks);
    if (range.first <= range.last && selection_has_name(trace->selection, is->name))
        for (size_t i = 0; i < trace->metric_counts[is->scope]; i++)
            write_series(trace, entity, tracks, trace->metrics[is->scope][i], range);
    if (entity->last <= slab.last)
        end_series(trace, entity, tracks);
}

void trace_write_counters(struct trace *trace, struct range slab)
{
    LIST_EACH (struct entity, entity, &trace->store->ended, link)
        write_entity(trace, entity, slab);
    LIST_EACH (struct entity, entity, &trace->store->living, link)
        write_entity(trace, entity, slab);
}

void trace_end_counters(struct trace *trace)
{
    const struct store *store = trace->store;

    LIST_EACH (struct entity, entity, &store->living, link) {
        struct tracks *tracks = intmap_get(&trace->tracks, entity->is.uid);
        for (enum metric_id id = 1; tracks && id < METRIC_COUNT; id++)
            if (metric_is_counter(id) && tracks->shown[id] > 0)
                write_point(trace, pid_of(trace, &entity->is), tracks, id,
                            store_time(store, store_newest(store)), tracks->shown[id]);
    }
}
