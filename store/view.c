#include "store/view.h"

#include "base/error.h"
#include "store/holders.h"

/* One call of view_take. */
struct slab {
    const struct store *from;
    struct range range;
    int64_t target[SERIES_READ_MAX]; /* the view's sample for each of the range's */
    int64_t newest_before;           /* the view's newest sample before this slab */
};

void view_init(struct view *view, const struct query *query, view_consumer *consume, void *context)
{
    *view = (struct view){.query = *query, .consume = consume, .context = context};
    store_init(&view->store, INT64_MAX, INT64_MAX);
}

void view_free(struct view *view)
{
    store_free(&view->store);
}

static bool take_times(struct view *view, struct slab *slab)
{
    struct store *store = &view->store;
    const struct store *from = slab->from;
    int64_t origin_ns = max64(view->query.start_ns, from->run.start_ns);

    if (store->count == 0) {
        if (!run_copy(&store->run, &from->run))
            return false;
        store->is_window =
            view->query.start_ns > from->run.start_ns || view->query.end_ns != INT64_MAX;
        view->open_step = UNKNOWN;
        if (slab->range.first > 0) {
            if (!store_add_sample(store, store_time(from, slab->range.first - 1)))
                return false;
            store_drop_before(store, 1);
            store->tally.devices.from_ns = store->tally.devices.blind_until_ns = store->origin_ns;
        }
    }
    slab->newest_before = store_newest(store);
    for (int64_t sample = slab->range.first; sample <= slab->range.last; sample++) {
        int64_t time_ns = store_time(from, sample);
        int64_t step = 0;
        if (view->query.step_ns && time_ns > origin_ns)
            step = (time_ns - origin_ns - 1) / view->query.step_ns + 1;
        if (view->query.step_ns && step == view->open_step)
            store_extend_sample(store, time_ns);
        else if (!store_add_sample(store, time_ns))
            return false;
        view->open_step = step;
        slab->target[sample - slab->range.first] = store_newest(store);
    }
    return true;
}

static void take_column(struct store *store, struct column *to, const struct column *from,
                        bool keeps_peak, const int64_t *target, struct range range,
                        int64_t open_sample)
{
    int64_t values[SERIES_READ_MAX];
    int64_t count = range.last - range.first + 1;

    if (from->last_sample <= range.first && (!keeps_peak || from->last == to->last))
        count = 1;
    column_read(from, range.first, count, values);
    for (int64_t i = 0; i < count; open_sample = target[i++]) {
        bool merges = keeps_peak && target[i] == open_sample;
        column_set(to, &store->pool, target[i], merges ? max64(values[i], to->last) : values[i]);
    }
}

