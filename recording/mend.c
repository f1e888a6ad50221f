/* Bridges a gap in a recording. */
#include "recording/decode.h"

enum { FRAMES_AHEAD_MAX = 256 };

struct mending {
    struct replay *replay;
    int64_t number;      /* the file's number of the gap's last sample */
    struct intmap known; /* uid * METRIC_COUNT + metric; M_NONE marks the entity as mentioned */
    bool has_state, lacks_memory;
};

static int64_t key_of(const struct entity *entity, enum metric_id metric)
{
    return (int64_t)((uint64_t)entity->is.uid * METRIC_COUNT + metric);
}

static bool is_known(const struct mending *mending, const struct entity *entity,
                     enum metric_id metric)
{
    return intmap_get(&mending->known, key_of(entity, metric)) != NULL;
}

static void mark(struct mending *mending, struct entity *entity, enum metric_id metric)
{
    mending->lacks_memory |= !intmap_put(&mending->known, key_of(entity, metric), entity);
}

/* The first word on a column after the gap tells what it was at the gap's end. */
static void learn(struct mending *mending, struct entity *entity, enum metric_id metric,
                  int64_t value)
{
    if (!metric || is_known(mending, entity, metric))
        return;
    mark(mending, entity, metric);
    store_set(&mending->replay->store, entity, metric, value);
}

static void take_entities(struct mending *mending, const msgpack_object *payload, bool is_state)
{
    const msgpack_object *entities = object_get(payload, "entities");

    mending->has_state |= is_state;
    for (size_t i = 0; i < object_len(entities); i++) {
        const msgpack_object *item = object_at(entities, i);
        struct entity *entity = object_int(object_at(item, AT_FIRST)) <= mending->number
                                    ? decode_entity(mending->replay, item)
                                    : NULL;
        decode_facts(mending->replay, entity, object_at(item, is_state ? AT_FACTS : AT_NEWS_FACTS));
        if (entity)
            mark(mending, entity, M_NONE);
    }
}

static void take_values(struct mending *mending, const msgpack_object *payload, bool is_state)
{
    const msgpack_object *items = object_get(payload, is_state ? "entities" : "columns");
    int64_t first = object_int(object_get(payload, "first"));
    struct replay *replay = mending->replay;

    for (size_t i = 0; i < object_len(items); i++) {
        const msgpack_object *item = object_at(items, i);
        const msgpack_object *values = object_at(item, AT_VALUES);
        struct entity *entity =
            intmap_get(&replay->store.by_uid, object_int(object_at(item, AT_UID)));
        if (!entity)
            continue;
        for (size_t j = 0; is_state && j + 3 <= object_len(values); j += 3)
            learn(mending, entity, decode_metric(replay, entity, object_at(values, j)),
                  decode_value(object_int(object_at(values, j + 1))));
        if (is_state)
            continue;
        int64_t value = decode_value(object_int(object_at(item, AT_BEFORE)));
        int64_t sample = first + object_int(object_at(item, AT_OFFSET));
        for (size_t j = AT_DELTAS; j < object_len(item) && sample <= mending->number; j++, sample++)
            value = decode_value(value + object_int(object_at(item, j)));
        learn(mending, entity, decode_metric(replay, entity, object_at(item, AT_METRIC)), value);
    }
}

static int look_ahead(struct mending *mending, const struct parts *parts, int64_t at,
                      void (*take)(struct mending *, const msgpack_object *, bool is_state))
{
    struct scan scan = scan_from(parts, at);
    struct payload payload = {0};
    int status = 0;

    for (int frames = 0; frames < FRAMES_AHEAD_MAX && (status = scan_next(&scan, INT64_MAX)) > 0;
         frames++) {
        bool is_state = scan.frame.kind == FRAME_STATE;
        if (!is_state && scan.frame.kind != FRAME_SAMPLES)
            continue;
        if ((status = payload_load(&payload, &scan)))
            break;
        take(mending, &payload.root, is_state);
        if (is_state)
            break;
    }
    payload_free(&payload);
    scan_free(&scan);
    return status < 0 ? status : 0;
}

/* With a state ahead, whatever is never mentioned again ended in the gap. With none, its gauges may
 * have changed there. */
static void settle_the_rest(struct mending *mending)
{
    struct store *store = &mending->replay->store;

    LIST_EACH_SAFE (struct entity, entity, &store->living, link) {
        const struct layout *layout = &layouts[entity->is.scope];
        if (mending->has_state && !is_known(mending, entity, M_NONE)) {
            store_end_entity(store, entity, store_newest(store) - 1);
            continue;
        }
        for (int i = 0; !mending->has_state && i < layout->count; i++)
            if (!metric_is_counter(layout->metric[i]))
                learn(mending, entity, layout->metric[i], UNKNOWN);
    }
}

int mend_gap(struct replay *replay, const struct parts *parts, int64_t at, int64_t number,
             int64_t time_ns)
{
    struct mending mending = {.replay = replay, .number = number};
    int status = decode_add_bare_sample(replay, number, time_ns);

    status = status ? status : look_ahead(&mending, parts, at, take_entities);
    status = status ? status : look_ahead(&mending, parts, at, take_values);
    if (status == 0)
        settle_the_rest(&mending);
    intmap_free(&mending.known);
    return status ? status : mending.lacks_memory ? error_no_memory() : 0;
}
