#include "recording/reader.h"

#include <stdlib.h>

#include "recording/call_tree.h"
#include "recording/decode.h"
#include "recording/events.h"
#include "recording/kinds.h"

#define WAITING_EVENT_BYTES_MAX (32 * MIB)

/* One pass over frames, in order. */
struct pass {
    struct reading *reading; /* NULL if damage is not to be counted */
    const struct recording *recording;
    struct scan scan;
    int64_t until_ns;               /* of the last frame seen; INT64_MIN before any */
    struct query query;             /* says what it wants besides samples */
    const struct record_kind *kind; /* of the last frame seen */
    struct payload payload;
    struct replay replay;
};

static struct pass *pass_new(const struct recording *recording, struct reading *reading)
{
    struct pass *pass = calloc(1, sizeof *pass);

    if (!pass)
        return NULL;
    pass->reading = reading;
    pass->recording = recording;
    pass->scan = scan_from(&recording->parts, 0);
    pass->until_ns = INT64_MIN;
    store_init(&pass->replay.store, INT64_MAX, INT64_MAX);
    pass->replay.store.refuses_private = recording->is_redacted;
    return pass;
}

static void pass_free(struct pass *pass)
{
    if (!pass)
        return;
    scan_free(&pass->scan);
    payload_free(&pass->payload);
    store_free(&pass->replay.store);
    labels_free(&pass->replay.labels);
    free(pass);
}

static void note_damage(struct pass *pass, bool is_at_end)
{
    struct reading *reading = pass->reading;
    const struct frame *frame = &pass->scan.frame;
    bool has_skipped = pass->scan.skipped_runs > 0;

    /* A writer may be in the middle of the last frame. */
    if (reading && !(is_at_end && pass->recording->parts.is_being_written)) {
        reading->damaged_chunks += pass->scan.skipped_runs;
        reading->skipped_bytes += pass->scan.skipped_bytes;
    }
    pass->scan.skipped_runs = pass->scan.skipped_bytes = 0;
    if (pass->until_ns == INT64_MIN && has_skipped)
        pass->until_ns = UNKNOWN;
    if (!reading || is_at_end || pass->until_ns == INT64_MIN || frame->after_ns <= pass->until_ns)
        return;
    if (reading->gap_count < GAPS_LISTED)
        reading->gaps[reading->gap_count] = (struct gap){max64(0, pass->until_ns), frame->after_ns};
    reading->gap_count++;
}

static const struct record_kind *wanted_kind(const struct pass *pass)
{
    for (const struct record_kind *kind = record_kinds; kind->number; kind++)
        if (kind->number == pass->scan.frame.kind)
            return !kind->is_wanted || kind->is_wanted(&pass->query) ? kind : NULL;
    return NULL;
}

/* 1 with the next frame of a kind that is known and wanted. */
static int next_frame(struct pass *pass)
{
    const struct frame *frame = &pass->scan.frame;
    int status;

    do
        status = scan_next(&pass->scan, INT64_MAX);
    while (status > 0 && !(pass->kind = wanted_kind(pass)));
    if (status >= 0)
        note_damage(pass, status == 0);
    if (status > 0)
        pass->until_ns = max64(pass->until_ns, frame->until_ns);
    return status;
}

static int load_next_state(struct scan *scan, int64_t limit, struct payload *payload)
{
    int status;

    while ((status = scan_next(scan, limit)) > 0)
        if (scan->frame.kind == FRAME_STATE)
            return (status = payload_load(payload, scan)) ? status : 1;
    return status;
}

/* The opening state was damaged, but every later one describes the run too. */
static int describe_from_later_state(struct pass *pass)
{
    struct scan scan = scan_from(&pass->recording->parts, pass->scan.at);
    int status = load_next_state(&scan, INT64_MAX, &pass->payload);

    if (status >= 0)
        status = decode_description(&pass->replay, status ? &pass->payload.root : NULL);
    scan_free(&scan);
    return status;
}

static int apply_frame(struct pass *pass)
{
    const struct frame *frame = &pass->scan.frame;
    const msgpack_object *root = &pass->payload.root;
    struct replay *replay = &pass->replay;
    bool is_state = frame->kind == FRAME_STATE;
    int status = is_state || replay->is_described ? 0 : describe_from_later_state(pass);

    if (status || (status = payload_load(&pass->payload, &pass->scan)) ||
        (is_state && (status = decode_description(replay, root))))
        return status;
    if (pass->query.wants_counters &&
        !counters_decode(&replay->store.counters, &replay->labels, root))
        return error_no_memory();
    if (is_state && replay->store.count == 0)
        return decode_state(replay, root, frame);
    int64_t first = object_int(object_get(root, pass->kind->position_key));
    if (first > replay->next_sample)
        status = mend_gap(replay, &pass->recording->parts, pass->scan.frame_at, first - 1,
                          max64(0, frame->after_ns));
    if (status || first != replay->next_sample)
        return status;
    if (is_state)
        return call_tree_decode_state(&replay->store, root) ? 0 : error_no_memory();
    return pass->kind->decode(replay, root);
}

