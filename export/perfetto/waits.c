/* Each thread's waits as slices. A sample stands for the time that it covers, and those that saw
 * the same wait make one slice. */
#include <stdlib.h>

#include "export/perfetto/trace.h"
#include "store/wait.h"

enum { SLICES_MAX = 200000 };

/* A thread's track, and the slice that is open on it. */
struct wait_track {
    int pid, tid;
    bool is_named;
    int64_t wait_id; /* UNKNOWN: none is open */
    int64_t start_ns, end_ns;
    enum wait_state state;
    char *on;
    char thread_name[ENTITY_NAME_MAX + 1];
};

static void write_slice(struct trace *trace, struct wait_track *track)
{
    const char *state = wait_kinds[track->state].name;
    int64_t start_ns = max64(0, trace_time(trace, track->start_ns));
    int tid = (int)(WAITS_TID_FIRST + (unsigned)track->tid % TIDS_MAX);

    if (!track->is_named) {
        buffer_reset(&trace->name);
        buffer_printf(&trace->name, "waits of %s %d", track->thread_name, track->tid);
        trace_write_name(trace, track->pid, tid, buffer_text(&trace->name));
    }
    track->is_named = true;
    buffer_reset(&trace->name);
    buffer_printf(&trace->name, "%s%s%s", state, track->on ? ": " : "", track->on ? track->on : "");
    struct buffer *out = trace_begin_event(trace, "X", buffer_text(&trace->name), track->pid);
    json_add_number(out, "tid", tid, 0);
    json_add_text(out, "cat", "wait");
    json_add_number(out, "ts", start_ns, US_DECIMALS);
    json_add_number(out, "dur", trace_time(trace, track->end_ns) - start_ns, US_DECIMALS);
    buffer_printf(out, ",\"args\":{\"state\":\"%s\"", state);
    if (track->on)
        json_add_text(out, "on", track->on);
    buffer_add_text(out, "}}");
}

static void write_cut(struct trace *trace, const struct wait_track *track)
{
    struct buffer *out = trace_begin_event(
        trace, "i", "too many waits: later ones are left out; use --step or --from", track->pid);

    json_add_text(out, "s", "g");
    json_add_number(out, "ts", trace_time(trace, track->end_ns), US_DECIMALS);
    buffer_add_char(out, '}');
}

static void close_slice(struct trace *trace, struct wait_track *track)
{
    if (track->wait_id != UNKNOWN && trace_time(trace, track->end_ns) > 0) {
        write_slice(trace, track);
        if (++trace->wait_slices == SLICES_MAX)
            write_cut(trace, track);
    }
    free(track->on);
    track->on = NULL;
    track->wait_id = UNKNOWN;
}

static void open_slice(struct trace *trace, struct wait_track *track, const struct entity *wait,
                       int64_t start_ns)
{
    if (!wait || wait_state_of(wait->facts) == WAIT_RUNNING || trace->wait_slices >= SLICES_MAX)
        return;
    const char *on = wait_on(wait->facts);
    track->wait_id = wait->is.id;
    track->start_ns = start_ns;
    track->state = wait_state_of(wait->facts);
    trace->stream->buffer.failed |= on && !(track->on = strdup(on));
}

static struct wait_track *track_for(struct trace *trace, const struct identity *is)
{
    struct wait_track *track = intmap_get(&trace->wait_tracks, is->uid);

    if (!track && (track = intmap_add_new(&trace->wait_tracks, is->uid, sizeof *track)))
        *track = (struct wait_track){is->parent, is->id, .wait_id = UNKNOWN};
    if (track)
        span_copy(span_from(is->name), track->thread_name, sizeof track->thread_name);
    return track;
}

static bool take_thread(struct trace *trace, const struct intmap *waits,
                        const struct entity *thread, struct range slab)
{
    struct range range = series_range(thread, slab);
    struct wait_track *track = intmap_get(&trace->wait_tracks, thread->is.uid);
    int64_t ids[SERIES_READ_MAX];

    range.first = max64(range.first, 1); /* the run's first sample covers no time */
    if (range.first <= range.last && selection_has_name(trace->selection, thread->is.name)) {
        if (!(track = track_for(trace, &thread->is)))
            return false;
        series_read(trace->store, thread, M_WAIT_ID, range, ids);
        for (int64_t sample = range.first; sample <= range.last; sample++) {
            int64_t id = ids[sample - range.first];
            if (id != track->wait_id) {
                close_slice(trace, track);
                open_slice(trace, track, intmap_get(waits, id),
                           store_time(trace->store, sample - 1));
            }
            track->end_ns = store_time(trace->store, sample);
        }
    }
    if (track && thread->last <= slab.last) {
        close_slice(trace, track);
        intmap_remove(&trace->wait_tracks, thread->is.uid);
        free(track);
    }
    return true;
}

void trace_write_waits(struct trace *trace, struct range slab)
{
    const struct store *store = trace->store;
    struct intmap waits = {0}; /* by id */
    bool is_whole = true;

    if (!store->run.is_inspected || !selection_has_waits(trace->selection, ON_THREAD))
        return;
    for (const struct entity *each = NULL; (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_WAIT)
            is_whole &= intmap_put(&waits, each->is.id, (void *)each);
    for (const struct entity *each = NULL; (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_THREAD)
            is_whole &= take_thread(trace, &waits, each, slab);
    trace->stream->buffer.failed |= !is_whole;
    intmap_free(&waits);
}

void trace_end_waits(struct trace *trace)
{
    for (size_t i = 0; i < trace->wait_tracks.capacity; i++)
        if (trace->wait_tracks.slots[i].value)
            close_slice(trace, trace->wait_tracks.slots[i].value);
    intmap_free_all(&trace->wait_tracks);
}
