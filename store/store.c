#include "store/store.h"

#include <stdlib.h>

#include "base/text.h"
#include "store/search.h"
#include "store/trend.h"

#define TREND_FIRST_STEP_NS (25 * NS_PER_MS)

void store_init(struct store *store, int64_t capacity, int64_t memory_limit)
{
    metric_init();
    *store = (struct store){.capacity = capacity,
                            .memory_limit = memory_limit,
                            .next_uid = 1,
                            .trend_step_ns = TREND_FIRST_STEP_NS};
    run_init(&store->run);
}

static int64_t entity_bytes(const struct entity *entity)
{
    enum { OVERHEAD = 96 }; /* malloc's, twice, and its slots in by_uid */
    return (int64_t)(entity_size(entity->is.scope) + strlen(entity->is.name) + OVERHEAD +
                     trend_bytes(entity->is.scope) + facts_bytes(entity->facts));
}

static void free_entity(struct store *store, struct entity *entity)
{
    for (int i = 0; i < layouts[entity->is.scope].count; i++)
        column_release(&entity->columns[i], &store->pool);
    free(entity->is.name);
    free(entity->trend);
    facts_free(entity->facts);
    free(entity);
}

void store_free(struct store *store)
{
    LIST_EACH_SAFE (struct entity, entity, &store->living, link)
        free_entity(store, entity);
    LIST_EACH_SAFE (struct entity, entity, &store->ended, link)
        free_entity(store, entity);
    column_pool_shrink(&store->pool, 0);
    intmap_free(&store->by_uid);
    ledger_free(&store->ledger);
    event_log_free(&store->events);
    tally_free(&store->tally);
    counters_free(&store->counters);
    call_tree_free(&store->calls);
    run_free(&store->run);
    free(store->times);
    store_init(store, store->capacity, store->memory_limit);
}

int64_t store_bytes(const struct store *store)
{
    return store->pool.bytes + store->ended_bytes + store->events.bytes +
           call_tree_log_bytes(&store->calls) + store->times_capacity * (int64_t)sizeof(int64_t);
}

void store_drop_before(struct store *store, int64_t sample)
{
    store->oldest = clamp64(sample, store->oldest, store->count);
    store->pool.floor = store->oldest - 1;
    call_tree_drop_before(&store->calls, store->oldest);
    if (store->events.count > store->events.oldest)
        event_log_drop_before(&store->events,
                              event_log_find(&store->events, store->oldest, store->oldest).first);
    LIST_EACH_SAFE (struct entity, entity, &store->ended, link) {
        if (entity->ended_at >= store->oldest)
            break;
        list_remove(&store->ended, &entity->link);
        intmap_remove(&store->by_uid, entity->is.uid);
        store->ended_bytes -= entity_bytes(entity);
        free_entity(store, entity);
    }
}

static void evict(struct store *store, int64_t samples)
{
    store->evicted += samples;
    store_drop_before(store, store->oldest + samples);
}

static bool grow_times(struct store *store)
{
    int64_t capacity = store->times_capacity ? store->times_capacity * 2 : 64;
    if (capacity * (int64_t)sizeof(int64_t) > store->memory_limit / 4)
        return false;
    int64_t *times = malloc((size_t)capacity * sizeof *times);
    if (!times) {
        store->pool.failures++;
        return false;
    }
    for (int64_t sample = max64(0, store->oldest - 1); sample < store->count; sample++)
        times[sample & (capacity - 1)] = store_time(store, sample);
    free(store->times);
    store->times = times;
    store->times_capacity = capacity;
    return true;
}

bool store_add_sample(struct store *store, int64_t time_ns)
{
    if (store->count - store->oldest >= store->capacity)
        evict(store, 1);
    if (store->count - store->oldest + 2 > store->times_capacity && !grow_times(store)) {
        if (!store->times)
            return false;
        evict(store, 1);
    }
    if (store->count == 0)
        store->origin_ns = time_ns;
    else
        time_ns = max64(time_ns, add_saturating(store_time(store, store->count - 1), 1));
    store->count++;
    store_extend_sample(store, time_ns);
    return true;
}

void store_extend_sample(struct store *store, int64_t time_ns)
{
    store->times[store_newest(store) & (store->times_capacity - 1)] = time_ns;
}

static int64_t kept_time_at(const void *store, int64_t place)
{
    return store_time(store, ((const struct store *)store)->oldest + place);
}

