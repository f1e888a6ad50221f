/* Puts the looker's stacks into the store's call tree, and keeps each spot's level. */
#include "base/files.h"
#include "sampler/waits/internal.h"

enum { ON_TEXTS_MAX = 256, RANK_SPOTS_MAX = 1 << 15 };

/* As the looker left it, and how far the newest sample's mean is from that. */
struct spot_count {
    int64_t level, pending;
    bool is_changed;
};

static uint32_t intern_text(struct tick *tick, const char *text)
{
    return call_tree_intern_text(&tick->store->calls, store_newest(tick->store), text);
}

static uint32_t intern_label(struct tick *tick, const char *text)
{
    return call_tree_intern_label(&tick->store->calls, store_newest(tick->store), text);
}

/* A path that is too long keeps its end. */
static const char *kept_part(const struct tick *tick, const char *path)
{
    size_t len = strlen(path);

    if (!tick->config->arguments)
        return path + files_folder_len(path);
    return len > FRAME_TEXT_MAX ? path + len - FRAME_TEXT_MAX : path;
}

static uint32_t intern(struct tick *tick, enum call_tree_table table, const uint32_t *fields)
{
    return call_tree_intern(&tick->store->calls, store_newest(tick->store), table, fields);
}

/* False if the tables have no room for it. */
static bool take_frame(struct tick *tick, struct span *frames, uint32_t *stack)
{
    uint32_t fields[CALL_TREE_FIELDS_MAX];
    struct frame_head head;
    bool is_whole = true;

    memcpy(&head, span_take(frames, sizeof head).at, sizeof head);
    for (int field = FRAME_NAME; field <= FRAME_LIBRARY; field++) {
        const char *text = span_take(frames, strlen(frames->at) + 1).at;
        fields[field] = intern_text(tick, field == FRAME_NAME ? text : kept_part(tick, text));
        is_whole &= fields[field] || !*text;
    }
    fields[FRAME_LINE] = (uint32_t)max64(0, head.line);
    fields[FRAME_FIRST_LINE] = (uint32_t)max64(0, head.first_line);
    fields[FRAME_FLAGS] = (uint32_t)head.flags;
    uint32_t frame = is_whole ? intern(tick, CALL_TREE_FRAMES, fields) : 0;
    uint32_t inner = frame ? intern(tick, CALL_TREE_STACKS, (uint32_t[]){*stack, frame}) : 0;
    *stack = inner ? inner : *stack;
    return inner;
}

static void note_full(struct tick *tick)
{
    tick->counts[M_SHORTENED_STACKS]++;
    tick_note(tick, "The job has too many different stacks to keep, so later ones lack some or all "
                    "of their frames.");
}

void spots_define_stack(struct tick *tick, int64_t hash, struct span frames)
{
    uint32_t stack = 0;
    bool is_whole = true;

    while (frames.len && is_whole)
        is_whole = take_frame(tick, &frames, &stack);
    if (!is_whole)
        note_full(tick);
    if (stack) /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are only numbers */
        intmap_put(&waits_of(tick)->spots.stacks_by_hash, hash, (void *)(uintptr_t)stack);
}

uint32_t spots_find_stack(const struct tick *tick, int64_t hash)
{
    return (uint32_t)(uintptr_t)intmap_get(&waits_of(tick)->spots.stacks_by_hash, hash);
}

static uint32_t find_spot(struct tick *tick, uint32_t *fields)
{
    uint32_t spot = intern(tick, CALL_TREE_SPOTS, fields);

    if (spot)
        return spot;
    note_full(tick);
    fields[SPOT_STACK] = 0;
    return intern(tick, CALL_TREE_SPOTS, fields);
}

static void change(struct tick *tick, uint32_t spot, int64_t level, int64_t pending)
{
    struct spots *spots = &waits_of(tick)->spots;

    while (spot && spots->counts.len <= spot * sizeof(struct spot_count) && !spots->counts.failed)
        buffer_add(&spots->counts, &(struct spot_count){0}, sizeof(struct spot_count));
    if (!spot || spots->counts.len <= spot * sizeof(struct spot_count))
        return;
    struct spot_count *count = (struct spot_count *)(void *)spots->counts.data + spot;
    count->level += level;
    count->pending += pending;
    if (!count->is_changed && buffer_reserve(&spots->changed, sizeof spot)) {
        buffer_add(&spots->changed, &spot, sizeof spot);
        count->is_changed = true;
    }
}

