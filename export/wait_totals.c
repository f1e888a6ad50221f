#include "export/wait_totals.h"

#include "base/error.h"
#include "store/task_time.h"
#include "store/view.h"

int64_t *wait_totals_of(const struct wait_totals *totals, const char *operator_name)
{
    return intmap_get(&totals->by_operator, intmap_text_key(operator_name));
}

static bool add(struct wait_totals *totals, const char *operator_name, const struct fact *facts,
                int64_t us)
{
    int64_t *by_state = wait_totals_of(totals, operator_name);
    enum wait_state state = wait_state_of(facts);

    if (!by_state &&
        !(by_state = intmap_add_new(&totals->by_operator, intmap_text_key(operator_name),
                                    WAIT_STATE_COUNT * sizeof *by_state)))
        return false;
    by_state[state] = add_saturating(by_state[state], us);
    return true;
}

static int64_t until_us(const struct store *store, const struct entity *wait, int64_t sample)
{
    return sample < wait->first ? 0 : max64(0, task_time_until_us(store, wait, sample));
}

int wait_totals_take(void *context, const struct store *store, struct range range)
{
    const struct page *page = &store->ledger.pages[BOOK_WAITS];
    struct wait_totals *totals = context;
    bool is_whole = true;

    wait_totals_free(totals);
    for (size_t i = 0; i < page->count; i++)
        is_whole &= add(totals, page->rows[i]->is.name, page->rows[i]->facts,
                        max64(0, *row_total(page->rows[i], M_TASKS_TIME)));
    for (const struct entity *wait = NULL; (wait = store_next_entity(store, wait));) {
        if (wait->is.scope != SCOPE_WAIT || wait->last <= range.last)
            continue;
        /* The store may be ahead of the range, so that the ledger has too much. */
        int64_t booked_us = wait->last == ALIVE ? 0 : until_us(store, wait, wait->last);
        is_whole &=
            add(totals, wait->is.name, wait->facts, until_us(store, wait, range.last) - booked_us);
    }
    return is_whole ? 0 : error_no_memory();
}

void wait_totals_free(struct wait_totals *totals)
{
    intmap_free_all(&totals->by_operator);
}
