#include "recording/encode.h"

#include "base/clock.h"
#include "recording/call_tree.h"
#include "recording/events.h"

/* Starts an array that has `more` items after these. */
static void pack_identity(msgpack_packer *packer, const struct identity *is, size_t more)
{
    msgpack_pack_array(packer, 5 + more);
    msgpack_pack_int64(packer, is->uid);
    pack_text(packer, scope_names[is->scope]);
    msgpack_pack_int(packer, is->id);
    msgpack_pack_int(packer, is->parent);
    pack_text(packer, is->name);
}

/* The last item of an entity or a row that has attributes. */
static void pack_facts(msgpack_packer *packer, const struct fact *facts)
{
    size_t count = 0;

    if (!facts)
        return;
    for (enum attribute_id id = 0; id < ATTRIBUTE_COUNT; id++)
        count += facts[id].text || facts[id].number != UNKNOWN;
    msgpack_pack_map(packer, count);
    for (enum attribute_id id = 0; id < ATTRIBUTE_COUNT; id++) {
        if (facts[id].text)
            pack_text_pair(packer, attribute_table[id].name, facts[id].text);
        else if (facts[id].number != UNKNOWN)
            pack_pair(packer, attribute_table[id].name, facts[id].number);
    }
}

static int metric_number(enum metric_id id)
{
    return (int)id - 1;
}

struct chunk {
    msgpack_packer *packer;
    const struct store *store;
    struct range range;
    bool takes_revisions;
};

/* True if it changed in the range, or was revised before it. */
static bool pack_column(const struct chunk *chunk, const struct entity *entity,
                        enum metric_id metric)
{
    enum { SLAB = 256 };
    msgpack_packer *packer = chunk->packer;
    struct range range = chunk->range;
    struct column *column = entity_column(entity, metric);
    int64_t values[SLAB];
    int64_t first = range.first;
    int64_t last = min64(range.last, column->last_sample);

    if (chunk->takes_revisions && column->rewritten_from != NO_SAMPLE) {
        first = clamp64(column->rewritten_from, chunk->store->oldest, first);
        column->rewritten_from = NO_SAMPLE;
    }
    first = max64(first, entity->first);
    if (last < first)
        return false;
    int64_t before = column_at(column, first - 1);
    while (first <= last && column_at(column, first) == before)
        first++;
    if (last < first)
        return false;

    msgpack_pack_array(packer, (size_t)(4 + last - first + 1));
    msgpack_pack_int64(packer, entity->is.uid);
    msgpack_pack_int(packer, metric_number(metric));
    msgpack_pack_int64(packer, first - range.first);
    msgpack_pack_int64(packer, before);
    for (; first <= last; first += SLAB) {
        int64_t count = min64(SLAB, last - first + 1);
        column_read(column, first, count, values);
        for (int64_t i = 0; i < count; before = values[i++])
            msgpack_pack_int64(packer, values[i] - before);
    }
    return true;
}

static uint32_t pack_columns(const struct chunk *chunk, const struct entity *entity)
{
    const struct layout *layout = &layouts[entity->is.scope];
    uint32_t count = 0;

    for (int i = 0; i < layout->count; i++)
        count += pack_column(chunk, entity, layout->metric[i]);
    return count;
}

/* One that starts, ends or is described anew in the range. */
static uint32_t pack_news(const struct chunk *chunk, const struct entity *entity)
{
    msgpack_packer *packer = chunk->packer;
    struct range range = chunk->range;
    bool ends = entity->ended_at <= range.last;

    if (entity->first < range.first && !ends &&
        (entity->described_at < range.first || entity->described_at > range.last))
        return 0;
    pack_identity(packer, &entity->is, 2 + (entity->facts != NULL));
    msgpack_pack_int64(packer, entity->first);
    pack_known(packer, ends ? entity->last : UNKNOWN);
    pack_facts(packer, entity->facts);
    return 1;
}

/* Returns how many items it packed. */
typedef uint32_t entity_packer(const struct chunk *, const struct entity *);

