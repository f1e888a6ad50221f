/* Reduces the bars of some lanes to a bounded number, in the two ways of Taskflow's profiler. */
#include <stdlib.h>

#include "base/heap.h"
#include "export/timeline/lanes.h"

enum { EXACT_FACTOR = 4 }; /* up to this many times the limit, every bar takes part in merging */

struct entry {
    int64_t cost;
    size_t place, first, end;
};

/* A heap with the least cost on top. Its owner makes it large enough. */
struct offers {
    struct entry *items;
    size_t count;
};

static bool costs_less(const void *a, const void *b)
{
    return ((const struct entry *)a)->cost < ((const struct entry *)b)->cost;
}

static void offer(struct offers *heap, struct entry entry)
{
    heap_add(heap->items, heap->count++, &entry, sizeof entry, costs_less);
}

static struct entry take_cheapest(struct offers *heap)
{
    struct entry top = heap->items[0], last = heap->items[--heap->count];

    heap_replace_top(heap->items, heap->count, &last, sizeof last, costs_less);
    return top;
}

bool groups_add(struct groups *groups, struct group group)
{
    return ARRAY_APPEND(groups->items, groups->count, groups->capacity, group);
}

/* Cells lie on a fixed grid, so that panning doesn't regroup the bars. */
static bool add_cells(struct group all, int64_t cell_ns, struct groups *out)
{
    for (size_t first = all.first, end; first < all.end; first = end) {
        end = first + 1;
        if (cell_ns) {
            int64_t start_ns = lane_bar(all.lane, first).start_ns;
            end = lane_started_before(all.lane,
                                      add_saturating(start_ns - start_ns % cell_ns, cell_ns));
            end = (size_t)clamp64((int64_t)end, (int64_t)first + 1, (int64_t)all.end);
        }
        /* Only a cell's last bar can be longer than the cell, and then it stands alone. */
        struct bar last = lane_bar(all.lane, end - 1);
        if (end - first > 1 && last.end_ns - last.start_ns > cell_ns)
            end--;
        if (!groups_add(out, (struct group){all.lane, first, end}))
            return false;
    }
    return true;
}

struct chain {
    struct group *groups; /* one that was merged into its left neighbour has no lane */
    size_t count;
    struct neighbours {
        size_t before, after;
    } * links;
    struct offers heap;
};

static void offer_pair(struct chain *chain, size_t left)
{
    if (left >= chain->count || chain->links[left].after >= chain->count)
        return;
    const struct group *a = &chain->groups[left], *b = &chain->groups[chain->links[left].after];
    if (a->lane == b->lane)
        offer(&chain->heap, (struct entry){lane_bar(a->lane, b->end - 1).end_ns -
                                               lane_bar(a->lane, a->first).start_ns,
                                           left, a->first, b->end});
}

static void merge_down_to(struct chain *chain, size_t limit)
{
    for (size_t i = 0; i < chain->count; i++) {
        chain->links[i] = (struct neighbours){i ? i - 1 : SIZE_MAX, i + 1};
        offer_pair(chain, i);
    }
    for (size_t remaining = chain->count; remaining > limit && chain->heap.count;) {
        struct entry pair = take_cheapest(&chain->heap);
        struct group *left = &chain->groups[pair.place];
        size_t right = chain->links[pair.place].after;
        if (!left->lane || right >= chain->count || chain->groups[right].lane != left->lane ||
            chain->groups[right].end != pair.end)
            continue; /* one of the two has grown since */
        left->end = pair.end;
        chain->groups[right].lane = NULL;
        size_t next = chain->links[pair.place].after = chain->links[right].after;
        if (next < chain->count)
            chain->links[next].before = pair.place;
        offer_pair(chain, chain->links[pair.place].before);
        offer_pair(chain, pair.place);
        remaining--;
    }
}

bool groups_cluster(const struct groups *lanes, size_t limit, int64_t cell_ns, struct groups *out)
{
    size_t total = 0, kept = 0;

    for (size_t i = 0; i < lanes->count; i++)
        total += (size_t)lane_read(lanes->items[i].lane, lanes->items[i].first, lanes->items[i].end)
                     .weight;
    for (size_t i = 0; i < lanes->count; i++)
        if (!add_cells(lanes->items[i], total > EXACT_FACTOR * limit ? cell_ns : 0, out))
            return false;
    if (out->count <= limit)
        return true;

    struct chain chain = {out->items, out->count, calloc(out->count, sizeof *chain.links),
                          .heap.items = calloc(2 * out->count, sizeof(struct entry))};
    bool has_room = chain.links && chain.heap.items;
    if (has_room)
        merge_down_to(&chain, limit);
    free(chain.links);
    free(chain.heap.items);
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].lane)
            out->items[kept++] = out->items[i];
    out->count = kept;
    return has_room;
}

static void offer_range(struct offers *heap, const struct groups *lanes, size_t place, size_t first,
                        size_t end)
{
    if (first < end)
        offer(heap, (struct entry){-lane_read(lanes->items[place].lane, first, end).max, place,
                                   first, end});
}

static int by_lane_and_time(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    if (x->place != y->place)
        return x->place < y->place ? -1 : 1;
    return (x->first > y->first) - (x->first < y->first);
}

bool groups_criticality(const struct groups *lanes, size_t limit, struct groups *out)
{
    struct offers heap = {calloc(lanes->count + limit + 1, sizeof(struct entry))};
    struct entry *longest = calloc(limit + 1, sizeof *longest);
    bool is_whole = heap.items && longest;
    size_t count = 0;

    for (size_t i = 0; is_whole && i < lanes->count; i++)
        offer_range(&heap, lanes, i, lanes->items[i].first, lanes->items[i].end);
    while (is_whole && heap.count && count < limit) {
        struct entry range = take_cheapest(&heap);
        size_t at = lane_read(lanes->items[range.place].lane, range.first, range.end).max_at;
        longest[count++] = (struct entry){0, range.place, at, at + 1};
        offer_range(&heap, lanes, range.place, range.first, at);
        offer_range(&heap, lanes, range.place, at + 1, range.end);
    }
    if (count)
        qsort(longest, count, sizeof *longest, by_lane_and_time);
    for (size_t i = 0; is_whole && i < count; i++)
        is_whole = groups_add(out, (struct group){lanes->items[longest[i].place].lane,
                                                  longest[i].first, longest[i].end});
    free(heap.items);
    free(longest);
    return is_whole;
}
