#include "import/merge.h"

#include "export/json_text.h"
#include "export/perfetto/trace.h"
#include "import/fields.h"
#include "import/import.h"

/* The trace's events go out as they are read. Its other members wait until ours have followed. */
struct copying {
    struct chrome_visitor visitor;
    struct stream *stream;
    struct spool members;
    struct clues clues;
    int64_t events;
};

static void gather_clues(struct clues *clues, const struct item *event)
{
    const json_t *start = field_get(event->value, "ts");
    const json_t *length = field_get(event->value, "dur");

    if (!start || span_equals(field_string(event->value, "ph"), "M"))
        return;
    int64_t start_ns = record_time(event, start, "ts", NS_PER_US);
    int64_t length_ns = length ? max64(0, record_time(event, length, "dur", NS_PER_US)) : 0;
    if (!clues_add_span(clues, field_string(event->value, "name"), start_ns, start_ns + length_ns))
        input_note(event->input, error_no_memory());
}

static void take_event(struct chrome_visitor *self, const struct item *event)
{
    struct copying *copying = (struct copying *)self;
    struct stream *stream = copying->stream;

    record_text(event, "ph");
    gather_clues(&copying->clues, event);
    buffer_add_text(&stream->buffer, copying->events++ ? ",\n" : "\n");
    buffer_add(&stream->buffer, event->text.at, event->text.len);
    stream_flush_if_full(stream);
    input_note(event->input, stream->status);
}

static void take_member(struct chrome_visitor *self, const struct walk *object)
{
    struct copying *copying = (struct copying *)self;
    struct buffer key = {0};
    struct item base;

    buffer_add_text(&key, ",\n");
    json_add_string(&key, object->key);
    buffer_add_char(&key, ':');
    spool_add(&copying->members, key.data, key.len);
    input_note(object->input, key.failed ? error_no_memory() : 0);
    buffer_free(&key);
    if (!walk_key_is(object, "baseTimeNanoseconds")) {
        walk_skip(object->input, &copying->members);
    } else if (walk_take(object->input, &base)) {
        copying->clues.base_ns = max64(0, record_time(&base, base.value, object->key, 1));
        spool_add(&copying->members, base.text.at, base.text.len);
        item_free(&base);
    }
}

static int copy_events(const struct merge *merge, struct copying *copying)
{
    struct input input;

    if (!input_open(&input, merge->path, merge->on_progress) && !import_begin_text(&input))
        chrome_walk(&input, &copying->visitor);
    input_close(&input);
    if (!input.status && copying->clues.earliest_ns > copying->clues.latest_ns)
        return error_set(-ENODATA, "%s has no events", input.name);
    return input.status;
}

static int write_members(struct spool *members, struct stream *stream)
{
    for (int64_t at = 0, count; at < spool_size(members); at += count) {
        int64_t end = at < members->on_disk ? members->on_disk : spool_size(members);
        char piece[1 << 14];
        count = min64(end - at, sizeof piece);
        if (!spool_read(members, at, piece, (size_t)count))
            break;
        buffer_add(&stream->buffer, piece, (size_t)count);
        stream_flush_if_full(stream);
    }
    return members->status;
}

int merge_write(const struct merge *merge, const struct recording *recording,
                struct view_source source, const struct selection *selection, struct stream *stream)
{
    struct copying copying = {
        .visitor = {take_event, take_member},
        .stream = stream,
        .clues = {.base_ns = UNKNOWN, .earliest_ns = INT64_MAX, .latest_ns = INT64_MIN}};
    struct trace_options options = {.is_guest = true};

    buffer_add_text(&stream->buffer, "{\"traceEvents\":[");
    int status = copy_events(merge, &copying);
    options.written = copying.events;
    if (!status && !(status = clocks_align(merge, &copying.clues, recording, &options.start_ns)) &&
        !(status = perfetto_write_events(source, selection, &options, stream))) {
        buffer_add_text(&stream->buffer, "\n]");
        status = write_members(&copying.members, stream);
        buffer_add_text(&stream->buffer, "}\n");
    }
    spool_free(&copying.members);
    intmap_free_all(&copying.clues.names);
    if (!status && options.was_cut)
        merge->on_notice("left out what the recording has before the trace's time 0, since "
                         "Perfetto drops it");
    return status;
}
