/* Places time that was learned late into the earlier samples that have room for it. */
#pragma once

#include "store/store.h"

struct spread {
    int64_t first;
    int64_t *amounts; /* from `first` to the newest sample; points into `slots` */
    int64_t placed;
    int64_t slots[LATE_SAMPLES_MAX];
};

/* Fills from the newest sample back to `floor`. For cpu.system, the room in a sample is its user
 * time. Otherwise it is `cores` times its length, less what the entity ran, and for a thread,
 * waited. */
void spread_plan(struct spread *spread, const struct store *store, const struct entity *entity,
                 enum metric_id metric, int64_t amount_us, int64_t cores, int64_t floor);

/* Copies `wanted`, and moves to earlier samples what `entity` has no room for on `cores`. What
 * finds no room there either is left out. */
void spread_fit(struct spread *spread, const struct spread *wanted, const struct store *store,
                const struct entity *entity, int64_t cores);

/* Shares what found no room among the samples that were tried, by their lengths. */
void spread_force_evenly(struct spread *spread, const struct store *store, int64_t amount_us);

/* Shrinks it to at most `part_us`, evenly. */
void spread_keep_part(struct spread *spread, int64_t part_us);

/* Puts what found no room into the newest sample. */
static inline void spread_force(struct spread *spread, int64_t amount_us)
{
    spread->slots[LATE_SAMPLES_MAX - 1] += amount_us - spread->placed;
    spread->placed = amount_us;
}

static inline void spread_apply(const struct spread *spread, struct store *store,
                                struct entity *entity, enum metric_id metric)
{
    if (spread->placed)
        store_add_late(store, entity, metric, spread->first, spread->amounts);
}
