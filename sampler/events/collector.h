/* Drains the producers' queues into the store. It trusts nothing that it reads in one. */
#pragma once

#include "base/list.h"
#include "emit/folder.h"
#include "sampler/events/pairing.h"

struct sampler;

struct collector {
    struct events_folder folder;
    struct list producers;
    struct list tables; /* of counters */
    struct arrivals arrivals;
    int64_t drained_ns, busy_ns, checked_ns;
};

/* If there is no place for its folder, a remark says so. */
void collector_open(struct sampler *sampler);
void collector_close(struct sampler *sampler);

/* Between samples, for queues that would fill before the next. */
int64_t collector_due_ns(const struct collector *collector);
/* True if so much is waiting that a sample should be taken now. */
bool collector_drain(struct sampler *sampler, int64_t now_ns);

/* The two halves of a tick. */
void collector_read(struct sampler *sampler);
void collector_book(struct sampler *sampler);

static inline bool collector_is_open(const struct collector *collector)
{
    return collector->folder.path[0];
}
