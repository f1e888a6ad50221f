/* Answers questions about one run. Each answer is made in memory before any of it is sent, so no
 * client can keep a lock held. */
#include "base/clock.h"
#include "export/summary/summary.h"
#include "viewer/server/runs.h"

enum {
    INDEXES_MAX = 4,
    REST_FACTOR = 10, /* a growing recording is indexed anew for at most a tenth of the time */
};

static const struct selection whole_run = {.query = {.start_ns = INT64_MIN, .end_ns = INT64_MAX}};

static void drop_index(struct shown_run *shown)
{
    timeline_free(&shown->timeline);
    buffer_reset(&shown->losses);
    shown->is_indexed = false;
}

static void make_room(struct runs *runs)
{
    struct shown_run *oldest = NULL;
    size_t count = 0;

    for (struct shown_run *shown = runs->items; shown < runs->items + runs->count; shown++) {
        count += shown->is_indexed;
        if (shown->is_indexed && (!oldest || shown->used_ns < oldest->used_ns))
            oldest = shown;
    }
    if (oldest && count >= INDEXES_MAX)
        drop_index(oldest);
}

static int index_recording(struct runs *runs, struct shown_run *shown)
{
    struct recording recording;
    struct reading reading = {.recording = &recording};

    shown->used_ns = clock_now_ns();
    if (shown->is_indexed && (!shown->is_growing || shown->used_ns < shown->stale_ns))
        return 0;
    drop_index(shown);
    make_room(runs);
    int status = recording_open(&recording, shown->paths.items, shown->paths.count);
    if (status == 0)
        status = timeline_build(&shown->timeline, reading_source(&reading), &whole_run, NULL, NULL);
    if (status == 0)
        reading_describe_losses(&reading, &shown->losses);
    else
        drop_index(shown);
    shown->is_indexed = status == 0;
    shown->is_growing = recording.parts.is_being_written && !recording.run.ended;
    shown->stale_ns = shown->used_ns + REST_FACTOR * (clock_now_ns() - shown->used_ns);
    recording_close(&recording);
    return status;
}

/* The rings are bounded and their recent samples get revised, so no index of them is kept. This
 * reads on to the newest sample, since an event arrives when it ends. */
static int index_rings(struct rings *rings, struct shown_run *shown, int64_t from_ns,
                       int64_t tail_ns)
{
    struct rings_reading reading = {.rings = rings};
    const struct store *store = rings_read(rings);
    int64_t origin_ns = store->run.start_ns, first_ns = 0;

    if (store->count) {
        first_ns = store_time(store, max64(0, store->oldest - 1)) - origin_ns;
        if (tail_ns)
            from_ns = max64(0, store_time(store, store_newest(store)) - origin_ns - tail_ns);
        from_ns = min64(from_ns, store_time(store, store_newest(store)) - origin_ns - 1);
    }
    shown->is_growing = !store->run.ended;
    rings_unlock(rings);

    struct selection window = {.query = {.start_ns = origin_ns + from_ns, .end_ns = INT64_MAX}};
    int status = timeline_build(&shown->timeline, rings_source(&reading), &window, NULL, NULL);
    shown->timeline.first_ns = min64(first_ns, shown->timeline.first_ns);
    if (first_ns > 0)
        buffer_printf(&shown->losses,
                      "the samples before %s have left the rings; the totals cover the whole run",
                      text_duration(first_ns).text);
    return status;
}

