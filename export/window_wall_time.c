#include "export/window_wall_time.h"

#include "base/error.h"

static bool make_rows(struct window_wall_time *wall, const struct store *store)
{
    wait_rows_free(&wall->rows);
    return wait_rows_make(&wall->rows, store, &wall->ledger, BOOK_WALL);
}

static bool add_unknown(struct ledger *ledger, int64_t us)
{
    struct row *row = row_new(&(struct identity){.scope = SCOPE_WALL, .name = ""});

    if (row)
        *row_total(row, M_WALL_TIME) = us;
    return ledger_add_row(ledger, BOOK_WALL, row, true);
}

int window_wall_time_make(struct window_wall_time *wall, const struct view *view)
{
    const struct store *store = &view->store;
    int64_t covered_ns =
        view->samples ? store_time(store, store_newest(store)) - store->origin_ns : 0;

    *wall = (struct window_wall_time){0};
    if (!store_make_ledger(store, &wall->ledger) || !make_rows(wall, store))
        return error_no_memory();
    /* Damage in a recording takes rows with it. Rounding takes under a microsecond a sample. */
    int64_t lost_us = covered_ns / NS_PER_US - wall->rows.total_us;
    if (wall->rows.is_known && lost_us > view->samples &&
        !(add_unknown(&wall->ledger, lost_us) && make_rows(wall, store)))
        return error_no_memory();
    return 0;
}

void window_wall_time_free(struct window_wall_time *wall)
{
    wait_rows_free(&wall->rows);
    ledger_free(&wall->ledger);
}
