#include "viewer/server/snapshot.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

enum run_state recording_state(const struct recording *recording)
{
    return run_state_of(&recording->run,
                        recording->parts.is_being_written ? RUN_GROWING : RUN_UNFINISHED);
}

static struct snapshot *snapshot_new(void)
{
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);

    if (!snapshot)
        return NULL;
    pthread_mutex_init(&snapshot->lock, NULL);
    run_init(&snapshot->recording.run);
    snapshot->taken_ns = clock_now_ns();
    return snapshot_hold(snapshot);
}

int snapshot_of_files(struct snapshot **out, const struct strings *paths, uint64_t version)
{
    struct snapshot *snapshot = *out = snapshot_new();

    if (!snapshot)
        return error_no_memory();
    int status = recording_open(&snapshot->recording, paths->items, paths->count);
    snapshot->version = version;
    snapshot->state = recording_state(&snapshot->recording);
    return status;
}

int snapshot_of_rings(struct snapshot **out, struct rings *rings, bool wants_totals)
{
    struct snapshot *snapshot = *out = snapshot_new();

    if (!snapshot)
        return error_no_memory();
    struct recording *extent = &snapshot->recording;
    bool has_stopped = rings->has_stopped;
    const struct store *store = rings_read(snapshot->rings = rings);
    int status = run_copy(&extent->run, &store->run) ? 0 : error_no_memory();
    snapshot->state = run_state_of(&store->run, has_stopped ? RUN_STOPPED : RUN_LIVE);
    snapshot->version = ((uint64_t)store->count * (RUN_UNREADABLE + 1) + snapshot->state) * 2;
    if (store->count) {
        extent->first_ns = store_time(store, max64(0, store->oldest - 1)) - store->run.start_ns;
        extent->last_ns = store_time(store, store_newest(store)) - store->run.start_ns;
    }
    if (status == 0 && wants_totals && store->count)
        snapshot->has_totals = (status = summary_make(&snapshot->totals, store)) == 0;
    rings_unlock(rings);
    return status;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    if (snapshot)
        snapshot->users++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->users > 0)
        return;
    recording_close(&snapshot->recording);
    summary_free(&snapshot->totals);
    timeline_free(&snapshot->timeline);
    buffer_free(&snapshot->losses);
    pthread_mutex_destroy(&snapshot->lock);
    free(snapshot);
}

struct query snapshot_query(const struct snapshot *snapshot, int64_t from_ns, int64_t to_ns)
{
    const struct recording *recording = &snapshot->recording;

    return (struct query){
        .start_ns = add_saturating(recording->run.start_ns, from_ns),
        .end_ns = add_saturating(recording->run.start_ns,
                                 snapshot->rings ? min64(to_ns, recording->last_ns) : to_ns)};
}

int snapshot_fill(struct snapshot *snapshot, struct view *view)
{
    struct reading reading = {.recording = &snapshot->recording};
    struct rings_reading live = {.rings = snapshot->rings};

    return view_fill(view, snapshot->rings ? rings_source(&live) : reading_source(&reading));
}

/* This reads on to the newest sample, since an event arrives when it ends. */
static int index_rings(struct snapshot *snapshot, int64_t from_ns)
{
    const struct recording *extent = &snapshot->recording;
    struct rings_reading reading = {.rings = snapshot->rings};
    struct selection window = {
        snapshot_query(snapshot, min64(from_ns, extent->last_ns - 1), INT64_MAX)};
    int status = timeline_build(&snapshot->timeline, rings_source(&reading), &window,
                                (struct timeline_plan){0});

    snapshot->timeline.first_ns = min64(extent->first_ns, snapshot->timeline.first_ns);
    if (extent->first_ns > 0)
        buffer_printf(&snapshot->losses,
                      "the samples before %s have left the rings; the totals cover the whole run",
                      text_duration(extent->first_ns).text);
    return status;
}

struct event_reader {
    const struct recording *recording;
    struct lanes lanes;
    int status;
    char error[ERROR_MAX];
};

static bool take_event(void *context, const struct event *event)
{
    struct event_reader *reader = context;
    return lanes_add(&reader->lanes, event, reader->recording->run.start_ns);
}

static void *read_events(void *context)
{
    struct event_reader *reader = context;

    reader->status =
        recording_read_events(reader->recording, (struct event_sink){take_event, reader});
    if (reader->status == 0 && !lanes_finish(&reader->lanes))
        reader->status = error_no_memory();
    span_copy(span_from(error_message()), reader->error, sizeof reader->error);
    return NULL;
}

/* Events and samples have frames of their own, so two threads read them side by side. */
static int index_recording(struct snapshot *snapshot)
{
    static const struct selection whole_run = {{.start_ns = INT64_MIN, .end_ns = INT64_MAX}};
    struct event_reader events = {&snapshot->recording};
    struct reading reading = {.recording = &snapshot->recording};
    pthread_t thread;
    bool has_thread = thread_start(&thread, "mss-events", read_events, &events) == 0;
    int status = timeline_build(&snapshot->timeline, reading_source(&reading), &whole_run,
                                (struct timeline_plan){.skips_events = true});

    if (has_thread)
        pthread_join(thread, NULL);
    else
        read_events(&events);
    timeline_take_lanes(&snapshot->timeline, &events.lanes);
    if (status == 0 && events.status)
        return error_set(events.status, "%s", events.error);
    if (status == 0)
        reading_describe_losses(&reading, &snapshot->losses);
    return status;
}

int snapshot_index(struct snapshot *snapshot, int64_t from_ns)
{
    int status = 0;

    pthread_mutex_lock(&snapshot->lock);
    if (!snapshot->is_indexed) {
        int64_t began_ns = clock_now_ns();
        snapshot->index_ns = INT64_MAX;
        status = snapshot->rings ? index_rings(snapshot, from_ns) : index_recording(snapshot);
        if (!(snapshot->is_indexed = status == 0))
            timeline_free(&snapshot->timeline);
        snapshot->index_ns = clock_now_ns() - began_ns;
    }
    pthread_mutex_unlock(&snapshot->lock);
    return status;
}
