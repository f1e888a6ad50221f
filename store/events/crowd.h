/* The names that have no row in a full tally, watched for one that outgrows a row. */
#pragma once

#include "store/events/event.h"

enum { CROWD_SLOTS = 4096, CROWD_BITS = 1 << 18 };

struct crowd {
    struct crowd_slot {
        int64_t key, ns;
    } slots[CROWD_SLOTS];
    uint8_t seen[CROWD_BITS / 8];
    int64_t bar_ns[2]; /* no row that a name could take is lighter: of the host's, and of CUDA's */
};

/* Returns time that the name has surely had. Names that share a slot wear each other down, so the
 * heaviest stays. */
static inline int64_t crowd_weigh(struct crowd *crowd, int64_t key, int64_t ns)
{
    struct crowd_slot *slot = &crowd->slots[(uint64_t)key % CROWD_SLOTS];

    if (slot->key == key)
        return slot->ns = add_saturating(slot->ns, ns);
    *slot = slot->ns > ns ? (struct crowd_slot){slot->key, slot->ns - ns}
                          : (struct crowd_slot){key, ns - slot->ns};
    return ns;
}

static inline void crowd_join(struct crowd *crowd, int64_t key)
{
    crowd->seen[(uint64_t)key % CROWD_BITS / 8] |= (uint8_t)(1 << (uint64_t)key % 8);
}

/* It may err toward true. */
static inline bool crowd_has_had(const struct crowd *crowd, int64_t key)
{
    return crowd->seen[(uint64_t)key % CROWD_BITS / 8] >> (uint64_t)key % 8 & 1;
}
