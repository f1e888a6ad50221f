#include "analysis/ranks/rank_time.h"

#include <stdlib.h>

#include "analysis/findings/activities.h"
#include "store/search.h"

static int compare_rows(const void *a, const void *b)
{
    const struct rank_row *first = a, *second = b;
    const int64_t orders[] = {compare64(first->rank, second->rank),
                              compare64(first->state, second->state),
                              compare64(first->is_collecting, second->is_collecting),
                              compare64(first->operator_name, second->operator_name),
                              compare64(first->on, second->on),
                              compare64(first->site.frame, second->site.frame)};

    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return (int)orders[i];
    return strcmp(first->site.call, second->site.call);
}

static void join_alike(struct rank_rows *rows)
{
    size_t kept = 0;

    if (!rows->count)
        return;
    qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
    for (const struct rank_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (kept && compare_rows(&rows->items[kept - 1], row) == 0)
            rows->items[kept - 1].us = add_saturating(rows->items[kept - 1].us, row->us);
        else
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

bool rank_rows_make(struct rank_rows *rows, const struct store *store)
{
    const struct call_tree *calls = &store->calls;
    struct activities activities = {calls};
    bool is_whole = true;

    for (uint32_t id = 1; store->count && id < call_tree_count(calls, CALL_TREE_SPOTS); id++) {
        const uint32_t *spot = call_tree_item(calls, CALL_TREE_SPOTS, id);
        int64_t us = call_tree_total_us(calls, id, store_time(store, store_newest(store)));
        if (spot[SPOT_KIND] < SPOT_OF_RANK || us <= 0)
            continue;
        enum wait_state state = wait_state_named(call_tree_text(calls, spot[SPOT_STATE]));
        unsigned doing = activities_of(&activities, spot[SPOT_STACK],
                                       call_tree_text(calls, spot[SPOT_OPERATOR]));
        struct rank_row row = {spot[SPOT_KIND] - SPOT_OF_RANK,
                               us,
                               state,
                               doing & ACTIVITY_COLLECTING,
                               spot[SPOT_OPERATOR],
                               spot[SPOT_ON],
                               call_site_find(calls, spot[SPOT_STACK], state)};
        if (!(doing & (ACTIVITY_LOADING | ACTIVITY_JOINING)))
            is_whole &= ARRAY_APPEND(rows->items, rows->count, rows->capacity, row);
    }
    join_alike(rows);
    is_whole &= !activities.by_frame.failed;
    activities_free(&activities);
    return is_whole;
}

static int64_t rank_at(const void *items, int64_t place)
{
    return ((const struct rank_row *)items)[place].rank;
}

struct rank_rows rank_rows_of(const struct rank_rows *rows, int64_t rank)
{
    size_t end,
        first =
            rows->count && rows->items->rank < rank
                ? (size_t)search_rising(rank_at, rows->items, (int64_t)rows->count, rank - 1) + 1
                : 0;

    for (end = first; end < rows->count && rows->items[end].rank == rank;)
        end++;
    return (struct rank_rows){end > first ? rows->items + first : NULL, end - first};
}

struct rank_time rank_time_sum(const struct rank_rows *of_one, int64_t look_us)
{
    struct rank_time time = {.look_us = look_us};

    for (size_t i = 0; i < of_one->count; i++) {
        time.rank = of_one->items[i].rank;
        time.us = add_saturating(time.us, of_one->items[i].us);
        if (of_one->items[i].state == WAIT_COLLECTIVE)
            time.collective_us = add_saturating(time.collective_us, of_one->items[i].us);
    }
    return time;
}

/* A long look counts for more of the time, so this mean is weighted by their lengths. */
int64_t rank_look_us(const struct store *store)
{
    int64_t ms = store_total_of(store, SCOPE_SAMPLER, M_LOOKED_AT_RANKS);

    return ms > 0 ? round64(1e3 * (double)store_total_of(store, SCOPE_SAMPLER, M_LOOK_SQUARES) /
                            (double)ms)
                  : store->run.interval_ns / NS_PER_US;
}

const struct rank_row *rank_rows_find_collective(const struct rank_rows *of_one)
{
    const struct rank_row *longest = NULL;

    for (size_t i = 0; i < of_one->count; i++)
        if (of_one->items[i].state == WAIT_COLLECTIVE &&
            (!longest || of_one->items[i].us > longest->us))
            longest = &of_one->items[i];
    return longest;
}
