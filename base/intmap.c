#include "base/intmap.h"

#include <stdlib.h>

static bool grow(struct intmap *map)
{
    struct intmap grown = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *intmap_slot_of(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool intmap_put(struct intmap *map, int64_t key, void *value)
{
    if (map->count * 3 >= map->capacity * 2 && !grow(map))
        return false;
    struct intmap_slot *slot = intmap_slot_of(map, key);
    map->count += slot->value == NULL;
    *slot = (struct intmap_slot){key, value};
    return true;
}

void *intmap_add_new(struct intmap *map, int64_t key, size_t size)
{
    void *value = calloc(1, size);

    if (value && intmap_put(map, key, value))
        return value;
    free(value);
    return NULL;
}

void intmap_remove(struct intmap *map, int64_t key)
{
    if (!intmap_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(intmap_slot_of(map, key) - map->slots);

    /* Close the hole rather than mark it, so that churn never slows a look-up. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - intmap_home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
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
