#include "export/timeline/lanes.h"

#include <stdlib.h>

#include "base/buffer.h"

enum { SPILLS_MAX = 32, FAN_BITS = 4 };

static struct lane *add_lane(struct lanes *lanes, struct lane lane)
{
    if (!array_reserve(&lanes->items, &lanes->capacity, lanes->count + 1, sizeof(struct lane *)) ||
        !(lanes->items[lanes->count] = malloc(sizeof lane)))
        return NULL;
    *lanes->items[lanes->count] = lane;
    return lanes->items[lanes->count++];
}

static bool add_bar(struct lane *lane, struct bar bar)
{
    return lane && ARRAY_APPEND(lane->bars, lane->count, lane->capacity, bar);
}

static struct lane *lane_for(struct lanes *lanes, const struct event *event)
{
    struct lane_key key = {event->device, event->pid, LANE_SPANS, event->tid, event->depth};

    if (event->kind == EVENT_STEP)
        key = (struct lane_key){event->device, event->pid, LANE_STEPS, event->pid, 0};
    else if (event->kind == EVENT_MARK)
        key = (struct lane_key){event->device, event->pid, LANE_MARKS, event->tid, 0};
    const int parts[] = {key.device, key.pid, key.kind, key.tid, key.depth};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash * 1000003 + (uint32_t)parts[i];

    struct lane *lane;
    while ((lane = intmap_get(&lanes->by_key, (int64_t)hash)) &&
           memcmp(&lane->key, &key, sizeof key) != 0)
        hash++;
    if (lane)
        return lane;
    lane = add_lane(lanes, (struct lane){.key = key, .owner = ""});
    return lane && intmap_put(&lanes->by_key, (int64_t)hash, lane) ? lane : NULL;
}

static const uint32_t *place_of(struct lanes *lanes, struct label *label)
{
    uint32_t *place = intmap_get(&lanes->by_label, label->key);

    if (place)
        return place;
    if (!array_reserve(&lanes->names, &lanes->name_capacity, lanes->name_count + 1,
                       sizeof(struct label *)) ||
        !(place = intmap_add_new(&lanes->by_label, label->key, sizeof *place)))
        return NULL;
    *place = (uint32_t)lanes->name_count;
    lanes->names[lanes->name_count++] = label_hold(label);
    return place;
}

bool lanes_add(struct lanes *lanes, const struct event *event, int64_t origin_ns)
{
    if (event->kind == EVENT_STEP_PART)
        return true;
    const uint32_t *place = place_of(lanes, event->label);
    int64_t start_ns = max64(event->start_ns, origin_ns);
    bool is_numbered = event->kind == EVENT_STEP && event->id >= 0 && event->id <= INT32_MAX;

    lanes->unmerged++;
    return place &&
           add_bar(lane_for(lanes, event),
                   (struct bar){start_ns - origin_ns, max64(start_ns, event->end_ns) - origin_ns,
                                *place, is_numbered ? (int32_t)event->id : -1});
}

/* The longer first, so that what encloses lies above. */
static int by_start(const void *a, const void *b)
{
    const struct bar *first = a, *second = b;
    int order = compare64(first->start_ns, second->start_ns);
    return order ? order : compare64(second->end_ns, first->end_ns);
}

static int by_place(const void *a, const void *b)
{
    const struct lane *x = *(struct lane *const *)a, *y = *(struct lane *const *)b;
    const int orders[] = {compare64(x->key.device, y->key.device),
                          compare64(x->key.pid, y->key.pid),
                          compare64(x->key.kind != LANE_STEPS, y->key.kind != LANE_STEPS),
                          compare64(x->key.tid, y->key.tid),
                          compare64(x->key.kind, y->key.kind),
                          compare64(x->key.depth, y->key.depth),
                          compare64(x->spill, y->spill)};

    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static const struct merged *merged_of(const struct lane *lane, size_t at)
{
    return lane->bars[at].id < -1 ? &lane->merged[-2 - lane->bars[at].id] : NULL;
}

const struct bar *lane_span(const struct lane *lane, size_t at)
{
    const struct merged *merged = merged_of(lane, at);
    return merged ? &merged->longest : &lane->bars[at];
}

static struct digest read_leaf(const void *owner, size_t at)
{
    const struct lane *lane = owner;
    const struct merged *merged = merged_of(lane, at);
    struct digest lengths = merged
                                ? merged->lengths
                                : digest_of(lane->bars[at].end_ns - lane->bars[at].start_ns, 1, at);

    lengths.max_at = at;
    return lengths;
}

/* Moves the bars that overlap an earlier one to a further lane. */
static bool untangle(struct lanes *lanes, struct lane *lane)
{
    size_t kept = 1;

    while (kept < lane->count && lane->bars[kept - 1].end_ns <= lane->bars[kept].start_ns)
        kept++;
    if (kept >= lane->count)
        return true;
    qsort(lane->bars, lane->count, sizeof *lane->bars, by_start);
    kept = 1;
    for (size_t i = 1; i < lane->count; i++) {
        if (lane->bars[kept - 1].end_ns <= lane->bars[i].start_ns) {
            lane->bars[kept++] = lane->bars[i];
        } else if (lane->spill + 1 == SPILLS_MAX) {
            lanes->crowded += read_leaf(lane, i).weight;
        } else {
            if (!lane->next_spill)
                lane->next_spill =
                    add_lane(lanes, (struct lane){lane->key, lane->spill + 1, lane->owner});
            if (!add_bar(lane->next_spill, lane->bars[i]))
                return false;
        }
    }
    lane->count = kept;
    return true;
}

static bool index_lane(struct lane *lane)
{
    free(lane->pyramid.nodes);
    return pyramid_build(&lane->pyramid, (struct leaves){read_leaf, lane}, lane->count, FAN_BITS);
}

bool lanes_finish(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        lanes->items[i]->merged = lanes->merged;
        if (!untangle(lanes, lanes->items[i]) || !index_lane(lanes->items[i]))
            return false;
    }
    if (lanes->count)
        qsort(lanes->items, lanes->count, sizeof(struct lane *), by_place);
    return true;
}

