#include "store/column.h"

#include <stdlib.h>

#include "store/search.h"

enum { MALLOC_OVERHEAD = 16 };

#define BLOCK_BYTES ((int64_t)sizeof(struct block) + MALLOC_OVERHEAD)

/* A circular array of blocks, never empty. First samples sit here so that a search touches one
 * block. */
struct history {
    uint32_t head, count, capacity;
    struct slot {
        int64_t first_sample;
        struct block *block;
    } slots[];
};

static struct slot *slot_at(struct history *history, uint32_t index)
{
    return &history->slots[(history->head + index) & (history->capacity - 1)];
}

static size_t history_size(uint32_t capacity)
{
    return sizeof(struct history) + capacity * sizeof(struct slot);
}

static struct block *take_block(struct column_pool *pool)
{
    struct block *block = pool->spare;
    if (block) {
        pool->spare = block->next_spare;
        pool->spare_bytes -= BLOCK_BYTES;
    } else {
        block = malloc(sizeof *block);
    }
    pool->bytes += block ? BLOCK_BYTES : 0;
    return block;
}

static void return_block(struct column_pool *pool, struct block *block)
{
    block->next_spare = pool->spare;
    pool->spare = block;
    pool->bytes -= BLOCK_BYTES;
    pool->spare_bytes += BLOCK_BYTES;
}

void column_pool_shrink(struct column_pool *pool, int64_t keep_bytes)
{
    while (pool->spare && pool->spare_bytes > keep_bytes) {
        struct block *block = pool->spare;
        pool->spare = block->next_spare;
        pool->spare_bytes -= BLOCK_BYTES;
        free(block);
    }
}

static void replace_history(struct column *column, struct column_pool *pool, struct history *next)
{
    if (column->history)
        pool->bytes -= (int64_t)history_size(column->history->capacity) + MALLOC_OVERHEAD;
    if (next)
        pool->bytes += (int64_t)history_size(next->capacity) + MALLOC_OVERHEAD;
    free(column->history);
    column->history = next;
}

static bool resize_history(struct column *column, struct column_pool *pool, uint32_t capacity)
{
    struct history *old = column->history;
    struct history *resized = malloc(history_size(capacity));
    if (!resized)
        return false;
    *resized = (struct history){.count = old ? old->count : 0, .capacity = capacity};
    for (uint32_t i = 0; old && i < old->count; i++)
        resized->slots[i] = *slot_at(old, i);
    replace_history(column, pool, resized);
    return true;
}

static void drop_stale_blocks(struct history *history, struct column_pool *pool)
{
    while (history->count > 1 && slot_at(history, 1)->first_sample <= pool->floor) {
        return_block(pool, slot_at(history, 0)->block);
        history->head++;
        history->count--;
    }
}

static void aim_at_tail(struct column *column)
{
    struct history *history = column->history;
    const struct slot *tail = history ? slot_at(history, history->count - 1) : NULL;
    int32_t value;

    column->tail = NULL;
    if (tail && tail->block->count < BLOCK_POINTS &&
        column->last_sample - tail->first_sample <= UINT16_MAX &&
        !__builtin_sub_overflow(column->last, tail->block->first_value, &value)) {
        column->tail = tail->block;
        column->next_place = (uint16_t)tail->block->count;
        column->next_point =
            (struct point){(uint16_t)(column->last_sample - tail->first_sample), value};
    }
}

static bool push_point(struct column *column, struct column_pool *pool)
{
    struct history *history = column->history;

    if (column->tail) {
        column->tail->points[column->tail->count++] = column->next_point;
        return true;
    }
    if (history)
        drop_stale_blocks(history, pool);
    struct block *block = take_block(pool);
    if (!block)
        return false;
    if ((!history || history->count == history->capacity) &&
        !resize_history(column, pool, history ? history->capacity * 2 : 1)) {
        return_block(pool, block);
        return false;
    }
    block->first_value = column->last;
    block->count = 1;
    block->points[0] = (struct point){0, 0};
    *slot_at(column->history, column->history->count++) = (struct slot){column->last_sample, block};
    return true;
}

