#include "recording/decode.h"

#include <limits.h>

#include "base/text.h"
#include "recording/call_tree.h"
#include "recording/events.h"

enum { ENTITIES_MAX = 500000 };
#define STORE_BYTES_MAX (512 * MIB)

_Static_assert(METRIC_COUNT <= UINT8_MAX, "metric_ids holds bytes");

static int64_t get_known(const msgpack_object *map, const char *key)
{
    return decode_value(object_int(object_get(map, key)));
}

int decode_run(const msgpack_object *state, struct run *run)
{
    const msgpack_object *map = object_get(state, "run");
    const msgpack_object *command = object_get(map, "command");
    const msgpack_object *notes = object_get(map, "notes");
    bool whole = true;

    run_free(run);
    for (enum run_mode mode = 0; mode < RUN_MODE_COUNT; mode++)
        if (span_equals(object_text(object_get(map, "mode")), run_mode_names[mode]))
            run->mode = mode;
    text_clean(object_text(object_get(map, "host")), run->host, sizeof run->host);
    run->rank = get_known(map, "rank");
    run->world_size = get_known(map, "world_size");
    run->job = get_known(map, "job");
    run->pid = get_known(map, "pid");
    run->start_ns = max64(0, get_known(map, "start_ns"));
    run->start_unix_ns = max64(0, get_known(map, "start_unix_ns"));
    run->interval_ns = max64(0, get_known(map, "interval_ns"));
    run->exit_code = get_known(map, "exit_code");
    run->signal = get_known(map, "signal");
    run->names_programs = object_is_true(object_get(map, "programs"));
    run->takes_events = object_is_true(object_get(map, "events"));
    run->is_inspected = object_is_true(object_get(map, "inspected"));
    run->has_stacks = object_is_true(object_get(map, "stacks"));
    for (const msgpack_object *item;
         run->neighbour_count < NEIGHBOURS_MAX &&
         (item = object_at(object_get(map, "neighbours"), run->neighbour_count));) {
        struct neighbour *neighbour = &run->neighbours[run->neighbour_count++];
        neighbour->pid = (int)clamp64(object_int(object_at(item, 0)), 0, INT_MAX);
        text_clean(object_text(object_at(item, 1)), neighbour->name, sizeof neighbour->name);
        neighbour->millicores = number_at(item, 2, 0);
    }
    run->ended = object_is_true(object_get(map, "ended"));
    for (size_t i = 0; whole && i < object_len(command); i++)
        whole = run_add_argument(run, object_text(object_at(command, i)));
    for (size_t i = 0; whole && i < object_len(notes); i++)
        whole = run_add_note(run, object_is_true(object_at(object_at(notes, i), 1)),
                             object_text(object_at(object_at(notes, i), 0)));
    return whole ? 0 : error_no_memory();
}

static void decode_metrics(struct replay *replay, const msgpack_object *table)
{
    memset(replay->metric_ids, M_NONE, sizeof replay->metric_ids);
    for (size_t i = 0; i < object_len(table) && i < RECORDED_METRICS_MAX; i++) {
        const msgpack_object *row = object_at(table, i);
        const msgpack_object *scopes = object_get(row, "scopes");
        for (size_t j = 0; j < object_len(scopes); j++) {
            enum scope scope = scope_find(object_text(object_at(scopes, j)));
            enum metric_id id = scope < SCOPE_COUNT
                                    ? metric_find(scope, object_text(object_get(row, "name")))
                                    : M_NONE;
            if (id && !metrics[id].of) {
                replay->metric_ids[i][scope] = (uint8_t)id;
                replay->is_recorded[id] = true;
            }
        }
    }
    replay->metric_count = object_len(table);
}

int decode_description(struct replay *replay, const msgpack_object *state)
{
    const msgpack_object *table = object_get(state, "metrics");
    int64_t start_ns = replay->store.run.start_ns;

    if (object_len(table) != replay->metric_count) /* every state repeats it */
        decode_metrics(replay, table);
    int status = decode_run(state, &replay->store.run);
    if (replay->is_described)
        replay->store.run.start_ns = start_ns;
    replay->is_described = true;
    return status;
}

static enum metric_id metric_in(const struct replay *replay, enum scope scope,
                                const msgpack_object *number)
{
    int64_t index = object_int(number);
    return index >= 0 && index < RECORDED_METRICS_MAX ? replay->metric_ids[index][scope] : M_NONE;
}

enum metric_id decode_metric(const struct replay *replay, const struct entity *entity,
                             const msgpack_object *number)
{
    return entity && entity->last == ALIVE ? metric_in(replay, entity->is.scope, number) : M_NONE;
}

