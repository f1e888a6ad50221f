#include "store/call_tree.h"

#include "base/text.h"
#include "store/search.h"
#include "store/store.h"

const struct call_tree_shape call_tree_shapes[CALL_TREE_TABLES] = {
    [CALL_TREE_TEXTS] = {"texts", 1, 1 << 15},
    [CALL_TREE_FRAMES] = {"frames", 6, 1 << 16},
    [CALL_TREE_STACKS] = {"stacks", 2, 1 << 17},
    [CALL_TREE_SPOTS] = {"spots", 6, 1 << 17},
};

static size_t item_bytes(enum call_tree_table table)
{
    return call_tree_shapes[table].fields * sizeof(uint32_t);
}

uint32_t call_tree_count(const struct call_tree *calls, enum call_tree_table table)
{
    return (uint32_t)max64(1, (int64_t)(calls->items[table].len / item_bytes(table)));
}

const uint32_t *call_tree_item(const struct call_tree *calls, enum call_tree_table table,
                               uint32_t id)
{
    static const uint32_t none[CALL_TREE_FIELDS_MAX];

    return id && id < call_tree_count(calls, table)
               ? (const void *)(calls->items[table].data + id * item_bytes(table))
               : none;
}

const char *call_tree_text(const struct call_tree *calls, uint32_t id)
{
    uint32_t at = *call_tree_item(calls, CALL_TREE_TEXTS, id);
    return at ? calls->letters.data + at : NULL;
}

static bool grow_with_zeros(struct buffer *buffer, size_t len)
{
    char *room = len > buffer->len ? buffer_reserve(buffer, len - buffer->len) : NULL;

    if (room) {
        memset(room, 0, len - buffer->len);
        buffer->len = len;
    }
    return buffer->len >= len;
}

bool call_tree_put(struct call_tree *calls, enum call_tree_table table, uint32_t id,
                   const uint32_t *fields)
{
    /* A caller comes before what it calls, so no file can make a stack a cycle. */
    if (id == 0 || id >= call_tree_shapes[table].limit ||
        (table == CALL_TREE_STACKS && fields[STACK_CALLER] >= id))
        return true;
    if (!grow_with_zeros(&calls->items[table], (id + 1) * item_bytes(table)))
        return false;
    memcpy(calls->items[table].data + id * item_bytes(table), fields, item_bytes(table));
    return true;
}

bool call_tree_put_text(struct call_tree *calls, uint32_t id, struct span text)
{
    struct buffer *letters = &calls->letters;

    if (id == 0 || id >= call_tree_shapes[CALL_TREE_TEXTS].limit || !text.len ||
        call_tree_text(calls, id))
        return true;
    char *room = grow_with_zeros(letters, 1) ? buffer_reserve(letters, FRAME_TEXT_MAX) : NULL;
    if (!room)
        return false;
    uint32_t at = (uint32_t)letters->len;
    text_clean(text, room, FRAME_TEXT_MAX + 1);
    letters->len += strlen(room) + 1;
    return call_tree_put(calls, CALL_TREE_TEXTS, id, &at);
}

/* The id that a new item will have, or 0. */
static uint32_t make_room(struct call_tree *calls, int64_t sample, enum call_tree_table table,
                          bool is_vital)
{
    enum { KEPT_ROOM = 4096 };
    const struct call_tree_growth *all = (const void *)calls->growth.data;
    size_t count = calls->growth.len / sizeof *all;
    struct call_tree_growth growth = {sample};

    for (enum call_tree_table each = 0; each < CALL_TREE_TABLES; each++)
        growth.counts[each] = call_tree_count(calls, each);
    if (growth.counts[table] + (is_vital ? 0 : KEPT_ROOM) >= call_tree_shapes[table].limit)
        return 0;
    if (count && all[count - 1].sample == sample)
        return growth.counts[table];
    if (!buffer_reserve(&calls->growth, sizeof growth))
        return 0;
    buffer_add(&calls->growth, &growth, sizeof growth);
    return growth.counts[table];
}

static uint32_t find_id(const struct call_tree *calls, int64_t key)
{
    return (uint32_t)(uintptr_t)intmap_get(&calls->ids, key);
}

static uint32_t remember_id(struct call_tree *calls, int64_t key, uint32_t id)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are only numbers */
    intmap_put(&calls->ids, key, (void *)(uintptr_t)id);
    return id;
}

