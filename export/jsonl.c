#include "export/jsonl.h"

#include <stdlib.h>

#include "export/json_text.h"

enum { GROUPS_MAX = 1000 };

struct pass {
    struct jsonl *jsonl;
    const struct selection *selection;
    struct jsonl_sink *sink;
};

static void add_thread(struct buffer *out, const struct event *event)
{
    json_add_number(out, "processId", event->pid, 0);
    json_add_number(out, "threadId", event->tid, 0);
}

static void add_stream(struct buffer *out, const struct event *event)
{
    json_add_number(out, "deviceId", event->device, 0);
    json_add_number(out, "streamId", event->tid, 0);
    /* Each process numbers its own devices, streams and calls. */
    if (event->device != ON_HOST_CPU)
        json_add_number(out, "processId", event->pid, 0);
}

static void add_marker(struct buffer *out, const struct event *event)
{
    const char *domain = *event->label->domain ? event->label->domain : JSONL_NO_DOMAIN;
    bool is_on_host = event->device == ON_HOST_CPU;

    json_add_text(out, "sourceKind", is_on_host ? "Host" : "Device");
    json_add_text(out, "domain", event->kind == EVENT_STEP ? JSONL_STEP_DOMAIN : domain);
    json_add_number(out, "id", max64(0, event->id), 0);
    is_on_host ? add_thread(out, event) : add_stream(out, event);
}

/* msmonitor's kernels and communication are all on a device. Ours may be on the host. */
static void add_work(struct buffer *out, const struct event *event)
{
    add_stream(out, event);
    if (event->kind == EVENT_COMM) {
        json_add_text(out, "dataType", event->bytes < 0 ? "" : "INT8");
        json_add_key(out, "count");
        buffer_add_text(out, event->bytes < 0 ? "null" : text_fixed(event->bytes, 0).text);
        json_add_text(out, "commName", event->label->domain);
        json_add_text(out, "algType", "");
    } else {
        json_add_text(out, "type",
                      event->kind == EVENT_COPY ? JSONL_COPY_TYPE : event->label->domain);
        json_add_known(out, "bytes", event->bytes);
    }
    if (event->device == ON_HOST_CPU)
        add_thread(out, event);
}

static void add_event(struct buffer *out, const struct run *run, const struct event *event)
{
    static const char *const kinds[EVENT_KIND_COUNT] = {[EVENT_COMM] = "Communication",
                                                        [EVENT_API] = "API",
                                                        [EVENT_KERNEL] = "Kernel",
                                                        [EVENT_COPY] = "Kernel"};
    const char *kind = kinds[event->kind];

    buffer_add_text(out, "{\"kind\":");
    json_add_string(out, kind ? kind : "Marker");
    json_add_text(out, "name", event->label->name);
    json_add_number(out, "startNs", run_unix_ns(run, event->start_ns), 0);
    json_add_number(out, "endNs", run_unix_ns(run, event->end_ns), 0);
    if (!kind)
        add_marker(out, event);
    else if (event->kind == EVENT_API)
        add_thread(out, event);
    else
        add_work(out, event);
    if (kind)
        json_add_number(out, "correlationId", max64(0, event->id), 0);
    buffer_add_text(out, event->flags & EVENT_UNCLOSED ? ",\"unclosed\":true}\n" : "}\n");
}

static int64_t rank_among(const struct list *entities, int pid)
{
    LIST_EACH (struct entity, entity, entities, link)
        if (entity->is.scope == SCOPE_PROCESS && entity->is.id == pid)
            return entity_number(entity, A_RANK);
    return UNKNOWN;
}

static int compare_uses(const void *left, const void *right)
{
    const struct jsonl_use *a = left, *b = right;

    return a->rank != b->rank ? compare64(a->rank, b->rank) : a->device - b->device;
}

static bool remember_device(struct jsonl *jsonl, const struct store *store,
                            const struct event *event)
{
    int64_t key = (int64_t)event->pid << 16 | event->device;

    if (intmap_get(&jsonl->seen_uses, key))
        return true;
    int64_t rank = rank_among(&store->living, event->pid);
    rank = rank != UNKNOWN ? rank : rank_among(&store->ended, event->pid);
    struct jsonl_use use = {rank != UNKNOWN ? rank : store->run.rank, event->device};
    if (!jsonl->use_count ||
        !bsearch(&use, jsonl->uses, jsonl->use_count, sizeof use, compare_uses)) {
        if (!ARRAY_APPEND(jsonl->uses, jsonl->use_count, jsonl->use_capacity, use))
            return false;
        qsort(jsonl->uses, jsonl->use_count, sizeof use, compare_uses);
    }
    return intmap_put(&jsonl->seen_uses, key, jsonl);
}

static bool remember(struct jsonl *jsonl, const struct store *store, const struct event *event)
{
    if (event->device != ON_HOST_CPU && !remember_device(jsonl, store, event))
        return false;
    if (event->kind != EVENT_COMM || !*event->label->domain || jsonl->groups.count >= GROUPS_MAX)
        return true;
    int64_t key = intmap_text_key(event->label->domain);
    if (intmap_get(&jsonl->groups, key))
        return true;
    return intmap_put(&jsonl->groups, key, event->label) && label_hold(event->label);
}

