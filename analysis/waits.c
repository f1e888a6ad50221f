#include "analysis/waits.h"

#include <stdlib.h>

#include "base/text.h"

enum { OBJECTS_MAX = 8, SMALL_IS_ONE_IN = 20 };

static int compare_kinds(const struct wait_row *a, const struct wait_row *b)
{
    int order = text_compare(a->operator_name, b->operator_name);
    return order ? order : compare64(a->state, b->state);
}

static int compare_objects(const void *a, const void *b)
{
    int order = compare_kinds(a, b);
    return order ? order
                 : text_compare(((const struct wait_row *)a)->on, ((const struct wait_row *)b)->on);
}

static int compare_lengths(const void *a, const void *b)
{
    int order = compare64(((const struct wait_row *)b)->us, ((const struct wait_row *)a)->us);
    return order ? order : compare_objects(a, b);
}

static void merge_alike(struct wait_rows *rows)
{
    size_t kept = 0;

    qsort(rows->items, rows->count, sizeof *rows->items, compare_objects);
    for (struct wait_row *row = rows->items; row < rows->items + rows->count; row++) {
        struct wait_row *into = kept ? &rows->items[kept - 1] : NULL;
        if (!into || compare_objects(into, row)) {
            rows->items[kept++] = *row;
            continue;
        }
        int64_t us = add_saturating(into->us, row->us);
        struct wait_row *dropped = row->longest_us > into->longest_us ? into : row;
        free(dropped->on);
        *into = dropped == into ? *row : *into;
        into->us = us;
    }
    rows->count = kept;
}

static size_t depth_of(const char *on)
{
    size_t depth = on != NULL;

    for (; on && *on; on++)
        depth += *on == '/' && on[1];
    return depth;
}

/* Of an operator's and a state's small rows, the deepest paths go first. */
static bool widen_small(struct wait_row *first, const struct wait_row *end)
{
    int64_t us = 0;
    size_t deepest = 0;

    for (const struct wait_row *row = first; row < end; row++)
        us = add_saturating(us, row->us);
    for (const struct wait_row *row = first; row < end; row++)
        if (row->us < us / SMALL_IS_ONE_IN)
            deepest = (size_t)max64((int64_t)deepest, (int64_t)depth_of(row->on));
    for (struct wait_row *row = first; row < end; row++)
        if (row->us < us / SMALL_IS_ONE_IN && depth_of(row->on) == deepest)
            wait_widen(&row->on);
    return deepest;
}

static bool widen_crowds(struct wait_rows *rows)
{
    const struct wait_row *last = rows->items + rows->count;
    bool has_widened = false;

    for (struct wait_row *first = rows->items, *end = first; first < last; first = end) {
        while (end < last && compare_kinds(first, end) == 0)
            end++;
        has_widened |= end - first > OBJECTS_MAX && widen_small(first, end);
    }
    return has_widened;
}

static bool add_row(struct wait_rows *rows, const struct row *from, bool is_other)
{
    const struct fact *facts = is_other ? NULL : from->facts;
    const char *on = wait_on(facts);
    int64_t us = *row_total(from, from->is.scope == SCOPE_WALL ? M_WALL_TIME : M_TASKS_TIME);
    struct wait_row row = {is_other || !*from->is.name ? NULL : from->is.name,
                           wait_state_of(facts),
                           .is_on_operator = !facts_text(facts, A_ON),
                           .through = facts_text(facts, A_THROUGH),
                           .is_inferred = facts_number(facts, A_INFERRED, 0) > 0,
                           .us = us,
                           .longest_us = us};

    if (us <= 0)
        return true;
    rows->total_us = add_saturating(rows->total_us, us);
    if ((!on || (row.on = strdup(on))) &&
        ARRAY_APPEND(rows->items, rows->count, rows->capacity, row))
        return true;
    free(row.on);
    return false;
}

bool wait_rows_make(struct wait_rows *rows, const struct store *store, const struct ledger *ledger,
                    enum book book)
{
    const struct page *page = &ledger->pages[book];
    bool is_whole = true;

    *rows =
        (struct wait_rows){.is_known = store->run.is_inspected && store->run.mode != RUN_SYSTEM};
    for (size_t i = 0; i < page->count; i++)
        is_whole &= add_row(rows, page->rows[i], false);
    if (page->other)
        is_whole &= add_row(rows, page->other, true);
    if (rows->count == 0)
        return is_whole;
    do
        merge_alike(rows);
    while (widen_crowds(rows));
    qsort(rows->items, rows->count, sizeof *rows->items, compare_lengths);
    return is_whole;
}

void wait_rows_free(struct wait_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        free(rows->items[i].on);
    free(rows->items);
    *rows = (struct wait_rows){0};
}

int64_t wait_rows_total_us(const struct wait_rows *rows, const char *operator_name)
{
    int64_t us = 0;

    for (size_t i = 0; i < rows->count; i++)
        if (wait_row_is_of(&rows->items[i], operator_name))
            us = add_saturating(us, rows->items[i].us);
    return us;
}
