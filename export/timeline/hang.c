/* Finds the moment of a window that best shows a hang. */
#include "export/timeline/timeline.h"

static int64_t last_stalled(const struct store *store, struct range slab)
{
    const struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    const struct column *since = tree ? entity_column(tree, M_STALLED_SINCE) : NULL;

    if (!since || (since->last == UNKNOWN && since->last_sample <= slab.first))
        return NO_SAMPLE;
    int64_t sample = stacks_choose_sample(store, slab);
    return sample != NO_SAMPLE && column_at(since, sample) != UNKNOWN ? sample : NO_SAMPLE;
}

/* Some threads may be in one while the rest of the job goes on. */
static int64_t last_deadlocked(const struct store *store, struct range slab)
{
    struct intmap deadlocks = {0};
    int64_t last = NO_SAMPLE;

    for (const struct entity *each = NULL; (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_WAIT && wait_state_of(each->facts) == WAIT_DEADLOCK)
            intmap_put(&deadlocks, each->is.id, (void *)each);
    for (const struct entity *each = NULL;
         deadlocks.count && (each = store_next_entity(store, each));) {
        struct range range = series_range(each, slab);
        for (int64_t sample = range.last;
             each->is.scope == SCOPE_THREAD && sample >= range.first && sample > last; sample--)
            if (intmap_get(&deadlocks, column_at(entity_column(each, M_WAIT_ID), sample)))
                last = sample;
    }
    intmap_free(&deadlocks);
    return last;
}

int hang_take(void *stacks, const struct store *store, struct range slab)
{
    if (!store->run.is_inspected)
        return 0;
    int64_t stalled = last_stalled(store, slab), deadlocked = last_deadlocked(store, slab);
    /* A job that is being killed leaves its deadlock a thread at a time, and is no longer stalled.
     */
    int64_t sample = stalled != NO_SAMPLE && deadlocked - stalled < 3 ? stalled : deadlocked;
    if (sample == NO_SAMPLE)
        return 0;
    stacks_free(stacks);
    int status = stacks_add(stacks, store, sample);
    return status ? status : stacks_group(stacks);
}
