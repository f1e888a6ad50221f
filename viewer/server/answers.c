#include "viewer/server/answers.h"

#include "base/clock.h"
#include "export/summary/summary.h"
#include "export/timeline/flame.h"

enum { STACKS_MAX = 12000 };

static bool is_of_whole_run(const struct question *question)
{
    return question->zoom.from_ns == 0 && question->zoom.to_ns == INT64_MAX && !question->tail_ns;
}

/* Each request for a live run has a snapshot of its own, so they take turns here. */
static int index_in_turn(struct runs *runs, struct snapshot *snapshot, int64_t from_ns)
{
    if (!snapshot->rings)
        return snapshot_index(snapshot, from_ns);
    pthread_mutex_lock(&runs->scans);
    int status = snapshot_index(snapshot, from_ns);
    pthread_mutex_unlock(&runs->scans);
    return status;
}

static int take_snapshot(struct runs *runs, struct question *question, bool may_summarize,
                         struct snapshot **out)
{
    int status =
        runs_take_snapshot(runs, question->place, may_summarize && is_of_whole_run(question), out);

    if (status == 0 && question->tail_ns)
        question->zoom.from_ns = max64(0, (*out)->recording.last_ns - question->tail_ns);
    return status;
}

/* Into an open map. */
static int write_timeline(struct snapshot *snapshot, const struct zoom *zoom, struct encoder *json)
{
    pthread_mutex_lock(&snapshot->lock);
    encode_flag(json, "live", snapshot->state == RUN_LIVE || snapshot->state == RUN_GROWING);
    encode_text(json, "losses", snapshot->losses.len ? buffer_text(&snapshot->losses) : NULL);
    int status = timeline_write(&snapshot->timeline, *zoom, json);
    pthread_mutex_unlock(&snapshot->lock);
    return status;
}

static void end_with_cost(struct encoder *json, int64_t began_ns)
{
    encode_number(json, "cost_s", clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns, 9);
    json->as->end(json, true);
}

int answer_timeline(struct runs *runs, struct question *question, struct stream *out)
{
    struct encoder json = {.as = &json_encoding, .stream = out};
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct snapshot *snapshot;
    int status = take_snapshot(runs, question, false, &snapshot);

    status = status ? status : index_in_turn(runs, snapshot, question->zoom.from_ns);
    encode_begin(&json, NULL, true, 0);
    status = status ? status : write_timeline(snapshot, &question->zoom, &json);
    end_with_cost(&json, began_ns);
    snapshot_release(snapshot);
    return status;
}

struct answer {
    struct summary own;
    const struct summary *summary; /* NULL if the window holds no sample */
    struct stacks hang;            /* of a window; the index has the whole run's */
};

static int summarize_window(struct snapshot *snapshot, const struct zoom *zoom, bool is_indexed,
                            struct answer *answer)
{
    struct query query = snapshot_query(snapshot, zoom->from_ns, zoom->to_ns);
    struct view view;
    struct store *store = &view.store;

    query.wants_events = query.wants_stacks = true;
    view_init(&view, &query, hang_take, &answer->hang);
    int status = snapshot_fill(snapshot, &view);
    if (status == 0 && view.samples) {
        status = !is_indexed || timeline_add_open_spans(
                                    &snapshot->timeline, store->origin_ns - store->run.start_ns,
                                    store_time(store, store_newest(store)) - store->run.start_ns,
                                    &store->tally)
                     ? summary_make(&answer->own, store)
                     : error_no_memory();
        answer->summary = &answer->own;
    }
    view_free(&view);
    return status;
}

static int summarize(struct runs *runs, struct snapshot *snapshot, const struct question *question,
                     struct answer *answer)
{
    struct reading reading = {.recording = &snapshot->recording};
    int status;

    if (snapshot->rings && is_of_whole_run(question)) {
        answer->summary = snapshot->has_totals ? &snapshot->totals : NULL;
        return 0;
    }
    /* Damage elsewhere in the file costs a window only the spans that outlast it. */
    bool is_indexed =
        !is_of_whole_run(question) && index_in_turn(runs, snapshot, question->zoom.from_ns) == 0;
    pthread_mutex_lock(&runs->scans);
    if (is_of_whole_run(question))
        status = reading_summarize(&reading, NULL, &answer->own);
    else
        status = summarize_window(snapshot, &question->zoom, is_indexed, answer);
    pthread_mutex_unlock(&runs->scans);
    if (is_of_whole_run(question))
        answer->summary = &answer->own;
    return status;
}

static void answer_free(struct answer *answer)
{
    summary_free(&answer->own);
    stacks_free(&answer->hang);
}

