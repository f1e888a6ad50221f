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

void *intmap_get(const struct intmap *map, int64_t key);
/* Adds or replaces. False if memory ran out. */
bool intmap_put(struct intmap *map, int64_t key, void *value);
void intmap_remove(struct intmap *map, int64_t key);
void intmap_free(struct intmap *map);
/* As intmap_free, and frees every value. */
void intmap_free_all(struct intmap *map);

/* A key for a name. Two names may share one. */
int64_t intmap_text_key(const char *text);