static void count_losses(struct jsonl_counts *counts, const struct store *store, struct range range)
{
    const struct entity *sampler = store_find(store, SCOPE_SAMPLER, UNKNOWN);

    if (!sampler)
        return;
    const struct column *dropped = entity_column(sampler, M_DROPPED_EVENTS);
    const struct column *arrived = entity_column(sampler, M_EVENTS);
    if (!counts->has_begun) {
        counts->dropped_before = max64(0, column_at(dropped, range.first - 1));
        counts->arrived_before = max64(0, column_at(arrived, range.first - 1));
    }
    counts->has_begun = true;
    counts->dropped = column_at(dropped, range.last);
    counts->arrived = column_at(arrived, range.last);
}

static int start_line(struct jsonl_sink *sink)
{
    stream_flush_if_full(sink->stream);
    if (sink->stream->status)
        return sink->stream->status;
    return sink->start_line ? sink->start_line(sink) : 0;
}

static int take_slab(void *context, const struct store *store, struct range range)
{
    struct pass *pass = context;
    struct event_range events = event_log_find(&store->events, range.first, range.last);

    count_losses(&pass->jsonl->counts, store, range);
    for (int64_t at = events.first; at < events.end; at++) {
        const struct event *event = event_log_at(&store->events, at);
        pass->jsonl->counts.seen += event->kind != EVENT_STEP_PART;
        if (event->kind == EVENT_STEP_PART ||
            !selection_has_name(pass->selection, event->label->name))
            continue;
        int status =
            remember(pass->jsonl, store, event) ? start_line(pass->sink) : error_no_memory();
        if (status)
            return status;
        add_event(&pass->sink->stream->buffer, &store->run, event);
    }
    return 0;
}

int jsonl_add_events(struct jsonl *jsonl, struct view_source source,
                     const struct selection *selection, struct jsonl_sink *sink)
{
    struct pass pass = {jsonl, selection, sink};
    struct query query = {.start_ns = selection->query.start_ns,
                          .end_ns = selection->query.end_ns,
                          .scopes = ON_SAMPLER | ON_PROCESS,
                          .wants_events = true};
    struct view view;

    view_init(&view, &query, take_slab, &pass);
    int status = view_fill(&view, source);
    jsonl->counts.rank = view.store.run.rank;
    view_free(&view);
    return status;
}

static void add_losses(const struct jsonl *jsonl, struct buffer *out)
{
    const struct jsonl_counts *counts = &jsonl->counts;
    int64_t arrived = max64(0, counts->arrived - counts->arrived_before);

    buffer_add_text(out, "{\"kind\":\"dropped_events\"");
    json_add_number(out, "count", max64(0, counts->dropped - counts->dropped_before), 0);
    json_add_number(out, "unwritten", max64(0, arrived - counts->seen), 0);
    buffer_add_text(out, "}\n");
}

/* Returns where the next rank's begin. */
static size_t add_devices(const struct jsonl *jsonl, size_t first, struct buffer *out)
{
    int64_t rank = jsonl->use_count ? jsonl->uses[first].rank : jsonl->counts.rank;
    size_t at = first;

    buffer_add_text(out, "{\"kind\":\"rank_device_map\"");
    json_add_number(out, "rank", rank, 0);
    buffer_add_text(out, ",\"device\":[");
    for (; at < jsonl->use_count && jsonl->uses[at].rank == rank; at++)
        buffer_printf(out, "%s%d", at > first ? "," : "", jsonl->uses[at].device);
    buffer_add_text(out, "]}\n");
    return at;
}

/* msmonitor's value is JSON within a string. We know a group's name, but not its members. */
static void add_groups(const struct jsonl *jsonl, struct buffer *out)
{
    struct buffer value = {0};

    buffer_add_char(&value, '{');
    for (size_t i = 0; i < jsonl->groups.capacity; i++) {
        const struct label *label = jsonl->groups.slots[i].value;
        if (!label)
            continue;
        buffer_add_text(&value, value.len > 1 ? "," : "");
        json_add_string(&value, label->domain);
        buffer_add_text(&value, ":{\"group_name\":");
        json_add_string(&value, label->domain);
        buffer_add_char(&value, '}');
    }
    buffer_add_char(&value, '}');
    buffer_add_text(out, "{\"kind\":\"parallel_group_info\"");
    json_add_text(out, "value", buffer_text(&value));
    buffer_add_text(out, "}\n");
    out->failed |= value.failed;
    buffer_free(&value);
}

int jsonl_add_closing(const struct jsonl *jsonl, struct jsonl_sink *sink)
{
    struct buffer *out = &sink->stream->buffer;
    int status = start_line(sink);
    size_t at = 0;

    if (status)
        return status;
    add_losses(jsonl, out);
    do {
        if ((status = start_line(sink)))
            return status;
        at = add_devices(jsonl, at, out);
    } while (at < jsonl->use_count);
    if ((status = start_line(sink)) == 0)
        add_groups(jsonl, out);
    return status;
}

void jsonl_free(struct jsonl *jsonl)
{
    for (size_t i = 0; i < jsonl->groups.capacity; i++)
        label_release(jsonl->groups.slots[i].value);
    intmap_free(&jsonl->groups);
    intmap_free(&jsonl->seen_uses);
    free(jsonl->uses);
    *jsonl = (struct jsonl){0};
}

int jsonl_write(struct view_source source, const struct selection *selection, struct stream *stream)
{
    struct jsonl jsonl = {0};
    struct jsonl_sink sink = {.stream = stream};
    int status = jsonl_add_events(&jsonl, source, selection, &sink);

    status = status ? status : jsonl_add_closing(&jsonl, &sink);
    jsonl_free(&jsonl);
    return status;
}