/* The run's own peak has its holders already, with their names as they were then. */
static void take_holders(struct view *view, struct entity *to, const struct entity *tree,
                         const struct store *store, int64_t sample)
{
    const char *known = facts_text(tree->facts, A_PEAK_HOLDERS);
    const char *stacks = facts_text(tree->facts, A_PEAK_STACKS);
    bool is_of_run = known && entity_number(tree, A_PEAK_TIME) == entity_number(to, A_PEAK_TIME);
    struct holders holders = {0};

    store_set_fact(&view->store, to, A_PEAK_STACKS, UNKNOWN,
                   is_of_run && stacks ? span_from(stacks) : (struct span){0});
    if (is_of_run) {
        store_set_fact(&view->store, to, A_PEAK_HOLDERS, UNKNOWN, span_from(known));
        return;
    }
    for (const struct entity *each = NULL; (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_PROCESS && each->first <= sample && sample <= each->last)
            holders_offer(&holders, &each->is, facts_text(each->facts, A_MEMORY_OPERATOR),
                          column_at(entity_column(each, M_MEMORY_PART), sample));
    holders_store(&holders, &view->store, to);
}

/* Call it before the columns are taken. */
static void take_peak(struct view *view, struct entity *to, const struct entity *from,
                      const struct store *store, struct range range)
{
    int64_t values[SERIES_READ_MAX];
    int64_t undated = entity_number(from, A_UNDATED_PEAK);

    if (undated != UNKNOWN && view->query.start_ns <= store->run.start_ns &&
        view->query.end_ns == INT64_MAX)
        store_set_number(&view->store, to, A_UNDATED_PEAK, undated);
    if (entity_number(from, A_PEAK_TIME) == UNKNOWN) /* only a tree has one */
        return;
    int64_t peak = entity_column(to, M_MEMORY_NEEDED)->peak;
    column_read(entity_column(from, M_MEMORY_NEEDED), range.first, range.last - range.first + 1,
                values);
    int64_t highest = NO_SAMPLE;
    for (int64_t sample = range.first; sample <= range.last; sample++) {
        if (values[sample - range.first] <= peak)
            continue;
        peak = values[sample - range.first];
        highest = sample;
    }
    if (highest == NO_SAMPLE)
        return;
    store_set_number(&view->store, to, A_PEAK_TIME,
                     store_time(store, highest) - store->run.start_ns);
    take_holders(view, to, from, store, highest);
}

/* The gauges of waits are ids and times, of which a step keeps the last. */
static bool has_peak(enum metric_id id)
{
    return !metric_is_counter(id) && !metrics[id].needs_inspection;
}

static void take_entity(struct view *view, const struct slab *slab, const struct entity *from)
{
    const struct query *query = &view->query;
    const struct layout *layout = &layouts[from->is.scope];
    struct store *store = &view->store;
    struct range range = series_range(from, slab->range);

    if (range.last < range.first || (query->scopes && !(query->scopes & 1U << from->is.scope)) ||
        (query->has_id && from->is.id != query->id))
        return;
    const int64_t *target = &slab->target[range.first - slab->range.first];
    struct entity *to = intmap_get(&store->by_uid, from->is.uid);
    int64_t open_sample = to ? slab->newest_before : NO_SAMPLE;

    if (!to && !(to = store_add_entity(store, &from->is, target[0])))
        return;
    if (to->last != ALIVE || to->is.scope != from->is.scope)
        return;
    take_peak(view, to, from, slab->from, range);
    for (int i = 0; i < layout->count; i++) {
        if (open_sample == NO_SAMPLE)
            column_init(&to->columns[i], column_at(&from->columns[i], range.first - 1));
        take_column(store, &to->columns[i], &from->columns[i], has_peak(layout->metric[i]), target,
                    range, open_sample);
    }
    store_rename(store, to, from->is.name);
    store->pool.failures += !facts_copy(&to->facts, from->facts, true);
    if (add_saturating(store->run.start_ns, entity_number(to, A_END)) > query->end_ns)
        store_set_number(store, to, A_END, UNKNOWN);
    to->changed_at = -view->takes; /* marks it as present in this slab */
    if (from->last < slab->range.last)
        store_end_entity(store, to, target[range.last - range.first]);
}

static void take_events(struct store *store, const struct slab *slab)
{
    const struct event_log *log = &slab->from->events;

    for (struct event_range range = event_log_find(log, slab->range.first, slab->range.last);
         range.first < range.end; range.first++) {
        struct event event = *event_log_at(log, range.first);
        event.sample = slab->target[event.sample - slab->range.first];
        store_add_event(store, &event);
    }
}

struct range view_slab(const struct view *view, const struct store *from, struct range range)
{
    enum { ENTITY_SAMPLES_MAX = 100000, EVENTS_MAX = 1 << 15 };
    int64_t entities = (int64_t)(from->living.count + from->ended.count) + 1;

    range.last = min64(
        range.last, range.first + clamp64(ENTITY_SAMPLES_MAX / entities, 16, SERIES_READ_MAX) - 1);
    if (view->query.wants_events)
        range.last = event_log_fit(&from->events, range.first, range.last, EVENTS_MAX);
    return range;
}

int view_take(struct view *view, const struct store *from, struct range range)
{
    struct slab slab = {.from = from, .range = range};
    struct store *store = &view->store;

    if (range.last < range.first)
        return 0;
    view->takes++;
    view->samples += range.last - range.first + 1;
    if (view->only_peeks)
        return view->peek(view->peek_context, from, range);
    if (!take_times(view, &slab))
        return error_no_memory();
    for (const struct entity *entity = NULL; (entity = store_next_entity(from, entity));)
        take_entity(view, &slab, entity);
    LIST_EACH_SAFE (struct entity, entity, &store->living, link)
        if (entity->changed_at != -view->takes)
            store_end_entity(store, entity, slab.newest_before);
    if (view->query.wants_events)
        take_events(store, &slab);
    if (view->query.wants_stacks)
        store->pool.failures += !call_tree_take(&store->calls, from, range.first, range.last);
    store_finish_samples(store);
    if (store->pool.failures)
        return error_no_memory();
    return view->peek ? view->peek(view->peek_context, from, range) : 0;
}

static int deliver_before(struct view *view, int64_t end)
{
    struct store *store = &view->store;
    int status = 0;

    for (int64_t first = store->oldest; view->consume && !status && first < end;
         first += SERIES_READ_MAX)
        status = view->consume(view->context, store,
                               (struct range){first, min64(first + SERIES_READ_MAX, end) - 1});
    return status;
}

int view_deliver(struct view *view)
{
    /* With a step, more may yet be merged into the newest sample. */
    int64_t end = view->store.count - (view->query.step_ns != 0);
    int status = deliver_before(view, end);
    store_drop_before(&view->store, end);
    return status;
}

int view_fill(struct view *view, struct view_source source)
{
    int status = source.scan(source.self, view);
    return status ? status : deliver_before(view, view->store.count);
}