static bool decode_identity(const msgpack_object *item, struct identity *is,
                            char name[ENTITY_NAME_MAX + 1])
{
    text_clean(object_text(object_at(item, AT_NAME)), name, ENTITY_NAME_MAX + 1);
    *is = (struct identity){.uid = object_int(object_at(item, AT_UID)),
                            .scope = scope_find(object_text(object_at(item, AT_SCOPE))),
                            .id = (int)clamp64(object_int(object_at(item, AT_ID)), 0, INT_MAX),
                            .parent =
                                (int)clamp64(object_int(object_at(item, AT_PARENT)), 0, INT_MAX),
                            .name = name};
    return is->uid > 0 && is->scope < SCOPE_COUNT;
}

static int64_t local_sample(const struct replay *replay, const msgpack_object *number)
{
    return min64(max64(object_int(number) - replay->shift, replay->floor),
                 store_newest(&replay->store));
}

struct entity *decode_entity(struct replay *replay, const msgpack_object *item)
{
    struct store *store = &replay->store;
    char name[ENTITY_NAME_MAX + 1];
    struct identity is;

    if (!decode_identity(item, &is, name))
        return NULL;
    struct entity *entity = intmap_get(&store->by_uid, is.uid);
    if (entity || store->by_uid.count > ENTITIES_MAX)
        return entity;
    entity = store_add_entity(
        store, &is, max64(local_sample(replay, object_at(item, AT_FIRST)), store->oldest - 1));
    /* A metric that is newer than the recording is unknown in it. */
    for (int i = 0; entity && i < layouts[is.scope].count; i++)
        if (!replay->is_recorded[layouts[is.scope].metric[i]])
            column_init(&entity->columns[i], UNKNOWN);
    return entity;
}

static bool take_facts(const struct store *store, struct fact **facts, const msgpack_object *map)
{
    bool is_whole = true;

    for (enum attribute_id id = 0; map && id < ATTRIBUTE_COUNT; id++) {
        const msgpack_object *value =
            store_refuses(store, id) ? NULL : object_get(map, attribute_table[id].name);
        bool is_text = value && value->type == MSGPACK_OBJECT_STR;
        is_whole &= facts_set(facts, id, decode_value(object_int(value)),
                              is_text ? object_text(value) : (struct span){0});
    }
    return is_whole;
}

void decode_facts(struct replay *replay, struct entity *entity, const msgpack_object *map)
{
    if (entity && entity->last == ALIVE)
        replay->store.pool.failures += !take_facts(&replay->store, &entity->facts, map);
}

int decode_add_bare_sample(struct replay *replay, int64_t number, int64_t time_ns)
{
    struct store *store = &replay->store;

    if (!store_add_sample(store, store->run.start_ns + time_ns))
        return error_no_memory();
    if (store->count == 1) {
        store->origin_ns = store->run.start_ns;
        store_drop_before(store, 1);
    }
    replay->floor = store_newest(store);
    replay->shift = number - store_newest(store);
    replay->next_sample = number + 1;
    return 0;
}

static void decode_living(struct replay *replay, const msgpack_object *item)
{
    const msgpack_object *values = object_at(item, AT_VALUES);
    const msgpack_object *trend = object_at(item, AT_TREND);
    struct entity *entity = decode_entity(replay, item);

    decode_facts(replay, entity, object_at(item, AT_FACTS));
    for (size_t i = 0; i + 3 <= object_len(values); i += 3) {
        enum metric_id metric = decode_metric(replay, entity, object_at(values, i));
        int64_t last = decode_value(object_int(object_at(values, i + 1)));
        if (!metric)
            continue;
        store_set(&replay->store, entity, metric, last);
        entity_column(entity, metric)->peak =
            decode_value(last + object_int(object_at(values, i + 2)));
    }
    for (size_t i = 0; i < object_len(trend); i++) {
        const msgpack_object *marks = object_at(trend, i);
        enum metric_id metric = decode_metric(replay, entity, object_at(marks, 0));
        int64_t *out = metric ? entity_trend(entity, metric) : NULL;
        for (size_t mark = 0; out && mark < TREND_MARKS; mark++)
            out[mark] = number_at(marks, 1 + mark, 0);
    }
}

static bool decode_row(struct replay *replay, enum book book, const msgpack_object *item)
{
    const msgpack_object *totals = object_at(item, AT_ROW_TOTALS);
    char name[ENTITY_NAME_MAX + 1];
    struct identity is;

    if (!decode_identity(item, &is, name) || is.scope != book_scopes[book])
        return true;
    struct row *row = row_new(&is);
    if (!row)
        return false;
    replay->store.pool.failures +=
        !take_facts(&replay->store, &row->facts, object_at(item, AT_ROW_FACTS));
    row->count = number_at(item, AT_ROW_COUNT, 1);
    for (size_t i = 0; i + 2 <= object_len(totals); i += 2) {
        enum metric_id metric = metric_in(replay, is.scope, object_at(totals, i));
        if (metric)
            *row_total(row, metric) = decode_value(object_int(object_at(totals, i + 1)));
    }
    return ledger_add_row(&replay->store.ledger, book, row,
                          object_is_true(object_at(item, AT_ROW_IS_OTHER)));
}

