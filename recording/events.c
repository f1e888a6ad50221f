#include "recording/events.h"

#include <limits.h>
#include <stdlib.h>

#include "recording/decode.h"
#include "recording/labels.h"

enum {
    BACK,
    LABEL,
    END,
    LENGTH,
    ID,
    BYTES,
    CPU,
    PEAK,
    PID,
    TID,
    DEVICE,
    DEPTH,
    FLAGS,
    COMM,
    COLUMNS
};

static const char *const column_names[COLUMNS] = {"back",   "label", "end",   "length", "id",
                                                  "bytes",  "cpu",   "peak",  "pid",    "tid",
                                                  "device", "depth", "flags", "comm"};

static int64_t label_key(const struct event *event)
{
    return event->label->key ^ event->kind;
}

static int64_t value_of(const struct event *event, int column, int64_t start_ns, int64_t last,
                        const struct intmap *places)
{
    switch (column) {
    case BACK:
        return last - event->sample;
    case LABEL:
        return (int64_t)(uintptr_t)intmap_get(places, label_key(event)) - 1;
    case END:
        return event->end_ns - start_ns;
    case LENGTH:
        return event_length_ns(event);
    case ID:
        return event->id;
    case BYTES:
        return event->bytes;
    case CPU:
        return event->cpu_ns;
    case PEAK:
        return event->peak_bytes;
    case PID:
        return event->pid;
    case TID:
        return event->tid;
    case DEVICE:
        return event->device;
    case COMM:
        return event->comm_ns_plus_1;
    case DEPTH:
        return event->depth;
    default:
        return event->flags;
    }
}

void events_encode(const struct store *store, struct event_range range, int64_t last,
                   struct buffer *out)
{
    msgpack_packer packer = pack_into(out);
    const struct event_log *log = &store->events;
    struct intmap places = {0};

    msgpack_pack_map(&packer, 3 + COLUMNS);
    pack_pair(&packer, "samples", last + 1);
    pack_pair(&packer, "count", range.end - range.first);
    pack_text(&packer, "labels");
    struct open_array labels = pack_open_array(&packer);
    for (int64_t at = range.first; at < range.end; at++) {
        const struct event *event = event_log_at(log, at);
        if (intmap_get(&places, label_key(event)))
            continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a number, never followed */
        out->failed |= !intmap_put(&places, label_key(event), (void *)(uintptr_t)++labels.count);
        pack_label(&packer, event->kind, event->label);
    }
    pack_close_array(&packer, labels);

    for (int column = 0; column < COLUMNS; column++) {
        pack_text(&packer, column_names[column]);
        struct open_array values = pack_open_array(&packer);
        int64_t before = 0;
        for (int64_t at = range.first, repeats = 0; at < range.end; at++) {
            int64_t value =
                value_of(event_log_at(log, at), column, store->run.start_ns, last, &places);
            if (value == before) {
                repeats++;
                continue;
            }
            for (values.count += (uint32_t)repeats + 1; repeats > 0; repeats--)
                msgpack_pack_int(&packer, 0);
            msgpack_pack_int64(&packer, (int64_t)((uint64_t)value - (uint64_t)before));
            before = value;
        }
        pack_close_array(&packer, values);
    }
    intmap_free(&places);
}

static struct event event_of(const struct store *store, const int64_t *values)
{
    int64_t end_ns = clamp64(values[END], 0, RECORDED_TIME_MAX);
    int64_t earliest = store->events.count > store->events.oldest
                           ? event_log_at(&store->events, store->events.count - 1)->sample
                           : 0;

    return (struct event){
        .sample = max64(store_newest(store) - clamp64(values[BACK], 0, store_newest(store)),
                        max64(earliest, min64(store->oldest, store_newest(store)))),
        .start_ns = store->run.start_ns + end_ns - clamp64(values[LENGTH], 0, end_ns),
        .end_ns = store->run.start_ns + end_ns,
        .id = max64(UNKNOWN, values[ID]),
        .bytes = max64(UNKNOWN, values[BYTES]),
        .cpu_ns = decode_value(values[CPU]),
        .peak_bytes = decode_value(values[PEAK]),
        .comm_ns_plus_1 = clamp64(values[COMM], 0, RECORDED_TIME_MAX),
        .pid = (int)clamp64(values[PID], 0, INT_MAX),
        .tid = (int)clamp64(values[TID], 0, INT_MAX),
        .device = (int16_t)clamp64(values[DEVICE], ON_HOST_CPU, INT16_MAX),
        .depth = (uint8_t)clamp64(values[DEPTH], 0, UINT8_MAX),
        .flags = (uint8_t)(values[FLAGS] & (EVENT_UNCLOSED | EVENT_FIRST | EVENT_MPI)),
    };
}

bool events_decode(struct store *store, struct labels *labels, const msgpack_object *chunk,
                   const struct event_sink *sink)
{
    const msgpack_object *items = object_get(chunk, "labels");
    const msgpack_object *columns[COLUMNS];
    int changing[COLUMNS], changing_count = 0; /* as a rule, few change after the first event */
    int64_t count = min64(object_int(object_get(chunk, "count")), FRAME_EVENTS_MAX);
    int64_t known = min64((int64_t)object_len(items), max64(0, count));
    int64_t values[COLUMNS] = {0};
    struct named {
        enum event_kind kind;
        struct label *label;
    } *names = calloc((size_t)known + 1, sizeof *names);
    bool whole = names != NULL;

    for (int64_t i = 0; whole && i < known; i++)
        if ((whole = decode_label(labels, object_at(items, (size_t)i), &names[i].kind,
                                  &names[i].label)) &&
            names[i].label)
            label_hold(names[i].label);
    for (int column = 0; column < COLUMNS; column++) {
        columns[column] = object_get(chunk, column_names[column]);
        if (object_len(columns[column]) > 1)
            changing[changing_count++] = column;
        else
            values[column] = (int64_t)whole_number_at(columns[column], 0);
    }
    for (int64_t at = 0; whole && at < count && store->count; at++) {
        for (const int *column = changing; column < changing + changing_count; column++)
            values[*column] = (int64_t)((uint64_t)values[*column] +
                                        whole_number_at(columns[*column], (size_t)at));
        const struct named *name = &names[values[LABEL] >= 0 ? min64(values[LABEL], known) : known];
        if (!name->label || name->kind == EVENT_KIND_COUNT)
            continue;
        struct event event = event_of(store, values);
        event.kind = (uint8_t)name->kind;
        event.label = name->label;
        if (sink)
            whole = sink->take(sink->context, &event);
        else
            store_add_event(store, &event);
    }
    for (int64_t i = 0; names && i < known; i++)
        label_release(names[i].label);
    free(names);
    return whole;
}
