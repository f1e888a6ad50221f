#include "base/heap.h"

int heap_compare(const void *a, const void *b)
{
    const struct heap_entry *first = a;
    const struct heap_entry *second = b;

    for (size_t i = 0; i < COUNT_OF(first->keys); i++)
        if (first->keys[i] != second->keys[i])
            return compare64(first->keys[i], second->keys[i]);
    return 0;
}

static bool is_less(const void *a, const void *b)
{
    return heap_compare(a, b) < 0;
}

bool heap_push(struct heap *heap, struct heap_entry entry)
{
    if (!array_reserve(&heap->entries, &heap->capacity, heap->count + 1, sizeof entry))
        return false;
    heap_add(heap->entries, heap->count++, &entry, sizeof entry, is_less);
    return true;
}

void *heap_pop(struct heap *heap)
{
    if (heap->count == 0)
        return NULL;
    void *least = heap->entries[0].value;
    heap->count--;
    heap_replace_top(heap->entries, heap->count, &heap->entries[heap->count], sizeof *heap->entries,
                     is_less);
    return least;
}