int runs_write_timeline(struct runs *runs, size_t place, struct zoom zoom, int64_t tail_ns,
                        struct stream *out)
{
    struct encoder json = {.as = &json_encoding, .stream = out};
    struct shown_run *shown = &runs->items[place];
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    pthread_mutex_lock(&runs->indexes);
    int status = runs->rings ? index_rings(runs->rings, shown, zoom.from_ns, tail_ns)
                             : index_recording(runs, shown);
    if (status == 0) {
        if (tail_ns)
            zoom.from_ns = shown->timeline.last_ns - tail_ns;
        encode_begin(&json, NULL, true, 0);
        encode_flag(&json, "live", shown->is_growing);
        encode_text(&json, "losses", shown->losses.len ? buffer_text(&shown->losses) : NULL);
        status = timeline_write(&shown->timeline, zoom, &json);
        encode_number(&json, "cost_s", clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, 9);
        json.as->end(&json, true);
    }
    if (runs->rings)
        drop_index(shown);
    pthread_mutex_unlock(&runs->indexes);
    return status;
}

static struct query window_query(int64_t origin_ns, int64_t from_ns, int64_t to_ns)
{
    return (struct query){.start_ns = add_saturating(origin_ns, from_ns),
                          .end_ns = add_saturating(origin_ns, to_ns),
                          .wants_events = true,
                          .wants_stacks = true};
}

static int summarize_rings(struct rings *rings, int64_t from_ns, int64_t to_ns,
                           struct summary *summary)
{
    const struct store *store = rings_read(rings);
    struct query query = window_query(store->run.start_ns, from_ns, to_ns);
    bool is_empty = store->count == 0;
    struct view view;

    rings_unlock(rings);
    if (is_empty)
        return -ENODATA;
    if (from_ns == 0 && to_ns == INT64_MAX)
        return rings_summarize(rings, summary);
    view_init(&view, &query, NULL, NULL);
    int status = view_fill(&view, rings_source(&(struct rings_reading){.rings = rings}));
    if (status == 0)
        status = view.samples ? summary_make(summary, &view.store) : -ENODATA;
    view_free(&view);
    return status;
}

static int summarize_recording(const struct shown_run *shown, int64_t from_ns, int64_t to_ns,
                               struct summary *summary)
{
    struct recording recording;
    int status = recording_open(&recording, shown->paths.items, shown->paths.count);
    struct query query = window_query(recording.run.start_ns, from_ns, to_ns);

    if (status == 0)
        status = reading_summarize(&(struct reading){.recording = &recording},
                                   from_ns == 0 && to_ns == INT64_MAX ? NULL : &query, summary);
    recording_close(&recording);
    return status;
}

int runs_write_summary(struct runs *runs, size_t place, int64_t from_ns, int64_t to_ns,
                       struct stream *out)
{
    struct summary summary = {0};

    pthread_mutex_lock(&runs->scans);
    int status = runs->rings ? summarize_rings(runs->rings, from_ns, to_ns, &summary)
                             : summarize_recording(&runs->items[place], from_ns, to_ns, &summary);
    pthread_mutex_unlock(&runs->scans);
    if (status == -ENODATA)
        buffer_add_text(&out->buffer, "null\n");
    if (status)
        return status == -ENODATA ? 0 : status;
    summary_write_json(&summary, out);
    summary_free(&summary);
    return 0;
}

/* The last sample holds every counter's total. */
static int scrape(const struct runs *runs, const struct strings *paths, struct stream *out)
{
    const struct format *format = format_find("prometheus");
    struct selection last = whole_run;
    struct recording recording;

    if (runs->rings) {
        struct rings_reading reading = {runs->rings, store_newest(rings_read(runs->rings))};
        rings_unlock(runs->rings);
        return format->write(rings_source(&reading), &whole_run, out);
    }
    int status = recording_open(&recording, paths->items, paths->count);
    last.query.start_ns = add_saturating(recording.run.start_ns, recording.last_ns - 1);
    if (status == 0)
        status =
            format->write(reading_source(&(struct reading){.recording = &recording}), &last, out);
    recording_close(&recording);
    return status;
}

int runs_write_metrics(struct runs *runs, size_t place, struct stream *out)
{
    pthread_mutex_lock(&runs->scans);
    int status = scrape(runs, &runs->items[place].paths, out);
    pthread_mutex_unlock(&runs->scans);
    return status;
}