static void pack_changed(const struct chunk *chunk, const char *key, entity_packer *pack)
{
    msgpack_packer *packer = chunk->packer;
    const struct store *store = chunk->store;
    struct range range = chunk->range;

    pack_text(packer, key);
    struct open_array array = pack_open_array(packer);
    LIST_EACH (struct entity, entity, &store->living, link)
        if (entity->changed_at >= range.first && entity->first <= range.last)
            array.count += pack(chunk, entity);

    /* They are in the order that they ended, so the recent ones are at the back. */
    struct link *link = store->ended.last;
    while (link && link->previous &&
           LIST_ITEM(link->previous, struct entity, link)->ended_at >= range.first)
        link = link->previous;
    for (; link; link = link->next) {
        const struct entity *entity = LIST_ITEM(link, struct entity, link);
        if (entity->ended_at >= range.first && entity->first <= range.last)
            array.count += pack(chunk, entity);
    }
    pack_close_array(packer, array);
}

void encode_samples(struct store *store, struct range range, bool takes_revisions,
                    struct buffer *out)
{
    msgpack_packer *packer = &(msgpack_packer){0};
    const struct chunk chunk = {packer, store, range, takes_revisions};

    *packer = pack_into(out);
    msgpack_pack_map(packer,
                     5 + (size_t)(store->counters.count > 0) + call_tree_is_recorded(store));
    pack_pair(packer, "first", range.first);
    pack_array_pair(packer, "times", (size_t)(range.last - range.first + 1));
    for (int64_t sample = range.first; sample <= range.last; sample++)
        msgpack_pack_int64(packer, store_time(store, sample) - (sample > range.first
                                                                    ? store_time(store, sample - 1)
                                                                    : store->run.start_ns));
    pack_array_pair(packer, "clock", 2);
    msgpack_pack_int64(packer, clock_now_ns());
    msgpack_pack_int64(packer, clock_read_ns(CLOCK_REALTIME));
    pack_changed(&chunk, "entities", pack_news);
    pack_changed(&chunk, "columns", pack_columns);
    if (store->counters.count)
        counters_encode(&store->counters, range.first, packer);
    if (call_tree_is_recorded(store))
        call_tree_encode_samples(store, range, packer);
}

static void pack_run(msgpack_packer *packer, const struct run *run)
{
    pack_text(packer, "run");
    msgpack_pack_map(packer, 19);
    pack_text_pair(packer, "mode", run_mode_names[run->mode]);
    pack_text_pair(packer, "host", run->host);
    pack_pair(packer, "rank", run->rank);
    pack_pair(packer, "world_size", run->world_size);
    pack_pair(packer, "job", run->job);
    pack_pair(packer, "pid", run->pid);
    pack_pair(packer, "start_ns", run->start_ns);
    pack_pair(packer, "start_unix_ns", run->start_unix_ns);
    pack_pair(packer, "interval_ns", run->interval_ns);
    pack_pair(packer, "exit_code", run->exit_code);
    pack_pair(packer, "signal", run->signal);
    pack_text(packer, "programs");
    pack_flag(packer, run->names_programs);
    pack_text(packer, "events");
    pack_flag(packer, run->takes_events);
    pack_text(packer, "inspected");
    pack_flag(packer, run->is_inspected);
    pack_text(packer, "stacks");
    pack_flag(packer, run->has_stacks);
    pack_array_pair(packer, "neighbours", run->neighbour_count);
    for (size_t i = 0; i < run->neighbour_count; i++) {
        msgpack_pack_array(packer, 3);
        msgpack_pack_int(packer, run->neighbours[i].pid);
        pack_text(packer, run->neighbours[i].name);
        msgpack_pack_int64(packer, run->neighbours[i].millicores);
    }
    pack_text(packer, "ended");
    pack_flag(packer, run->ended);
    pack_array_pair(packer, "command", run->command_count);
    for (size_t i = 0; i < run->command_count; i++)
        pack_text(packer, run->command[i]);
    pack_array_pair(packer, "notes", run->note_count);
    for (size_t i = 0; i < run->note_count; i++) {
        msgpack_pack_array(packer, 2);
        pack_text(packer, run->notes[i].text);
        pack_flag(packer, run->notes[i].is_warning);
    }
}

