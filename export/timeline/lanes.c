#include "export/timeline/lanes.h"

#include <stdlib.h>

enum { SPILLS_MAX = 32, COMMAND_SPILLS_MAX = 256, FAN_BITS = 5 };
enum { START, LENGTH, LABEL, ID, FIELDS };

static struct lane *add_lane(struct lanes *lanes, struct lane lane)
{
    if (!array_reserve(&lanes->items, &lanes->capacity, lanes->count + 1, sizeof(struct lane *)) ||
        !(lanes->items[lanes->count] = malloc(sizeof lane)))
        return NULL;
    *lanes->items[lanes->count] = lane;
    return lanes->items[lanes->count++];
}

/* This and lane_for take a struct for each event, which is slow to pass to a real call. */
__attribute__((always_inline)) static inline bool add_bar(struct lane *lane, struct bar bar)
{
    if (!lane)
        return false;
    lane->is_tangled |= bar.start_ns < lane->last_end_ns;
    lane->last_end_ns = bar.end_ns;
    return packed_add(
        &lane->bars, FIELDS,
        (const int64_t[]){bar.start_ns, bar.end_ns - bar.start_ns, bar.label, bar.id});
}

static int64_t field_of(const struct lane *lane, size_t at, size_t field)
{
    return packed_at(&lane->bars, FIELDS, at, field);
}

struct bar lane_bar(const struct lane *lane, size_t at)
{
    int64_t start_ns = field_of(lane, at, START);
    return (struct bar){start_ns, start_ns + field_of(lane, at, LENGTH),
                        (uint32_t)field_of(lane, at, LABEL), (int32_t)field_of(lane, at, ID)};
}

static void empty(struct lane *lane)
{
    packed_free(&lane->bars);
    lane->last_end_ns = 0;
    lane->is_tangled = false;
}

static struct lane_key key_of(const struct event *event)
{
    if (event->kind == EVENT_STEP)
        return (struct lane_key){event->device, event->pid, LANE_STEPS, event->pid, 0};
    if (event->kind == EVENT_MARK)
        return (struct lane_key){event->device, event->pid, LANE_MARKS, event->tid, 0};
    return (struct lane_key){event->device, event->pid, LANE_SPANS, event->tid, event->depth};
}

__attribute__((always_inline)) static inline struct lane *lane_for(struct lanes *lanes,
                                                                   struct lane_key key)
{
    uint64_t hash = ((uint64_t)(uint32_t)key.pid << 32 | (uint32_t)key.tid) * 1000003 +
                    ((uint64_t)(uint32_t)key.device << 16) + (uint64_t)(key.depth * 4 + key.kind);
    struct lane *lane;
    while ((lane = intmap_get(&lanes->by_key, (int64_t)hash)) &&
           (lane->key.tid != key.tid || lane->key.pid != key.pid || lane->key.depth != key.depth ||
            lane->key.kind != key.kind || lane->key.device != key.device))
        hash++;
    if (lane)
        return lane;
    lane = add_lane(lanes, (struct lane){.key = key, .owner = ""});
    return lane && intmap_put(&lanes->by_key, (int64_t)hash, lane) ? lane : NULL;
}

static inline const uint32_t *place_of(struct lanes *lanes, struct bar_name name)
{
    int64_t key = name.label->key ^ name.kind ^ name.flags << 8;
    uint32_t *place = intmap_get(&lanes->by_label, key);

    if (place)
        return place;
    if (!array_reserve(&lanes->names, &lanes->name_capacity, lanes->name_count + 1, sizeof name) ||
        !(place = intmap_add_new(&lanes->by_label, key, sizeof *place)))
        return NULL;
    *place = (uint32_t)lanes->name_count;
    label_hold(name.label);
    lanes->names[lanes->name_count++] = name;
    return place;
}

bool lanes_add_command(struct lanes *lanes, struct label *label, int depth, struct bar bar)
{
    const uint32_t *place = label ? place_of(lanes, (struct bar_name){label}) : NULL;

    return place &&
           add_bar(lane_for(lanes, (struct lane_key){ON_HOST_CPU, 0, LANE_COMMANDS, 0, depth}),
                   (struct bar){bar.start_ns, bar.end_ns, *place, bar.id});
}

