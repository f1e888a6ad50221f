#include "cli/top/waits.h"

enum { ALL_THE_TIME = 10000, WORTH_SAYING = 500 };

static struct row *row_of(const struct entity *entity)
{
    struct row *row = row_new(&entity->is);

    if (!row || facts_copy(&row->facts, entity->facts, true))
        return row;
    row_free(row);
    return NULL;
}

static bool add_time(struct moment *moment, const struct entity *entity, enum book book,
                     enum metric_id metric, int64_t us)
{
    if (us <= 0)
        return true;
    struct row *row = row_of(entity);
    if (row)
        *row_total(row, metric) = us;
    return ledger_add_row(&moment->ledger, book, row, false);
}

static bool remember(struct moment *moment, const struct entity *wait)
{
    if (intmap_get(&moment->waits_by_id, wait->is.id))
        return true;
    struct row *row = row_of(wait);
    if (row && intmap_put(&moment->waits_by_id, wait->is.id, row))
        return true;
    row_free(row);
    return false;
}

bool waits_take(struct moment *moment, const struct store *store, struct range range)
{
    bool is_whole = true;

    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));) {
        struct range lived = series_range(entity, range);
        if (lived.last < lived.first)
            continue;
        if (entity->is.scope == SCOPE_WALL)
            is_whole &= add_time(moment, entity, BOOK_WALL, M_WALL_TIME,
                                 series_growth(entity, M_WALL_TIME, lived));
        if (entity->is.scope == SCOPE_WAIT)
            is_whole &=
                remember(moment, entity) && add_time(moment, entity, BOOK_WAITS, M_TASKS_TIME,
                                                     series_task_time_us(store, entity, lived));
    }
    wait_rows_free(&moment->wall_time);
    wait_rows_free(&moment->waits);
    return wait_rows_make(&moment->wall_time, store, &moment->ledger, BOOK_WALL) &&
           wait_rows_make(&moment->waits, store, &moment->ledger, BOOK_WAITS) && is_whole;
}

static int64_t awake(const struct item *item)
{
    return add_known(item->figures[FIGURE_RUN], item->figures[FIGURE_QUEUED]);
}

static struct shown_wait of_thread(const struct moment *moment, const struct item *thread)
{
    const struct row *wait = intmap_get(&moment->waits_by_id, thread->wait_id);

    if (!wait)
        return (struct shown_wait){thread->has_ended ? NULL : "-"};
    if (thread->has_ended || wait_state_of(wait->facts) == WAIT_RUNNING)
        return (struct shown_wait){0};
    return (struct shown_wait){wait_kinds[wait_state_of(wait->facts)].name, wait_on(wait->facts)};
}

struct shown_wait waits_of_item(const struct moment *moment, const struct item *item)
{
    const struct wait_rows *rows = &moment->waits;

    if (item->is.scope == SCOPE_THREAD)
        return of_thread(moment, item);
    if (item->is.scope != SCOPE_OPERATOR || ALL_THE_TIME - awake(item) < WORTH_SAYING)
        return (struct shown_wait){0};
    for (size_t i = 0; i < rows->count; i++)
        if (wait_row_is_of(&rows->items[i], item->name))
            return (struct shown_wait){wait_kinds[rows->items[i].state].name, rows->items[i].on};
    return (struct shown_wait){0};
}

/* Of threads that are equally busy, or all asleep, the oldest speaks. */
static bool speaks_before(const struct item *one, const struct item *other)
{
    if (one->has_ended != other->has_ended)
        return other->has_ended;
    return awake(one) != awake(other) ? awake(one) > awake(other) : one->is.uid < other->is.uid;
}

struct shown_wait waits_of_process(const struct item *process)
{
    const struct item *lead = process->threads;

    for (const struct item *thread = lead->next_thread; thread; thread = thread->next_thread)
        lead = speaks_before(thread, lead) ? thread : lead;
    return lead->wait;
}

void waits_free(struct moment *moment)
{
    wait_rows_free(&moment->wall_time);
    wait_rows_free(&moment->waits);
    ledger_free(&moment->ledger);
    for (size_t i = 0; i < moment->waits_by_id.capacity; i++)
        row_free(moment->waits_by_id.slots[i].value);
    intmap_free(&moment->waits_by_id);
}
