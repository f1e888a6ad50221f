/* A binary heap, with the first item in `order` on top.
 *
 * heap_add and heap_replace_top work on the caller's array, of any type. They are inline so that
 * the compiler can see the order. `struct heap` is a growing one of pointers, ordered by keys. */
#pragma once

#include "base/buffer.h"

/* Whether `a` comes before `b`. */
typedef bool heap_order(const void *a, const void *b);

/* `items` holds `count`, and has room for one more. */
static inline void heap_add(void *items, size_t count, const void *item, size_t size,
                            heap_order *order)
{
    char *bytes = items;

    for (; count && order(item, bytes + (count - 1) / 2 * size); count = (count - 1) / 2)
        memcpy(bytes + count * size, bytes + (count - 1) / 2 * size, size);
    memcpy(bytes + count * size, item, size);
}

/* To remove the top, lower `count` and pass the item that was last. */
static inline void heap_replace_top(void *items, size_t count, const void *item, size_t size,
                                    heap_order *order)
{
    char *bytes = items;
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && order(bytes + (child + 1) * size, bytes + child * size);
        if (!order(bytes + child * size, item))
            break;
        memcpy(bytes + at * size, bytes + child * size, size);
    }
    memmove(bytes + at * size, item, size);
}

/* Zeroed memory is an empty one. */
struct heap {
    struct heap_entry {
        int64_t keys[3]; /* a later one breaks ties */
        void *value;
    } * entries;
    size_t count, capacity;
};

/* A qsort comparison of entries. */
int heap_compare(const void *a, const void *b);
/* False if memory ran out. */
bool heap_push(struct heap *heap, struct heap_entry entry);
/* The value with the least keys, or NULL if it is empty. */
void *heap_pop(struct heap *heap);
