/* A store's events, numbered in the order that they arrived. The oldest go first. */
#pragma once

#include "store/events/event.h"

enum { EVENTS_PER_BLOCK = 64 };

struct event_log {
    int64_t oldest, count;
    int64_t bytes;
    struct event **blocks; /* circular */
    int64_t block_capacity;
    struct event *spare;
};

/* Events `first` to `end - 1`. */
struct event_range {
    int64_t first, end;
};

static inline const struct event *event_log_at(const struct event_log *log, int64_t number)
{
    return &log->blocks[number / EVENTS_PER_BLOCK & (log->block_capacity - 1)]
                       [number % EVENTS_PER_BLOCK];
}

/* Its sample is not before the last one's. Holds its label. False if memory ran out. */
bool event_log_add(struct event_log *log, const struct event *event);
void event_log_drop_before(struct event_log *log, int64_t number);
/* The kept events of samples `first` to `last`. */
struct event_range event_log_find(const struct event_log *log, int64_t first, int64_t last);
void event_log_free(struct event_log *log);
/* The last of samples `first` to `last` that keeps their events to `most`; at least the first. */
int64_t event_log_fit(const struct event_log *log, int64_t first, int64_t last, int64_t most);
