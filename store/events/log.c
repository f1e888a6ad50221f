#include "store/events/log.h"

#include <stdlib.h>

#define BLOCK_BYTES ((int64_t)sizeof(struct event) * EVENTS_PER_BLOCK)

enum { SHORT_LABEL_BYTES = 64 };

static struct event **slot_of(const struct event_log *log, int64_t number)
{
    return &log->blocks[number / EVENTS_PER_BLOCK & (log->block_capacity - 1)];
}

/* Labels are shared, so this is an upper bound, and leaves short ones out. */
static int64_t label_bytes(const struct label *label)
{
    return max64(0, label->domain - label->name - SHORT_LABEL_BYTES);
}

static bool add_block(struct event_log *log)
{
    if (log->count / EVENTS_PER_BLOCK - log->oldest / EVENTS_PER_BLOCK >= log->block_capacity) {
        struct event_log grown = {.block_capacity = max64(4, 2 * log->block_capacity)};
        grown.blocks = malloc((size_t)grown.block_capacity * sizeof(struct event *));
        if (!grown.blocks)
            return false;
        for (int64_t at = log->oldest - log->oldest % EVENTS_PER_BLOCK; at < log->count;
             at += EVENTS_PER_BLOCK)
            *slot_of(&grown, at) = *slot_of(log, at);
        free(log->blocks);
        log->blocks = grown.blocks;
        log->block_capacity = grown.block_capacity;
    }
    struct event *block = log->spare ? log->spare : malloc(BLOCK_BYTES);
    log->spare = NULL;
    log->bytes += block ? BLOCK_BYTES : 0;
    *slot_of(log, log->count) = block;
    return block != NULL;
}

bool event_log_add(struct event_log *log, const struct event *event)
{
    if (log->count % EVENTS_PER_BLOCK == 0 && !add_block(log))
        return false;
    (*slot_of(log, log->count))[log->count % EVENTS_PER_BLOCK] = *event;
    log->bytes += label_bytes(label_hold(event->label));
    log->count++;
    return true;
}

void event_log_drop_before(struct event_log *log, int64_t number)
{
    while (log->oldest < min64(number, log->count)) {
        struct event *block = *slot_of(log, log->oldest);
        struct label *label = block[log->oldest % EVENTS_PER_BLOCK].label;
        log->bytes -= label_bytes(label);
        label_release(label);
        if (++log->oldest % EVENTS_PER_BLOCK)
            continue;
        free(log->spare);
        log->spare = block;
        log->bytes -= BLOCK_BYTES;
    }
}

static int64_t first_after(const struct event_log *log, int64_t sample)
{
    int64_t low = log->oldest - 1;

    for (int64_t left = log->count - low; left > 1; left -= left / 2)
        low += event_log_at(log, low + left / 2)->sample <= sample ? left / 2 : 0;
    return low + 1;
}

struct event_range event_log_find(const struct event_log *log, int64_t first, int64_t last)
{
    return (struct event_range){first_after(log, first - 1),
                                first_after(log, max64(last, first - 1))};
}

void event_log_free(struct event_log *log)
{
    event_log_drop_before(log, log->count);
    if (log->count % EVENTS_PER_BLOCK)
        free(*slot_of(log, log->count));
    free(log->spare);
    free(log->blocks);
    *log = (struct event_log){0};
}

int64_t event_log_fit(const struct event_log *log, int64_t first, int64_t last, int64_t most)
{
    struct event_range range = event_log_find(log, first, last);
    return range.end - range.first <= most
               ? last
               : max64(first, event_log_at(log, range.first + most)->sample - 1);
}