/* The first kept sample after `time_ns`, or `count`. */
static int64_t first_after(const struct store *store, int64_t time_ns)
{
    int64_t kept = store->count - store->oldest;

    if (kept <= 0 || time_ns < store_time(store, store->oldest))
        return store->oldest;
    return store->oldest + 1 + search_rising(kept_time_at, store, kept, time_ns);
}

struct range store_window(const struct store *store, int64_t start_ns, int64_t end_ns)
{
    return (struct range){start_ns <= store->run.start_ns ? store->oldest
                                                          : first_after(store, start_ns),
                          first_after(store, end_ns) - 1};
}

static void trim_columns(struct store *store, const struct list *entities)
{
    LIST_EACH (struct entity, entity, entities, link)
        for (int i = 0; i < layouts[entity->is.scope].count; i++)
            column_trim(&entity->columns[i], &store->pool);
}

void store_trim(struct store *store)
{
    trim_columns(store, &store->living);
    trim_columns(store, &store->ended);
}

/* A column recycles its own stale blocks as it grows, so this walk is needed only at the limit.
 * It frees a sixteenth more than it must, to be rare. */
static void fit_memory_limit(struct store *store)
{
    for (;;) {
        store_trim(store);
        int64_t kept = store->count - store->oldest;
        if (store_bytes(store) <= store->memory_limit - store->memory_limit / 16 || kept <= 1)
            return;
        evict(store, max64(1, kept / 16));
    }
}

void store_finish_samples(struct store *store)
{
    trend_catch_up(store);
    if (store_bytes(store) > store->memory_limit)
        fit_memory_limit(store);
    column_pool_shrink(&store->pool, store->memory_limit - store_bytes(store));
}

static char *copy_name(const char *name)
{
    char clean[ENTITY_NAME_MAX + 1];
    text_clean(span_from(name), clean, sizeof clean);
    return strdup(clean);
}

struct entity *store_add_entity(struct store *store, const struct identity *identity, int64_t first)
{
    const struct layout *layout = &layouts[identity->scope];
    struct entity *entity = malloc(entity_size(identity->scope));

    if (!entity) {
        store->pool.failures++;
        return NULL;
    }
    *entity = (struct entity){.is = *identity,
                              .first = first,
                              .last = ALIVE,
                              .ended_at = ALIVE,
                              .described_at = first,
                              .changed_at = first};
    for (int i = 0; i < layout->count; i++) {
        enum metric_id id = layout->metric[i];
        bool is_known = metric_is_counter(id) && !metrics[id].is_optional &&
                        (store->run.is_inspected || !metrics[id].needs_inspection);
        column_init(&entity->columns[i], is_known ? 0 : UNKNOWN);
        entity->columns[i].peak = entity->columns[i].base;
    }
    entity->is.uid = identity->uid ? identity->uid : store->next_uid++;
    entity->is.name = copy_name(identity->name);
    if (layout->trend_count)
        entity->trend = calloc(1, trend_bytes(identity->scope));
    if (!entity->is.name || (layout->trend_count && !entity->trend) ||
        !intmap_put(&store->by_uid, entity->is.uid, entity)) {
        free_entity(store, entity);
        store->pool.failures++;
        return NULL;
    }
    list_append(&store->living, &entity->link);
    return entity;
}

void store_rename(struct store *store, struct entity *entity, const char *name)
{
    if (!entity || entity->last != ALIVE || strcmp(entity->is.name, name) == 0)
        return;
    char *copy = copy_name(name);
    if (!copy) {
        store->pool.failures++;
        return;
    }
    free(entity->is.name);
    entity->is.name = copy;
    entity->described_at = entity->changed_at = max64(entity->first, store_newest(store));
}

void store_set_fact(struct store *store, struct entity *entity, enum attribute_id id,
                    int64_t number, struct span text)
{
    if (!entity || entity->last != ALIVE || store_refuses(store, id))
        return;
    store->pool.failures += !facts_set(&entity->facts, id, number, text);
    entity->described_at = entity->changed_at = max64(entity->first, store_newest(store));
}

void store_set_number(struct store *store, struct entity *entity, enum attribute_id id,
                      int64_t number)
{
    if (!entity || entity_number(entity, id) == number)
        return;
    store_set_fact(store, entity, id, number, (struct span){0});
    if (attribute_table[id].metric) {
        store_set(store, entity, attribute_table[id].metric, number);
        entity_column(entity, attribute_table[id].metric)->peak =
            number; /* the latest, not the most */
    }
}

static bool add_to_ledger(const struct store *store, struct ledger *ledger,
                          const struct entity *entity)
{
    int64_t newest_ns = store->count ? store_time(store, store_newest(store)) : 0;
    return ledger_add_entity(ledger, entity, (store->origin_ns - store->run.start_ns) / NS_PER_US,
                             (newest_ns - store->run.start_ns) / NS_PER_US);
}