bool lanes_add(struct lanes *lanes, const struct event *event, int64_t origin_ns)
{
    if (event->kind == EVENT_STEP_PART)
        return true;
    const uint32_t *place =
        place_of(lanes, (struct bar_name){event->label, event->kind, event->flags & EVENT_MPI});
    int64_t start_ns = max64(event->start_ns, origin_ns);
    bool is_numbered = event->kind == EVENT_STEP && event->id >= 0 && event->id <= INT32_MAX;

    lanes->unmerged++;
    return place &&
           add_bar(lane_for(lanes, key_of(event)),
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
    int64_t id = lane->merged ? field_of(lane, at, ID) : UNKNOWN;
    return id < -1 ? &lane->merged[-2 - id] : NULL;
}

struct bar lane_span(const struct lane *lane, size_t at)
{
    const struct merged *merged = merged_of(lane, at);
    return merged ? merged->longest : lane_bar(lane, at);
}

static struct digest read_leaf(const void *owner, size_t at)
{
    const struct lane *lane = owner;
    const struct merged *merged = merged_of(lane, at);
    struct digest lengths = merged ? merged->lengths : digest_of(field_of(lane, at, LENGTH), 1, at);

    lengths.max_at = at;
    return lengths;
}

static struct digest read_leaves(const void *owner, size_t first, size_t end)
{
    const struct lane *lane = owner;
    struct digest digest = DIGEST_EMPTY;

    for (size_t at = first; at < end; at++)
        digest_add(&digest, read_leaf(lane, at));
    return digest;
}

static bool spill(struct lanes *lanes, struct lane *lane, struct bar bar)
{
    if (lane->spill + 1 == (lane->key.kind == LANE_COMMANDS ? COMMAND_SPILLS_MAX : SPILLS_MAX)) {
        lanes->crowded += bar.id < -1 ? lanes->merged[-2 - bar.id].lengths.weight : 1;
        return true;
    }
    if (!lane->next_spill)
        lane->next_spill = add_lane(lanes, (struct lane){lane->key, lane->spill + 1, lane->owner});
    return add_bar(lane->next_spill, bar);
}

/* Moves the bars that overlap an earlier one to a further lane. */
static bool untangle(struct lanes *lanes, struct lane *lane)
{
    size_t count = lane->bars.count;
    struct bar *bars = malloc(count * sizeof *bars);
    bool is_whole = bars != NULL;

    if (!bars)
        return false;
    for (size_t i = 0; i < count; i++)
        bars[i] = lane_bar(lane, i);
    qsort(bars, count, sizeof *bars, by_start);
    empty(lane);
    for (size_t i = 0; is_whole && i < count; i++)
        is_whole = lane->last_end_ns <= bars[i].start_ns ? add_bar(lane, bars[i])
                                                         : spill(lanes, lane, bars[i]);
    free(bars);
    return is_whole;
}

static bool index_lane(struct lane *lane)
{
    free(lane->pyramid.nodes);
    return pyramid_build(&lane->pyramid, (struct leaves){read_leaves, lane}, lane->bars.count,
                         FAN_BITS);
}

bool lanes_finish(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        lanes->items[i]->merged = lanes->merged;
        if ((lanes->items[i]->is_tangled && !untangle(lanes, lanes->items[i])) ||
            !index_lane(lanes->items[i]))
            return false;
    }
    if (lanes->count)
        qsort(lanes->items, lanes->count, sizeof(struct lane *), by_place);
    return true;
}

static void release_names(struct bar_name *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        label_release(names[i].label);
    free(names);
}

/* Every span may have a name of its own. */
static bool keep_only_names_of(struct lanes *lanes, struct merged *merged, size_t count)
{
    struct bar_name *names = lanes->names;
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
        merged[i].longest = lane_span(groups[i].lane, merged[i].lengths.max_at);
    }
    bool is_whole = keep_only_names_of(lanes, merged, count);
    for (size_t place = 0, i = 0; place < lanes->count; place++) {
        struct lane *lane = lanes->items[place];
        struct lane before = *lane;
        lane->bars = (struct packed){0};
        empty(lane);
        for (; is_whole && i < count && groups[i].lane == lane; i++)
            is_whole = add_bar(lane, (struct bar){lane_bar(&before, groups[i].first).start_ns,
                                                  lane_bar(&before, groups[i].end - 1).end_ns,
                                                  merged[i].longest.label, -2 - (int32_t)i});
        packed_free(&before.bars);
    }
    free(lanes->merged);
    lanes->merged = merged;
    lanes->unmerged = 0;
    return is_whole;
}

static bool borrow_lane(struct lanes *lanes, struct lane lane)
{
    lane.is_borrowed = true;
    return add_lane(lanes, lane);
}

static bool filter_lane(struct lanes *lanes, const struct lane *from, const bool *matches)
{
    struct lane *lane = add_lane(lanes, (struct lane){from->key, from->spill, from->owner});

    for (size_t i = 0; i < from->bars.count; i++)
        if (matches[field_of(from, i, LABEL)] && !add_bar(lane, lane_bar(from, i)))
            return false;
    return lane && index_lane(lane);
}

bool lanes_filter(struct lanes *lanes, const struct lanes *from, const char *text,
                  bool (*keeps)(const void *context, const struct lane *lane), const void *context)
{
    bool *matches = calloc(from->name_count + 1, sizeof *matches);
    bool is_whole = matches != NULL, has_match = false;

    for (size_t i = 0; is_whole && text && i < from->name_count; i++)
        has_match |= matches[i] = strcasestr(from->names[i].label->name, text) != NULL;
    for (size_t i = 0; is_whole && i < from->count; i++)
        is_whole = !keeps || keeps(context, from->items[i])
                       ? borrow_lane(lanes, *from->items[i])
                       : !has_match || filter_lane(lanes, from->items[i], matches);
    free(matches);
    return is_whole;
}

void lanes_free(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        if (!lanes->items[i]->is_borrowed) {
            packed_free(&lanes->items[i]->bars);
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
    return pyramid_read(&lane->pyramid, (struct leaves){read_leaves, lane}, first, end);
}

static size_t count_before(const struct lane *lane, int64_t time_ns, bool by_end)
{
    size_t low = 0, high = lane->bars.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (field_of(lane, middle, START) + (by_end ? field_of(lane, middle, LENGTH) : 0) < time_ns)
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