uint32_t call_tree_intern(struct call_tree *calls, int64_t sample, enum call_tree_table table,
                          const uint32_t *fields)
{
    uint64_t key = table;

    for (size_t i = 0; i < call_tree_shapes[table].fields; i++) {
        key = (key ^ (uint64_t)fields[i] << 8) * UINT64_C(0x9E3779B97F4A7C15);
        key ^= key >> 29;
    }
    uint32_t id = find_id(calls, (int64_t)key);
    if (id ||
        !(id = make_room(calls, sample, table, table != CALL_TREE_SPOTS || !fields[SPOT_STACK])))
        return id;
    return call_tree_put(calls, table, id, fields) ? remember_id(calls, (int64_t)key, id) : 0;
}

static uint32_t intern_text(struct call_tree *calls, int64_t sample, const char *text,
                            bool is_vital)
{
    if (!text || !*text)
        return 0;
    int64_t key = intmap_text_key(text);
    uint32_t id = find_id(calls, key);
    if (id || !(id = make_room(calls, sample, CALL_TREE_TEXTS, is_vital)))
        return id;
    return call_tree_put_text(calls, id, span_from(text)) ? remember_id(calls, key, id) : 0;
}

uint32_t call_tree_intern_text(struct call_tree *calls, int64_t sample, const char *text)
{
    return intern_text(calls, sample, text, false);
}

uint32_t call_tree_intern_label(struct call_tree *calls, int64_t sample, const char *text)
{
    return intern_text(calls, sample, text, true);
}

static int64_t growth_sample(const void *all, int64_t place)
{
    return ((const struct call_tree_growth *)all)[place].sample;
}

static int64_t change_sample(const void *all, int64_t place)
{
    return ((const struct level_change *)all)[place].sample;
}

/* How many of them are before `sample`. */
static size_t count_before(int64_t (*sample_at)(const void *, int64_t), const void *all,
                           size_t count, int64_t sample)
{
    return count && sample_at(all, 0) < sample
               ? (size_t)search_rising(sample_at, all, (int64_t)count, sample - 1) + 1
               : 0;
}

void call_tree_counts_before(const struct call_tree *calls, int64_t sample,
                             uint32_t counts[CALL_TREE_TABLES])
{
    const struct call_tree_growth *all = (const void *)calls->growth.data;
    size_t count = calls->growth.len / sizeof *all;
    size_t at = count_before(growth_sample, all, count, sample);

    for (enum call_tree_table table = 0; table < CALL_TREE_TABLES; table++)
        counts[table] = at < count ? all[at].counts[table] : call_tree_count(calls, table);
}

struct spot_time *call_tree_time_of(struct call_tree *calls, uint32_t spot)
{
    if (spot == 0 || spot >= call_tree_shapes[CALL_TREE_SPOTS].limit ||
        !grow_with_zeros(&calls->times, (spot + 1) * sizeof(struct spot_time)))
        return NULL;
    return (struct spot_time *)(void *)calls->times.data + spot;
}

static int64_t total_until(const struct spot_time *time, int64_t until_ns)
{
    double span_us =
        until_ns > time->since_ns ? ((double)until_ns - (double)time->since_ns) / 1e3 : 0;
    return add_saturating(time->total_us, round64(span_us * time->level / LEVEL_OF_ONE));
}

static void move_level(struct spot_time *time, int64_t at_ns, uint32_t level)
{
    time->total_us = total_until(time, at_ns);
    time->since_ns = at_ns;
    time->level = level;
}

bool call_tree_set_level(struct call_tree *calls, int64_t sample, int64_t start_ns, uint32_t spot,
                         uint32_t level)
{
    struct spot_time *time = call_tree_time_of(calls, spot);
    struct level_change change = {sample, spot, level};

    if (!time || time->level == level)
        return time || spot == 0 || spot >= call_tree_shapes[CALL_TREE_SPOTS].limit;
    move_level(time, start_ns, level);
    if (!buffer_reserve(&calls->log, sizeof change))
        return false;
    buffer_add(&calls->log, &change, sizeof change);
    return true;
}

int64_t call_tree_total_us(const struct call_tree *calls, uint32_t spot, int64_t until_ns)
{
    const struct spot_time *times = (const void *)calls->times.data;
    return spot < calls->times.len / sizeof *times ? total_until(&times[spot], until_ns) : 0;
}

