#include "analysis/ranks/whereabouts.h"

#include <stdlib.h>

#include "analysis/mpi.h"
#include "analysis/ranks/launchers.h"

#define LAUNCHER_PATIENCE_NS (60 * NS_PER_S) /* from a rank's death to its launcher's exit */
#define STILL_LIVING INT64_MAX

/* What a rank's processes say of it. */
struct sighting {
    const struct row *staying; /* the one with the latest stay, or NULL */
    struct mpi_open_call call;
    int caller; /* the pid that has the call, or 0 */
    int64_t end_ns;
};

static int64_t end_of(const struct row *process)
{
    return row_number(process, A_END) < 0 ? STILL_LIVING : row_number(process, A_END);
}

static bool take_end(struct intmap *by_rank, const struct row *process)
{
    int64_t rank = row_number(process, A_RANK);
    struct sighting *sighting = intmap_get(by_rank, rank);

    if (rank >= 0 && !sighting && !(sighting = intmap_add_new(by_rank, rank, sizeof *sighting)))
        return false;
    if (sighting)
        sighting->end_ns = max64(sighting->end_ns, end_of(process));
    return true;
}

/* One that its rank has outlived was of an earlier attempt. */
static void take_process(struct intmap *by_rank, const struct store *store,
                         const struct row *process)
{
    struct sighting *sighting = intmap_get(by_rank, row_number(process, A_RANK));

    if (!sighting || sighting->end_ns - end_of(process) > DYING_NS_MAX)
        return;
    if (row_number(process, A_STAY_SINCE) >
        (sighting->staying ? row_number(sighting->staying, A_STAY_SINCE) : UNKNOWN))
        sighting->staying = process;
    if (!sighting->caller && mpi_find_open_call(&store->counters, process->is.id, &sighting->call))
        sighting->caller = process->is.id;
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

    until_ns = min64(until_ns < 0 ? end_of(process) : until_ns, end_ns);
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

/* A rank may well work between its polls. */
static bool only_polls(const struct whereabouts *rank, const struct sighting *sighting,
                       const struct counters *counters)
{
    int64_t polled_ns = 0;

    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (counter->label && counter->pid == sighting->caller &&
            strcmp(counter->label->domain, "mpi.call") == 0 &&
            strcmp(counter->label->name, sighting->call.name) == 0)
            polled_ns = add_saturating(polled_ns, counter->ns);
    }
    return rank->state == WAIT_COLLECTIVE || rank->state == WAIT_TIMER ||
           polled_ns >= sighting->call.open_ns / 4;
}

/* The adapter's word is exact, where looks are not. */
static void take_call(struct whereabouts *out, const struct mpi_open_call *call)
{
    if (out->state != WAIT_COLLECTIVE)
        out->site.frame = 0;
    out->state = WAIT_COLLECTIVE;
    text_clean(span_from(call->name), out->site.call, sizeof out->site.call);
    out->on = NULL;
    out->source = call->source;
    out->dest = call->dest;
    out->stayed_us = call->open_ns / NS_PER_US;
    out->is_polling = call->is_polling;
}

/* A rank's own exit is not known, so the job must have failed, and soon after it. */
static bool may_have_died(const struct run *run, int64_t since_end_ns)
{
    if (!run->ended)
        return since_end_ns <= DYING_NS_MAX;
    return (run->exit_code > 0 || run->signal > 0) && since_end_ns <= LAUNCHER_PATIENCE_NS;
}

static struct whereabouts conclude(int64_t rank, const struct sighting *sighting,
                                   const struct store *store, const struct run *run)
{
    int64_t now_ns = store_time(store, store_newest(store)) - run->start_ns;
    int64_t end_ns = min64(sighting->end_ns, now_ns);
    bool has_ended = sighting->end_ns != STILL_LIVING;
    struct whereabouts out = {rank,
                              WAIT_RUNNING,
                              .source = UNKNOWN,
                              .dest = UNKNOWN,
                              .stayed_us = UNKNOWN,
                              .until_us = end_ns / NS_PER_US,
                              .has_ended = has_ended,
                              .has_ended_well =
                                  run->exit_code == 0 ||
                                  (has_ended && !may_have_died(run, now_ns - end_ns))};

    if (sighting->staying)
        take_stay(&out, store, sighting->staying, end_ns);
    if (sighting->caller &&
        (!sighting->call.is_polling || only_polls(&out, sighting, &store->counters)))
        take_call(&out, &sighting->call);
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
    struct intmap by_rank = {0}, launchers = {0};
    const struct page *processes = &ledger.pages[BOOK_PROCESSES];
    bool is_whole = !store->count ||
                    (store_make_ledger(store, &ledger) && launchers_find(&launchers, processes));

    for (size_t i = 0; is_whole && i < processes->count; i++)
        is_whole = take_end(&by_rank, processes->rows[i]);
    for (size_t i = 0; is_whole && i < processes->count; i++)
        take_process(&by_rank, store, processes->rows[i]);
    for (size_t i = 0; is_whole && i < by_rank.capacity; i++) {
        if (!by_rank.slots[i].value)
            continue;
        struct whereabouts item =
            conclude(by_rank.slots[i].key, by_rank.slots[i].value, store, run);
        if (waits_for_peers(item.state) || !intmap_get(&launchers, item.rank))
            is_whole = whereabouts_add(list, &item);
    }
    whereabouts_sort(list);
    intmap_free_all(&by_rank);
    intmap_free(&launchers);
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