static void release_names(struct label **names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        label_release(names[i]);
    free(names);
}

/* Every span may have a name of its own. */
static bool keep_only_names_of(struct lanes *lanes, struct merged *merged, size_t count)
{
    struct label **names = lanes->names;
    size_t name_count = lanes->name_count, done = 0;

    lanes->names = NULL;
    lanes->name_count = lanes->name_capacity = 0;
    intmap_free_all(&lanes->by_label);
    for (const uint32_t *place;
         done < count && (place = place_of(lanes, names[merged[done].longest.label])); done++)
        merged[done].longest.label = *place;
    release_names(names, name_count);
    return done == count;
}

bool lanes_merge(struct lanes *lanes, const struct group *groups, size_t count)
{
    struct merged *merged = calloc(count + 1, sizeof *merged);

    if (!merged)
        return false;
    for (size_t i = 0; i < count; i++) {
        merged[i].lengths = lane_read(groups[i].lane, groups[i].first, groups[i].end);
        merged[i].longest = *lane_span(groups[i].lane, merged[i].lengths.max_at);
    }
    bool is_whole = keep_only_names_of(lanes, merged, count);
    for (size_t place = 0, i = 0; place < lanes->count; place++) {
        struct lane *lane = lanes->items[place];
        for (lane->count = 0; i < count && groups[i].lane == lane; i++)
            lane->bars[lane->count++] = (struct bar){lane->bars[groups[i].first].start_ns,
                                                     lane->bars[groups[i].end - 1].end_ns,
                                                     merged[i].longest.label, -2 - (int32_t)i};
        struct bar *fewer = lane->count ? realloc(lane->bars, lane->count * sizeof *fewer) : NULL;
        if (fewer) {
            lane->bars = fewer;
            lane->capacity = lane->count;
        }
    }
    free(lanes->merged);
    lanes->merged = merged;
    lanes->unmerged = 0;
    return is_whole;
}

static bool filter_lane(struct lanes *lanes, const struct lane *from, const bool *matches,
                        const char *text)
{
    int64_t id = UNKNOWN;

    if (strcasestr(from->owner, text) ||
        (span_to_int(span_from(text), &id) && (id == from->key.pid || id == from->key.tid))) {
        struct lane whole = *from;
        whole.is_borrowed = true;
        return add_lane(lanes, whole);
    }
    struct lane *lane = add_lane(lanes, (struct lane){from->key, from->spill, from->owner});
    for (size_t i = 0; i < from->count; i++)
        if (matches[from->bars[i].label] && !add_bar(lane, from->bars[i]))
            return false;
    return lane && index_lane(lane);
}

bool lanes_filter(struct lanes *lanes, const struct lanes *from, const char *text)
{
    bool *matches = calloc(from->name_count + 1, sizeof *matches);
    bool is_whole = matches != NULL;

    for (size_t i = 0; is_whole && i < from->name_count; i++)
        matches[i] = strcasestr(from->names[i]->name, text) != NULL;
    for (size_t i = 0; is_whole && i < from->count; i++)
        is_whole = filter_lane(lanes, from->items[i], matches, text);
    free(matches);
    return is_whole;
}

void lanes_free(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        if (!lanes->items[i]->is_borrowed) {
            free(lanes->items[i]->bars);
            free(lanes->items[i]->pyramid.nodes);
        }
        free(lanes->items[i]);
    }
    release_names(lanes->names, lanes->name_count);
    free(lanes->items);
    free(lanes->merged);
    intmap_free(&lanes->by_key);
    intmap_free_all(&lanes->by_label);
    *lanes = (struct lanes){0};
}

struct digest lane_read(const struct lane *lane, size_t first, size_t end)
{
    return pyramid_read(&lane->pyramid, (struct leaves){read_leaf, lane}, first, end);
}

static size_t count_before(const struct lane *lane, int64_t time_ns, bool by_end)
{
    size_t low = 0, high = lane->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((by_end ? lane->bars[middle].end_ns : lane->bars[middle].start_ns) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t lane_ended_before(const struct lane *lane, int64_t time_ns)
{
    return count_before(lane, time_ns, true);
}

size_t lane_started_before(const struct lane *lane, int64_t time_ns)
{
    return count_before(lane, time_ns, false);
}