static void pack_metrics(msgpack_packer *packer, const struct run *run)
{
    pack_array_pair(packer, "metrics", METRIC_COUNT - 1);
    for (enum metric_id id = 1; id < METRIC_COUNT; id++) {
        const struct metric *metric = &metrics[id];
        unsigned scopes = metric->needs_inspection && !run->is_inspected ? 0 : metric->scopes;
        msgpack_pack_map(packer, 8);
        pack_text_pair(packer, "name", metric->name);
        pack_text_pair(packer, "kind", metric_is_counter(id) ? "counter" : "gauge");
        pack_text_pair(packer, "unit", units[metric->unit].stored);
        pack_array_pair(packer, "scopes", (size_t)__builtin_popcount(scopes));
        for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
            if (scopes & 1U << scope)
                pack_text(packer, scope_names[scope]);
        pack_pair(packer, "of", metric_number(metric->of));
        pack_pair(packer, "minus", metric_number(metric->minus));
        pack_pair(packer, "per", metric_number(metric->per));
        pack_text(packer, "optional");
        pack_flag(packer, metric->is_optional);
    }
}

static void pack_living(msgpack_packer *packer, const struct store *store,
                        const struct entity *entity)
{
    const struct layout *layout = &layouts[entity->is.scope];

    pack_identity(packer, &entity->is, 4 + (entity->facts != NULL));
    msgpack_pack_int64(packer, entity->first);
    msgpack_pack_nil(packer);
    msgpack_pack_array(packer, 3 * (size_t)layout->count);
    for (int i = 0; i < layout->count; i++) {
        msgpack_pack_int(packer, metric_number(layout->metric[i]));
        msgpack_pack_int64(packer, entity->columns[i].last);
        msgpack_pack_int64(packer, entity->columns[i].peak - entity->columns[i].last);
    }
    msgpack_pack_array(packer, (size_t)layout->trend_count);
    for (int i = 0; i < layout->count; i++) {
        const int64_t *trend = entity_trend(entity, layout->metric[i]);
        if (!trend)
            continue;
        msgpack_pack_array(packer, 1 + (size_t)store->trend_count);
        msgpack_pack_int(packer, metric_number(layout->metric[i]));
        for (int mark = 0; mark < store->trend_count; mark++)
            msgpack_pack_int64(packer, trend[mark]);
    }
    pack_facts(packer, entity->facts);
}

static void pack_row(msgpack_packer *packer, const struct row *row, bool is_other)
{
    const struct layout *layout = &layouts[row->is.scope];

    pack_identity(packer, &row->is, 3 + (row->facts != NULL));
    msgpack_pack_int64(packer, row->count);
    pack_flag(packer, is_other);
    msgpack_pack_array(packer, 2 * (size_t)layout->count);
    for (int i = 0; i < layout->count; i++) {
        msgpack_pack_int(packer, metric_number(layout->metric[i]));
        msgpack_pack_int64(packer, row->totals[i]);
    }
    pack_facts(packer, row->facts);
}

static void pack_ledger(msgpack_packer *packer, const struct ledger *ledger)
{
    pack_text(packer, "ledger");
    msgpack_pack_map(packer, BOOK_COUNT);
    for (enum book book = 0; book < BOOK_COUNT; book++) {
        const struct page *page = &ledger->pages[book];
        pack_array_pair(packer, book_names[book], page->count + (page->other != NULL));
        for (size_t i = 0; i < page->count; i++)
            pack_row(packer, page->rows[i], false);
        if (page->other)
            pack_row(packer, page->other, true);
    }
}

void encode_state(const struct store *store, bool is_opening, struct buffer *out)
{
    msgpack_packer *packer = &(msgpack_packer){0};

    *packer = pack_into(out);
    msgpack_pack_map(packer, is_opening ? 3 : 9 + (size_t)call_tree_is_recorded(store));
    pack_run(packer, &store->run);
    pack_metrics(packer, &store->run);
    pack_pair(packer, "samples", is_opening ? 0 : store->count);
    if (is_opening)
        return;
    pack_pair(packer, "trend_step_ns", store->trend_step_ns);
    pack_pair(packer, "trend_count", store->trend_count);
    pack_array_pair(packer, "entities", store->living.count);
    LIST_EACH (struct entity, entity, &store->living, link)
        pack_living(packer, store, entity);
    pack_ledger(packer, &store->ledger);
    counters_encode(&store->counters, 0, packer);
    if (call_tree_is_recorded(store))
        call_tree_encode_state(store, packer);
    pack_text(packer, "tally");
    events_encode_tally(store, out);
}