void column_init(struct column *column, int64_t base)
{
    *column = (struct column){.last = base,
                              .last_sample = NO_SAMPLE,
                              .peak = UNKNOWN,
                              .base = base,
                              .rewritten_from = NO_SAMPLE};
}

void column_change(struct column *column, struct column_pool *pool, int64_t sample, int64_t value)
{
    if (column->last_sample != NO_SAMPLE && column->last_sample < sample)
        pool->failures += !push_point(column, pool);
    column->last = value;
    column->last_sample = max64(sample, column->last_sample);
    aim_at_tail(column);
}

void column_truncate(struct column *column, struct column_pool *pool, int64_t sample)
{
    if (column->last_sample < sample)
        return;
    while (column->last_sample >= sample && column->history) {
        struct history *history = column->history;
        struct slot *tail = slot_at(history, history->count - 1);
        struct point point = tail->block->points[--tail->block->count];

        column->last_sample = tail->first_sample + point.sample;
        column->last = tail->block->first_value + point.value;
        if (tail->block->count > 0)
            continue;
        return_block(pool, tail->block);
        if (--history->count == 0)
            replace_history(column, pool, NULL);
    }
    if (column->last_sample >= sample) {
        column->last_sample = NO_SAMPLE;
        column->last = column->base;
    }
    aim_at_tail(column);
}

void column_release(struct column *column, struct column_pool *pool)
{
    for (uint32_t i = 0; column->history && i < column->history->count; i++)
        return_block(pool, slot_at(column->history, i)->block);
    replace_history(column, pool, NULL);
    column->tail = NULL;
}

void column_trim(struct column *column, struct column_pool *pool)
{
    if (!column->history)
        return;
    if (column->last_sample <= pool->floor) {
        column_release(column, pool);
        return;
    }
    drop_stale_blocks(column->history, pool);
    if (column->history->count * 8 <= column->history->capacity)
        resize_history(column, pool, column->history->capacity / 2);
}

static int64_t first_sample_at(const void *history, int64_t index)
{
    return slot_at((struct history *)history, (uint32_t)index)->first_sample;
}

/* The last point at or before `sample`, as indexes. False if there is none. */
static bool find_point(struct history *history, int64_t sample, uint32_t *slot_index, int *point)
{
    if (!history || sample < slot_at(history, 0)->first_sample)
        return false;
    *slot_index = (uint32_t)search_rising(first_sample_at, history, history->count, sample);

    const struct slot *slot = slot_at(history, *slot_index);
    const struct block *block = slot->block;
    int64_t offset = sample - slot->first_sample;
    /* A busy counter changes in every sample. */
    if (offset < block->count && block->points[offset].sample == offset) {
        *point = (int)offset;
        return true;
    }
    int at = 0;
    for (int left = block->count; left > 1; left -= left / 2)
        at += block->points[at + left / 2].sample <= offset ? left / 2 : 0;
    *point = at;
    return true;
}

int64_t column_at(const struct column *column, int64_t sample)
{
    uint32_t slot;
    int point;

    if (sample >= column->last_sample)
        return column->last;
    if (!find_point(column->history, sample, &slot, &point))
        return column->base;
    const struct block *block = slot_at(column->history, slot)->block;
    return block->first_value + block->points[point].value;
}

void column_read(const struct column *column, int64_t first, int64_t count, int64_t *restrict out)
{
    struct history *history = first < column->last_sample ? column->history : NULL;
    int64_t end = first + count;
    int64_t sample = first;
    int64_t value = column->base;
    uint32_t index = 0;
    int point = 0;

    find_point(history, first, &index, &point);
    for (; history && index < history->count && sample < end; index++, point = 0) {
        const struct slot *slot = slot_at(history, index);
        for (; point < slot->block->count && sample < end; point++) {
            struct point change = slot->block->points[point];
            for (int64_t until = min64(end, slot->first_sample + change.sample); sample < until;
                 sample++)
                *out++ = value;
            value = slot->block->first_value + change.value;
        }
    }
    for (; sample < min64(end, column->last_sample); sample++)
        *out++ = value;
    for (; sample < end; sample++)
        *out++ = column->last;
}