/* A kernel that ran in the window, or was launched there, may arrive after it. */
static int hand_over_later_events(const struct store *store, struct view *view, int64_t last)
{
    struct store *window = &view->store;
    int64_t first = store_window(store, INT64_MIN, view->query.end_ns).last + 1;

    for (struct event_range range = event_log_find(&store->events, first, last);
         window->count && range.first < range.end; range.first++)
        if (!tally_add_later(&window->tally, event_log_at(&store->events, range.first),
                             store_time(window, store_newest(window))))
            return error_no_memory();
    return 0;
}

/* Hands the view the samples up to `until_ns`, which no later frame will revise. */
static int hand_over(struct store *store, struct view *view, int64_t until_ns, bool is_last)
{
    struct range settled = store_window(store, INT64_MIN, until_ns);
    int status = 0;

    if (!is_last && settled.last - settled.first + 1 < SERIES_READ_MAX &&
        store_bytes(store) < 4 * MIB)
        return 0;
    struct range range = {0, -1};
    if (view)
        range = store_window(store, view->query.start_ns, min64(until_ns, view->query.end_ns));
    while (!status && range.first <= range.last) {
        struct range slab = view_slab(view, store, range);
        status = view_take(view, store, slab);
        status = status ? status : view_deliver(view);
        range.first = slab.last + 1;
    }
    if (!status && view)
        status = hand_over_later_events(store, view, settled.last);
    store_drop_before(store, settled.last + 1);
    store_trim(store);
    return status;
}

/* Replays from the last state at or before `from_ns`, into `view` if there is one. */
static int replay_frames(struct pass *pass, int64_t from_ns, struct view *view)
{
    struct store *store = &pass->replay.store;
    int status = scan_seek_state(&pass->scan, from_ns);

    pass->query = view ? view->query : (struct query){.wants_events = true, .wants_counters = true};
    while (!status && (status = next_frame(pass)) > 0 && !(status = apply_frame(pass))) {
        if (store->count == 0)
            continue;
        int64_t settled_ns = store_time(store, store_newest(store)) - LATE_NS_MAX;
        if (view && settled_ns >= view->query.end_ns)
            break;
        /* Too many events can't wait for revisions. */
        if (store->events.bytes > WAITING_EVENT_BYTES_MAX && pass->scan.frame.kind == FRAME_EVENTS)
            settled_ns = store_time(store, store_newest(store)) - 1;
        status = hand_over(store, view, settled_ns, false);
    }
    return status || !view ? status : hand_over(store, view, INT64_MAX, true);
}

static bool describe(struct run *run, const struct reading *reading)
{
    bool whole = run_copy(run, &reading->recording->run);

    run->damaged_chunks = reading->damaged_chunks;
    run->lacks_samples = reading->gap_count > 0 || reading->lacks_start;
    return whole;
}

static int scan_window(void *self, struct view *view)
{
    struct reading *reading = self;
    int64_t start_ns = reading->recording->run.start_ns;
    struct pass *pass = pass_new(reading->recording, reading);

    if (!pass)
        return error_no_memory();
    int status = replay_frames(
        pass, view->query.start_ns <= start_ns ? INT64_MIN : view->query.start_ns - start_ns, view);
    reading->lost_events =
        add_known(store_total_of(&pass->replay.store, SCOPE_SAMPLER, M_DROPPED_EVENTS),
                  store_total_of(&pass->replay.store, SCOPE_SAMPLER, M_UNWRITTEN_EVENTS));
    if (!status &&
        !tally_end_window(&view->store.tally, &pass->replay.store.tally,
                          view->store.count ? store_time(&view->store, store_newest(&view->store))
                                            : 0))
        status = error_no_memory();
    view->store.counters = pass->replay.store.counters;
    pass->replay.store.counters = (struct counters){0};
    pass_free(pass);
    reading->samples = view->samples;
    reading->lacks_start = !reading->gap_count && reading->recording->first_ns > 0 &&
                           view->query.start_ns < start_ns + reading->recording->first_ns;
    return status || describe(&view->store.run, reading) ? status : error_no_memory();
}

struct view_source reading_source(struct reading *reading)
{
    return (struct view_source){scan_window, reading};
}