void store_end_entity(struct store *store, struct entity *entity, int64_t last)
{
    if (!entity || entity->last != ALIVE)
        return;
    entity->last = max64(last, entity->first);
    entity->ended_at = entity->changed_at = max64(entity->last, store_newest(store));
    store->pool.failures += !add_to_ledger(store, &store->ledger, entity);
    list_remove(&store->living, &entity->link);
    list_append(&store->ended, &entity->link);
    store->ended_bytes += entity_bytes(entity);
}

bool store_make_ledger(const struct store *store, struct ledger *out)
{
    bool whole = ledger_copy(out, &store->ledger);
    LIST_EACH (struct entity, entity, &store->living, link)
        whole &= add_to_ledger(store, out, entity);
    return whole;
}

struct entity *store_find(const struct store *store, enum scope scope, int64_t id)
{
    LIST_EACH (struct entity, entity, &store->living, link)
        if (entity->is.scope == scope && (id == UNKNOWN || entity->is.id == id))
            return entity;
    return NULL;
}

int64_t store_total_of(const struct store *store, enum scope scope, enum metric_id metric)
{
    const struct entity *entity = store_find(store, scope, UNKNOWN);
    return entity ? entity_total(entity, metric) : UNKNOWN;
}

void store_set_at(struct store *store, struct entity *entity, enum metric_id metric, int64_t sample,
                  int64_t value)
{
    struct column *column = entity_column(entity, metric);

    if (column->last == value)
        return;
    /* A counter that is unknown from its first sample has no total, rather than a total of 0. */
    if (value == UNKNOWN && sample <= entity->first && column->peak == 0)
        column->peak = UNKNOWN;
    column_set(column, &store->pool, sample, value);
    entity->changed_at = sample;
}

void store_set(struct store *store, struct entity *entity, enum metric_id metric, int64_t value)
{
    if (entity)
        store_set_at(store, entity, metric, store_newest(store), value);
}

void store_add(struct store *store, struct entity *entity, enum metric_id metric, int64_t amount)
{
    if (!entity)
        return;
    struct column *column = entity_column(entity, metric);
    int64_t value = add_saturating(max64(0, column->peak), amount);

    if (column->last != value) {
        column_set(column, &store->pool, store_newest(store), value);
        entity->changed_at = store_newest(store);
    }
}

bool store_set_level(struct store *store, int64_t sample, uint32_t spot, uint32_t level)
{
    return call_tree_set_level(&store->calls, sample, store_time(store, max64(0, sample - 1)), spot,
                               level);
}

int64_t store_late_floor(const struct store *store)
{
    int64_t newest = store_newest(store);
    int64_t floor = first_after(store, store_time(store, newest) - LATE_NS_MAX);
    return min64(newest, max64(max64(floor, 1), newest - LATE_SAMPLES_MAX + 1));
}

void store_add_late(struct store *store, struct entity *entity, enum metric_id metric,
                    int64_t first, const int64_t *amounts)
{
    int64_t values[LATE_SAMPLES_MAX];
    int64_t newest = store_newest(store);
    int64_t added = 0;

    if (!entity)
        return;
    struct column *column = entity_column(entity, metric);
    for (; first < newest && (first < entity->first || (*amounts == 0 && added == 0)); first++)
        added += *amounts++;
    if (first == newest || column->last == UNKNOWN) {
        for (; first <= newest; first++)
            added += *amounts++;
        store_add(store, entity, metric, added);
        return;
    }

    column_read(column, first, newest - first + 1, values);
    column_truncate(column, &store->pool, first);
    for (int64_t i = 0; i <= newest - first; i++) {
        added += amounts[i];
        column_set(column, &store->pool, first + i,
                   values[i] == UNKNOWN ? UNKNOWN : add_saturating(values[i], added));
    }
    if (column->rewritten_from == NO_SAMPLE || first < column->rewritten_from)
        column->rewritten_from = first;
    entity->changed_at = newest;
    trend_revise(store, entity, metric, first);
}

void store_add_event(struct store *store, const struct event *event)
{
    struct event_log *log = &store->events;

    store->pool.failures += !tally_add(&store->tally, event);
    /* A flood of events must not push the samples out. */
    while (log->bytes > store_event_limit(store) && log->oldest < log->count)
        event_log_drop_before(log, log->oldest + EVENTS_PER_BLOCK);
    store->pool.failures += !event_log_add(log, event);
}