static int check_bounds(const struct store *store)
{
    if (store->by_uid.count > ENTITIES_MAX || store_bytes(store) > STORE_BYTES_MAX)
        return error_set(-EFBIG,
                         "the recording holds more at once than the limit of %d tasks or %s",
                         ENTITIES_MAX, text_bytes(STORE_BYTES_MAX).text);
    return store->pool.failures ? error_no_memory() : 0;
}

int decode_state(struct replay *replay, const msgpack_object *state, const struct frame *frame)
{
    const msgpack_object *entities = object_get(state, "entities");
    struct store *store = &replay->store;
    int64_t samples = get_known(state, "samples");

    if (samples <= 0 || frame->until_ns < 0)
        return 0;
    int status = decode_add_bare_sample(replay, samples - 1, frame->until_ns);
    if (status)
        return status;
    store->trend_step_ns = max64(store->trend_step_ns, get_known(state, "trend_step_ns"));
    store->trend_count = (int)clamp64(get_known(state, "trend_count"), 0, TREND_MARKS - 1);
    for (size_t i = 0; i < object_len(entities); i++)
        decode_living(replay, object_at(entities, i));
    for (enum book book = 0; book < BOOK_COUNT; book++) {
        const msgpack_object *rows = object_get(object_get(state, "ledger"), book_names[book]);
        for (size_t i = 0; i < object_len(rows); i++)
            store->pool.failures += !decode_row(replay, book, object_at(rows, i));
    }
    store->pool.failures +=
        !events_decode_tally(&store->tally, &replay->labels, object_get(state, "tally"));
    store->pool.failures += !call_tree_decode_state(store, state);
    return check_bounds(store);
}

static void decode_column(struct replay *replay, const msgpack_object *item, int64_t chunk_first)
{
    struct store *store = &replay->store;
    struct entity *entity = intmap_get(&store->by_uid, object_int(object_at(item, AT_UID)));
    enum metric_id metric = decode_metric(replay, entity, object_at(item, AT_METRIC));
    size_t len = object_len(item);

    if (!metric || len <= AT_DELTAS)
        return;
    int64_t sample = chunk_first + object_int(object_at(item, AT_OFFSET));
    int64_t floor = max64(max64(replay->floor, entity->first), store->oldest - 1);
    int64_t value = decode_value(object_int(object_at(item, AT_BEFORE)));
    struct column *column = entity_column(entity, metric);

    column_truncate(column, &store->pool, max64(sample, floor + 1));
    for (size_t i = AT_DELTAS; i < len && sample < store->count; i++, sample++) {
        value = decode_value(value + object_int(&item->via.array.ptr[i]));
        if (sample <= floor) {
            store_set_at(store, entity, metric, floor, value);
        } else if (value != column->last) { /* the same, without a call for each value */
            column_set(column, &store->pool, sample, value);
            entity->changed_at = sample;
        }
    }
}

int decode_samples(struct replay *replay, const msgpack_object *chunk)
{
    const msgpack_object *times = object_get(chunk, "times");
    const msgpack_object *entities = object_get(chunk, "entities");
    const msgpack_object *columns = object_get(chunk, "columns");
    struct store *store = &replay->store;
    int64_t first = store->count;
    int64_t time_ns = 0;

    if (object_len(times) == 0)
        return 0;
    for (size_t i = 0; i < object_len(times); i++) {
        time_ns = min64(time_ns + number_at(times, i, 0), RECORDED_TIME_MAX);
        if (!store_add_sample(store, store->run.start_ns + time_ns))
            return error_no_memory();
    }
    replay->next_sample += store->count - first;
    for (size_t i = 0; i < object_len(entities); i++) {
        const msgpack_object *item = object_at(entities, i);
        struct entity *entity = decode_entity(replay, item);
        char name[ENTITY_NAME_MAX + 1];
        text_clean(object_text(object_at(item, AT_NAME)), name, sizeof name);
        store_rename(store, entity, name);
        decode_facts(replay, entity, object_at(item, AT_NEWS_FACTS));
    }
    for (size_t i = 0; i < object_len(columns) && store_bytes(store) <= STORE_BYTES_MAX; i++)
        decode_column(replay, object_at(columns, i), first);
    for (size_t i = 0; i < object_len(entities); i++) {
        const msgpack_object *item = object_at(entities, i);
        if (object_int(object_at(item, AT_LAST)) >= 0)
            store_end_entity(store, intmap_get(&store->by_uid, object_int(object_at(item, AT_UID))),
                             local_sample(replay, object_at(item, AT_LAST)));
    }
    store->pool.failures += !call_tree_decode_samples(store, chunk, first);
    store_finish_samples(store);
    return check_bounds(store);
}

int decode_events(struct replay *replay, const msgpack_object *chunk)
{
    replay->store.pool.failures += !events_decode(&replay->store, &replay->labels, chunk, NULL);
    return check_bounds(&replay->store);
}