int recording_read_events(const struct recording *recording, struct event_sink sink)
{
    struct pass *pass = pass_new(recording, NULL);

    if (!pass)
        return error_no_memory();
    struct replay *replay = &pass->replay;
    const struct frame *frame = &pass->scan.frame;
    replay->store.run.start_ns = recording->run.start_ns;
    pass->query.wants_events = true;
    pass->scan.only_kind = FRAME_EVENTS;
    int status = decode_add_bare_sample(replay, 0, 0);
    while (!status && (status = next_frame(pass)) > 0) {
        status = 0;
        if (frame->kind == FRAME_EVENTS && frame->until_ns == pass->until_ns && /* no repeat */
            !(status = payload_load(&pass->payload, &pass->scan)) &&
            !events_decode(&replay->store, &replay->labels, &pass->payload.root, &sink))
            status = error_no_memory();
    }
    pass_free(pass);
    return status;
}

/* The last state has the totals so far. The frames before it need only their checksums checked. */
static int summarize_run(struct reading *reading, struct summary *summary)
{
    struct pass *check = pass_new(reading->recording, reading);
    struct pass *pass = pass_new(reading->recording, NULL);
    int status = check && pass ? 1 : error_no_memory();

    while (check && status > 0)
        status = next_frame(check);
    if (pass && status == 0 && (status = replay_frames(pass, INT64_MAX, NULL)) == 0)
        status = describe(&pass->replay.store.run, reading)
                     ? summary_make(summary, &pass->replay.store)
                     : error_no_memory();
    pass_free(check);
    pass_free(pass);
    return status;
}

int reading_check_samples(const struct reading *reading)
{
    const struct recording *recording = reading->recording;

    if (reading->samples)
        return 0;
    return error_set(-ENODATA, "no sample lies in that window: %s covers %s s to %s s",
                     recording->parts.items[recording->parts.count - 1].path,
                     text_decimal((double)recording->first_ns / 1e9, 2).text,
                     text_decimal((double)max64(0, recording->last_ns) / 1e9, 2).text);
}

int reading_summarize(struct reading *reading, const struct query *query, struct summary *summary)
{
    struct view view;

    if (!query)
        return summarize_run(reading, summary);
    view_init(&view, query, NULL, NULL);
    view.query.wants_events = view.query.wants_stacks = true;
    int status = view_fill(&view, reading_source(reading));
    if (status == 0 && (status = reading_check_samples(reading)) == 0)
        status = summary_make(summary, &view.store);
    view_free(&view);
    return status;
}

static int check_one_run(struct recording *recording, struct pass *pass)
{
    const struct parts *parts = &recording->parts;
    struct run *other = &pass->replay.store.run;
    const struct part *first = NULL;

    for (const struct part *part = parts->items; part < parts->items + parts->count; part++) {
        pass->scan.at = part->base;
        int status = load_next_state(&pass->scan, part->base + part->size, &pass->payload);
        if (status == 0)
            continue;
        if (status < 0 ||
            (status = decode_run(&pass->payload.root, first ? other : &recording->run)))
            return status;
        if (first && (other->start_unix_ns != recording->run.start_unix_ns ||
                      other->start_ns != recording->run.start_ns))
            return error_set(-EINVAL, "%s and %s are not parts of one run", first->path,
                             part->path);
        first = first ? first : part;
    }
    if (first)
        return 0;
    return error_set(-ENODATA, "%s %s", parts->items[0].path,
                     parts->is_being_written ? "has nothing in it yet"
                     : parts->items[0].size
                         ? "is cut short or damaged: no description of its run is left"
                         : "is empty");
}

int recording_open(struct recording *recording, char *const *paths, size_t count)
{
    *recording = (struct recording){0};
    run_init(&recording->run);
    int status = parts_open(&recording->parts, paths, count);
    if (status)
        return status;
    struct pass *pass = pass_new(recording, NULL);
    if (!pass)
        return error_no_memory();

    if ((status = check_one_run(recording, pass)) == 0 &&
        (status = scan_seek_state(&pass->scan, INT64_MAX)) == 0 &&
        (status = load_next_state(&pass->scan, INT64_MAX, &pass->payload)) > 0) {
        recording->last_ns = pass->scan.frame.until_ns;
        status = decode_run(&pass->payload.root, &recording->run);
        while (status >= 0 && (status = next_frame(pass)) > 0)
            recording->last_ns = max64(recording->last_ns, pass->until_ns);
    }
    recording->first_ns = max64(0, recording->parts.items[0].after_ns);
    pass_free(pass);
    return status;
}

int recording_redact(struct recording *recording)
{
    struct run *run = &recording->run;

    recording->is_redacted = true;
    if (!run_redact(run))
        return error_no_memory();
    /* An import's command is the name of its file, in which profilers put the host's. */
    if (run->mode != RUN_IMPORTED || run->command_count == 0)
        return 0;
    free(run->command[--run->command_count]);
    return run_add_argument(run, span_from("imported trace")) ? 0 : error_no_memory();
}

void recording_close(struct recording *recording)
{
    parts_close(&recording->parts);
    run_free(&recording->run);
}
