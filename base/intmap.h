/* A hash table from integers to pointers that are not NULL. Zeroed memory is an empty one. */
#pragma once

#include "base/base.h"

struct intmap {
    struct intmap_slot {
        int64_t key;
        void *value;
    } * slots;
    size_t capacity, count;
};

static inline size_t intmap_home_of(const struct intmap *map, int64_t key)
{
    return (size_t)((uint64_t)key * UINT64_C(0x9E3779B97F4A7C15) >> 32) & (map->capacity - 1);
}

static inline struct intmap_slot *intmap_slot_of(const struct intmap *map, int64_t key)
{
    size_t at = intmap_home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

/* Inline, since each MPI call makes several. */
static inline void *intmap_get(const struct intmap *map, int64_t key)
{
    return map->count ? intmap_slot_of(map, key)->value : NULL;
}

/* Adds or replaces. False if memory ran out. */
bool intmap_put(struct intmap *map, int64_t key, void *value);
/* Adds a zeroed value of that size, for a key that has none. NULL if memory ran out. */
void *intmap_add_new(struct intmap *map, int64_t key, size_t size);
void intmap_remove(struct intmap *map, int64_t key);
void intmap_free(struct intmap *map);
/* As intmap_free, and frees every value. */
void intmap_free_all(struct intmap *map);

/* A key for a name. Two names may share one. */
int64_t intmap_text_key(const char *text);
