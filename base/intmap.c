#include "base/intmap.h"

#include <stdlib.h>

static size_t home_of(const struct intmap *map, int64_t key)
{
    return (size_t)((uint64_t)key * UINT64_C(0x9E3779B97F4A7C15) >> 32) & (map->capacity - 1);
}

static struct intmap_slot *slot_of(const struct intmap *map, int64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

void *intmap_get(const struct intmap *map, int64_t key)
{
    return map->count ? slot_of(map, key)->value : NULL;
}

static bool grow(struct intmap *map)
{
    struct intmap grown = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *slot_of(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool intmap_put(struct intmap *map, int64_t key, void *value)
{
    if (map->count * 3 >= map->capacity * 2 && !grow(map))
        return false;
    struct intmap_slot *slot = slot_of(map, key);
    map->count += slot->value == NULL;
    *slot = (struct intmap_slot){key, value};
    return true;
}

void intmap_remove(struct intmap *map, int64_t key)
{
    if (!intmap_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot_of(map, key) - map->slots);

    /* Close the hole rather than mark it, so that churn never slows a look-up. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
}

void intmap_free(struct intmap *map)
{
    free(map->slots);
    *map = (struct intmap){0};
}

void intmap_free_all(struct intmap *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].value);
    intmap_free(map);
}

int64_t intmap_text_key(const char *text)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001B3);
    return (int64_t)(hash >> 1);
}
