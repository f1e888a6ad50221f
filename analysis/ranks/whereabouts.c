#include "analysis/ranks/whereabouts.h"

#include <stdlib.h>

#include "analysis/mpi.h"

/* What a rank's processes say of it. */
struct sighting {
    const struct row *staying; /* the one with the latest stay, or NULL */
    struct mpi_open_call call;
    int64_t end_ns;
    bool has_call, is_living;
};

static struct sighting *sighting_for(struct intmap *by_rank, int64_t rank)
{
    struct sighting *sighting = intmap_get(by_rank, rank);

    return sighting ? sighting : intmap_add_new(by_rank, rank, sizeof *sighting);
}

static bool take_process(struct intmap *by_rank, const struct store *store,
                         const struct row *process)
{
    int64_t rank = row_number(process, A_RANK), end_ns = row_number(process, A_END);
    struct sighting *sighting = rank < 0 ? NULL : sighting_for(by_rank, rank);

    if (!sighting)
        return rank < 0;
    if (row_number(process, A_STAY_SINCE) >
        (sighting->staying ? row_number(sighting->staying, A_STAY_SINCE) : UNKNOWN))
        sighting->staying = process;
    if (!sighting->has_call)
        sighting->has_call = mpi_find_open_call(&store->counters, process->is.id, &sighting->call);
    sighting->is_living |= end_ns == UNKNOWN;
    sighting->end_ns = max64(sighting->end_ns, end_ns);
    return true;
}

/* A rank that is killed for hanging wakes to die, so a stay holds for a while after it has ended.
 */
static void take_stay(struct whereabouts *out, const struct store *store, const struct row *process,
                      int64_t end_ns)
{
    const uint32_t *spot =
        call_tree_item(&store->calls, CALL_TREE_SPOTS,
                       (uint32_t)clamp64(row_number(process, A_STAY_SPOT), 0, UINT32_MAX));
    int64_t until_ns = row_number(process, A_STAY_UNTIL);

    until_ns = until_ns < 0 ? end_ns : min64(until_ns, end_ns);
    int64_t stayed_ns = until_ns - row_number(process, A_STAY_SINCE);
    if (stayed_ns <= 0 ||
        end_ns - until_ns > (out->has_ended ? min64(DYING_NS_MAX, stayed_ns / 2) : 0))
        return;
    out->state = wait_state_named(call_tree_text(&store->calls, spot[SPOT_STATE]));
    out->site = call_site_find(&store->calls, spot[SPOT_STACK], out->state);
    out->on = (char *)facts_text(process->facts, A_STAY_ON);
    out->stayed_us = stayed_ns / NS_PER_US;
    out->until_us = until_ns / NS_PER_US;
}

/* The adapter's word is exact, where looks are not. But a rank may well work between its polls. */
static void take_call(struct whereabouts *out, const struct mpi_open_call *call)
{
    if (call->is_polling && out->state == WAIT_RUNNING && out->stayed_us != UNKNOWN)
        return;
    if (out->state != WAIT_COLLECTIVE)
        out->site.frame = 0;
    out->state = WAIT_COLLECTIVE;
    text_clean(span_from(call->name), out->site.call, sizeof out->site.call);
    out->on = NULL;
    out->source = call->source;
    out->dest = call->dest;
    out->stayed_us = call->open_ns / NS_PER_US;
    out->is_polling = call->is_polling;
    out->has_ended_well = false;
}

static struct whereabouts conclude(int64_t rank, const struct sighting *sighting,
                                   const struct store *store, const struct run *run)
{
    int64_t now_ns = store_time(store, store_newest(store)) - run->start_ns;
    int64_t end_ns = sighting->is_living ? now_ns : min64(sighting->end_ns, now_ns);
    struct whereabouts out = {rank,
                              WAIT_RUNNING,
                              .source = UNKNOWN,
                              .dest = UNKNOWN,
                              .stayed_us = UNKNOWN,
                              .until_us = end_ns / NS_PER_US,
                              .has_ended = !sighting->is_living,
                              .has_ended_well = !sighting->is_living && run->exit_code == 0};

    if (sighting->staying)
        take_stay(&out, store, sighting->staying, end_ns);
    if (sighting->has_call)
        take_call(&out, &sighting->call);
    /* The job has gone on without it. */
    if (out.has_ended && !run->ended && now_ns - end_ns > DYING_NS_MAX)
        out.has_ended_well = true;
    return out;
}

static int compare_ranks(const void *a, const void *b)
{
    return compare64(((const struct whereabouts *)a)->rank, ((const struct whereabouts *)b)->rank);
}

void whereabouts_sort(struct whereabouts_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_ranks);
}

bool whereabouts_gather(struct whereabouts_list *list, const struct store *store,
                        const struct run *run)
{
    struct ledger ledger = {0};
    struct intmap by_rank = {0};
    const struct page *processes = &ledger.pages[BOOK_PROCESSES];
    bool is_whole = !store->count || store_make_ledger(store, &ledger);

    for (size_t i = 0; is_whole && i < processes->count; i++)
        is_whole = take_process(&by_rank, store, processes->rows[i]);
    for (size_t i = 0; is_whole && i < by_rank.capacity; i++) {
        if (!by_rank.slots[i].value)
            continue;
        struct whereabouts item =
            conclude(by_rank.slots[i].key, by_rank.slots[i].value, store, run);
        is_whole = whereabouts_add(list, &item);
    }
    whereabouts_sort(list);
    intmap_free_all(&by_rank);
    ledger_free(&ledger);
    return is_whole;
}

bool whereabouts_add(struct whereabouts_list *list, const struct whereabouts *item)
{
    struct whereabouts copy = *item;

    copy.on = item->on ? strdup(item->on) : NULL;
    if (!copy.on == !item->on && ARRAY_APPEND(list->items, list->count, list->capacity, copy))
        return true;
    free(copy.on);
    return false;
}

void whereabouts_free(struct whereabouts_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].on);
    free(list->items);
    *list = (struct whereabouts_list){0};
}