static uint32_t find_end(struct tick *tick, const struct description *end, uint32_t stack,
                         uint32_t kind, enum manner manner)
{
    struct spots *spots = &waits_of(tick)->spots;
    int64_t key = end->on && *end->on && tick->config->arguments ? intmap_text_key(end->on) : 0;
    uint32_t on = 0;

    /* A million files must not fill the table of texts. */
    if (key && (intmap_get(&spots->objects, key) ||
                (spots->objects.count < ON_TEXTS_MAX && intmap_put(&spots->objects, key, spots))))
        on = intern_text(tick, end->on);
    return find_spot(tick, (uint32_t[]){intern_label(tick, end->operator_name),
                                        intern_label(tick, wait_kinds[end->state].name), on, stack,
                                        kind, manner});
}

uint32_t spots_find_wall(struct tick *tick, const struct description *end, uint32_t stack,
                         enum manner manner)
{
    return find_end(tick, end, stack, SPOT_OF_WALL, manner);
}

/* Ranks times stacks must not fill the table. The places of waits are few, and name a hang. */
uint32_t spots_find_rank(struct tick *tick, const struct description *end, uint32_t stack,
                         int64_t rank)
{
    struct spots *spots = &waits_of(tick)->spots;
    uint32_t before = call_tree_count(&tick->store->calls, CALL_TREE_SPOTS);
    bool has_room = spots->of_ranks < RANK_SPOTS_MAX || !wait_state_is_awake(end->state);
    uint32_t spot =
        find_end(tick, end, has_room ? stack : 0, SPOT_OF_RANK + (uint32_t)rank, MANNER_PLAIN);

    spots->of_ranks += spot >= before;
    return spot;
}

void spots_add_wall(struct tick *tick, uint32_t spot, int64_t us)
{
    change(tick, spot, 0, us * LEVEL_OF_ONE);
}

void spots_place_thread(struct tick *tick, struct thread_waits *part, int64_t before_end_us)
{
    if (!tick->store->run.has_stacks)
        return;
    const struct entry *entry = part->entry;
    bool is_there = entry && entry->entity && !part->has_left;
    int64_t early_us = store_span_us(tick->store, store_newest(tick->store)) - before_end_us;

    for (int is_queued = 0; is_queued < 2; is_queued++) {
        int level = !is_there   ? 0
                    : is_queued ? part->queued_level
                                : LEVEL_OF_ONE - part->queued_level;
        uint32_t spot = 0;
        if (level) {
            enum wait_state state = is_queued         ? WAIT_QUEUED
                                    : entry->is_awake ? WAIT_RUNNING
                                                      : entry->state;
            spot = find_spot(
                tick, (uint32_t[]){intern_label(tick, entry->entity->is.name),
                                   intern_label(tick, wait_kinds[state].name), 0, part->stack,
                                   part->is_counted ? SPOT_OF_TASK : SPOT_OF_THREAD, MANNER_PLAIN});
        }
        if (spot == part->spots[is_queued] && level == part->levels[is_queued])
            continue;
        change(tick, part->spots[is_queued], -part->levels[is_queued],
               part->levels[is_queued] * early_us);
        change(tick, spot, level, -level * early_us);
        part->spots[is_queued] = spot;
        part->levels[is_queued] = level;
    }
}

void spots_append(struct tick *tick)
{
    struct spots *spots = &waits_of(tick)->spots;
    uint32_t *changed = (void *)spots->changed.data;
    double span_us = (double)max64(1, store_span_us(tick->store, store_newest(tick->store)));
    size_t kept = 0;

    for (size_t i = 0; i < spots->changed.len / sizeof *changed; i++) {
        struct spot_count *count = (struct spot_count *)(void *)spots->counts.data + changed[i];
        double mean = (double)count->level + (double)count->pending / span_us;
        int64_t level = mean > 0 ? min64(round64(mean), UINT32_MAX) : 0;
        tick->counts[M_FAILED_ALLOCATIONS] +=
            !store_set_level(tick->store, store_newest(tick->store), changed[i], (uint32_t)level);
        count->pending = 0;
        count->is_changed = level != count->level;
        if (count->is_changed)
            changed[kept++] = changed[i];
    }
    spots->changed.len = kept * sizeof *changed;
}

void spots_free(struct spots *spots)
{
    intmap_free(&spots->stacks_by_hash);
    intmap_free(&spots->objects);
    buffer_free(&spots->counts);
    buffer_free(&spots->changed);
}