const struct level_change *call_tree_changes(const struct call_tree *calls, int64_t sample,
                                             size_t *count)
{
    const struct level_change *all = (const void *)calls->log.data;

    *count = calls->log.len / sizeof *all - calls->log_start;
    if (*count == 0)
        return NULL;
    size_t before = count_before(change_sample, all + calls->log_start, *count, sample);
    *count -= before;
    return all + calls->log_start + before;
}

void call_tree_drop_before(struct call_tree *calls, int64_t sample)
{
    struct level_change *all = (void *)calls->log.data;
    size_t count = calls->log.len / sizeof *all;

    for (; calls->log_start < count && all[calls->log_start].sample < sample; calls->log_start++)
        call_tree_time_of(calls, all[calls->log_start].spot)->oldest_level =
            all[calls->log_start].level;
    if (calls->log_start <= count / 2)
        return;
    calls->log.len = (count - calls->log_start) * sizeof *all;
    memmove(all, all + calls->log_start, calls->log.len);
    calls->log_start = 0;
}

int64_t call_tree_log_bytes(const struct call_tree *calls)
{
    return 2 * (int64_t)(calls->log.len - calls->log_start * sizeof(struct level_change));
}

void call_tree_redact_path(struct call_tree *calls, uint32_t id)
{
    const char *path = call_tree_text(calls, id);
    const char *slash = path ? strrchr(path, '/') : NULL;

    if (slash)
        call_tree_put(calls, CALL_TREE_TEXTS, id,
                      &(uint32_t){(uint32_t)(slash + 1 - calls->letters.data)});
}

static bool copy_the_rest(struct buffer *to, const struct buffer *from)
{
    if (from->len > to->len)
        buffer_add(to, from->data + to->len, from->len - to->len);
    return !to->failed;
}

bool call_tree_copy_tables(struct call_tree *to, const struct call_tree *from,
                           enum call_tree_table last)
{
    bool is_whole = copy_the_rest(&to->letters, &from->letters);

    for (enum call_tree_table table = 0; table <= last && is_whole; table++)
        is_whole = copy_the_rest(&to->items[table], &from->items[table]);
    return is_whole;
}

/* Gives every spot the level that it had before `first`. */
static void take_levels(struct call_tree *to, const struct call_tree *from, int64_t first,
                        int64_t at_ns)
{
    const struct spot_time *theirs = (const void *)from->times.data;
    struct spot_time *ours = (void *)to->times.data;
    size_t count;
    const struct level_change *changes = call_tree_changes(from, INT64_MIN, &count);

    for (size_t spot = 1; spot < from->times.len / sizeof *theirs; spot++)
        move_level(&ours[spot], at_ns, theirs[spot].oldest_level);
    for (size_t i = 0; i < count && changes[i].sample < first; i++)
        ours[changes[i].spot].level = changes[i].level;
}

bool call_tree_take(struct call_tree *to, const struct store *store, int64_t first, int64_t last)
{
    const struct call_tree *from = &store->calls;
    int64_t start_ns = store_time(store, max64(0, first - 1));
    size_t count;

    if (!call_tree_copy_tables(to, from, CALL_TREE_SPOTS) ||
        !grow_with_zeros(&to->times, from->times.len))
        return false;
    if (start_ns != to->taken_until_ns)
        take_levels(to, from, first, start_ns);
    const struct level_change *changes = call_tree_changes(from, first, &count);
    for (size_t i = 0; i < count && changes[i].sample <= last; i++)
        move_level(call_tree_time_of(to, changes[i].spot),
                   store_time(store, max64(0, changes[i].sample - 1)), changes[i].level);
    to->taken_until_ns = store_time(store, last);
    return true;
}

void call_tree_free(struct call_tree *calls)
{
    for (enum call_tree_table table = 0; table < CALL_TREE_TABLES; table++)
        buffer_free(&calls->items[table]);
    buffer_free(&calls->letters);
    buffer_free(&calls->growth);
    buffer_free(&calls->times);
    buffer_free(&calls->log);
    intmap_free(&calls->ids);
    *calls = (struct call_tree){0};
}

size_t call_tree_unwind(const struct call_tree *calls, uint32_t stack,
                        uint32_t out[STACK_DEPTH_MAX])
{
    size_t depth = 0;

    for (; stack && depth < STACK_DEPTH_MAX; depth++) {
        const uint32_t *item = call_tree_item(calls, CALL_TREE_STACKS, stack);
        out[depth] = item[STACK_FRAME];
        stack = item[STACK_CALLER];
    }
    return depth;
}