int answer_summary(struct runs *runs, struct question *question, struct stream *out)
{
    struct answer answer = {0};
    struct snapshot *snapshot;
    int status = take_snapshot(runs, question, true, &snapshot);

    status = status ? status : summarize(runs, snapshot, question, &answer);
    if (status == 0 && answer.summary)
        summary_write_json(answer.summary, out);
    else
        buffer_add_text(&out->buffer, "null\n");
    answer_free(&answer);
    snapshot_release(snapshot);
    return status == -ENODATA ? 0 : status;
}

static int write_answer(struct runs *runs, struct snapshot *snapshot,
                        const struct question *question, struct encoder *json)
{
    struct answer answer = {0};
    int status = summarize(runs, snapshot, question, &answer);

    if (status == 0)
        page_write_answer(answer.summary,
                          is_of_whole_run(question) ? &snapshot->timeline.hang : &answer.hang,
                          &snapshot->timeline, json);
    answer_free(&answer);
    return status;
}

static int write_flame(struct runs *runs, struct snapshot *snapshot, const struct zoom *zoom,
                       struct encoder *json)
{
    struct flame flame = {&snapshot->timeline, &zoom->filter};
    struct query query = snapshot_query(snapshot, zoom->from_ns, zoom->to_ns);
    struct view view;

    query.wants_stacks = true;
    view_init(&view, &query, NULL, NULL);
    view.peek = flame_take;
    view.peek_context = &flame;
    view.only_peeks = true;
    pthread_mutex_lock(&runs->scans);
    int64_t began_ns = clock_now_ns();
    int status = snapshot->recording.run.has_stacks ? snapshot_fill(snapshot, &view) : 0;
    snapshot->flame_ns = max64(snapshot->flame_ns, clock_now_ns() - began_ns);
    pthread_mutex_unlock(&runs->scans);
    status = status ? status : flame_write(&flame, STACKS_MAX, json);
    view_free(&view);
    flame_free(&flame);
    return status;
}

static int write_parts(struct runs *runs, struct snapshot *snapshot,
                       const struct question *question, struct encoder *json)
{
    struct number_text version = version_text(snapshot->version);
    bool is_news = question->version && strcmp(question->version, version.text) != 0;
    unsigned parts = is_news ? ALL_PARTS : question->parts;
    int status = parts ? index_in_turn(runs, snapshot, question->zoom.from_ns) : 0;

    encode_text(json, "version", version.text);
    page_write_run(&snapshot->recording.run, snapshot->state, json);
    if (status == 0 && parts & PART_TIMELINE) {
        encode_begin(json, "timeline", true, 0);
        status = write_timeline(snapshot, &question->zoom, json);
        json->as->end(json, true);
    }
    if (status == 0 && parts & PART_ANSWER)
        status = write_answer(runs, snapshot, question, json);
    if (status == 0 && parts & PART_FLAME)
        status = write_flame(runs, snapshot, &question->zoom, json);
    return status;
}

/* A run that can't be read is a state like any other, since it may become readable. */
int answer_view(struct runs *runs, struct question *question, struct stream *out)
{
    struct encoder json = {.as = &json_encoding, .stream = out};
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct snapshot *snapshot;
    char cause[ERROR_MAX];

    encode_begin(&json, NULL, true, 0);
    const struct encoder begun = json;
    size_t begun_len = out->buffer.len;
    int status = take_snapshot(runs, question, true, &snapshot);
    status = status ? status : write_parts(runs, snapshot, question, &json);
    snapshot_release(snapshot);
    if (status) {
        json = begun;
        out->buffer.len = begun_len;
        text_clean(span_from(error_message()), cause, sizeof cause);
        encode_text(&json, "version", run_state_names[RUN_UNREADABLE]);
        encode_text(&json, "run", NULL);
    }
    encode_text(&json, "error", status ? cause : NULL);
    encode_text(&json, "listing",
                version_text(runs_list(runs, &json, "runs", question->listing).version).text);
    end_with_cost(&json, began_ns);
    return 0;
}

/* The last sample holds every counter's total. */
int answer_metrics(struct runs *runs, struct question *question, struct stream *out)
{
    const struct format *format = format_find("prometheus");
    struct selection last = {{.start_ns = INT64_MIN, .end_ns = INT64_MAX}};
    struct snapshot *snapshot = NULL;
    int status = runs->rings ? 0 : take_snapshot(runs, question, false, &snapshot);

    pthread_mutex_lock(&runs->scans);
    if (runs->rings) {
        struct rings_reading reading = {runs->rings, store_newest(rings_read(runs->rings))};
        rings_unlock(runs->rings);
        status = format->write(rings_source(&reading), &last, out);
    } else if (snapshot && status == 0) {
        struct reading reading = {.recording = &snapshot->recording};
        last.query = snapshot_query(snapshot, snapshot->recording.last_ns - 1, INT64_MAX);
        status = format->write(reading_source(&reading), &last, out);
    }
    pthread_mutex_unlock(&runs->scans);
    snapshot_release(snapshot);
    return status;
}
