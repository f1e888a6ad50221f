/* Rings of samples: one of times, and a column per entity and metric. No I/O and no locking.
 *
 * Invariants:
 * - Samples are numbered from 0, and their times rise strictly.
 * - Samples `oldest` to `count - 1` are kept. So is the one before them, as the base of a rate.
 * - An entity is in `living`, or in `ended` and the ledger, until its last sample is evicted.
 * - After store_finish_samples, `capacity` and `memory_limit` hold, down to one sample.
 * - A failed allocation drops a point or a name, never a total, and is counted. */
#pragma once

#include "store/call_tree.h"
#include "store/counters.h"
#include "store/events/log.h"
#include "store/events/tally.h"
#include "store/ledger.h"
#include "store/run.h"

/* Time that the kernel counts late is spread back at most this far. */
#define LATE_NS_MAX (30 * NS_PER_S)
enum { LATE_SAMPLES_MAX = 4096 };

struct store {
    struct run run;
    int64_t capacity, memory_limit;
    bool refuses_private; /* attributes */
    bool is_window;       /* a view's, of less than the whole run */
    int64_t oldest, count;
    int64_t evicted;
    int64_t origin_ns; /* the time of sample 0 */
    int64_t *times;
    int64_t times_capacity;
    struct column_pool pool;
    struct list living, ended;
    int64_t ended_bytes;
    struct intmap by_uid;
    int64_t next_uid;
    struct ledger ledger;
    struct event_log events; /* go with their samples, or sooner if they pass store_event_limit */
    struct tally tally;
    struct counters counters;
    struct call_tree calls;
    /* Mark i is at origin_ns + (i + 1) * trend_step_ns. The step doubles as the run grows. */
    int64_t trend_step_ns;
    int trend_count;
};

/* Samples `first` to `last`; empty if last < first. */
struct range {
    int64_t first, last;
};

void store_init(struct store *store, int64_t capacity, int64_t memory_limit);
void store_free(struct store *store);

/* Starts a sample. False if memory ran out before the first one. */
bool store_add_sample(struct store *store, int64_t time_ns);
/* Moves the newest sample's time forward. */
void store_extend_sample(struct store *store, int64_t time_ns);
/* Call once the new samples have their values. */
void store_finish_samples(struct store *store);
/* Drops the samples before `sample`, and doesn't count them as evicted. */
void store_drop_before(struct store *store, int64_t sample);
/* Releases the blocks of dropped samples, which columns would otherwise recycle as they grow. */
void store_trim(struct store *store);
int64_t store_bytes(const struct store *store);

/* Its counters start at 0, and its gauges and optional metrics unknown. A uid of 0 takes the next.
 * NULL if memory ran out. */
struct entity *store_add_entity(struct store *store, const struct identity *identity,
                                int64_t first);
void store_rename(struct store *store, struct entity *entity, const char *name);
/* These set an attribute of a living entity, unless the store refuses it. The second also writes
 * its metric, if it has one. */
void store_set_fact(struct store *store, struct entity *entity, enum attribute_id id,
                    int64_t number, struct span text);
void store_set_number(struct store *store, struct entity *entity, enum attribute_id id,
                      int64_t number);
void store_end_entity(struct store *store, struct entity *entity, int64_t last);
/* The first living one; `id` is ignored where it is UNKNOWN. */
struct entity *store_find(const struct store *store, enum scope scope, int64_t id);

/* Sets a sample that is not before the column's newest change. */
void store_set_at(struct store *store, struct entity *entity, enum metric_id metric, int64_t sample,
                  int64_t value);
/* These three write the newest sample, and do nothing to a NULL entity. */
void store_set(struct store *store, struct entity *entity, enum metric_id metric, int64_t value);
void store_add(struct store *store, struct entity *entity, enum metric_id metric, int64_t amount);
/* Adds amounts[i] to a counter's growth in sample `first + i`, up to the newest. What falls
 * before the entity's first sample goes to that one. `first` is not before store_late_floor. */
void store_add_late(struct store *store, struct entity *entity, enum metric_id metric,
                    int64_t first, const int64_t *amounts);
int64_t store_late_floor(const struct store *store);

/* As call_tree_set_level. `sample` is kept, and is not before the last change's. */
bool store_set_level(struct store *store, int64_t sample, uint32_t spot, uint32_t level);

/* Its sample is kept, and is not before the last event's. */
void store_add_event(struct store *store, const struct event *event);

static inline bool store_refuses(const struct store *store, enum attribute_id id)
{
    return store->refuses_private && attribute_table[id].is_private;
}

static inline int64_t store_event_limit(const struct store *store)
{
    return store->memory_limit / 2;
}

static inline int64_t store_newest(const struct store *store)
{
    return store->count - 1;
}

static inline int64_t store_time(const struct store *store, int64_t sample)
{
    return store->times[sample & (store->times_capacity - 1)];
}

/* The time that a sample covers, in whole microseconds. */
static inline int64_t store_span_us(const struct store *store, int64_t sample)
{
    return sample ? (store_time(store, sample) - store_time(store, sample - 1)) / NS_PER_US : 0;
}

/* The kept samples with start < time <= end. One that starts with the run holds its first. */
struct range store_window(const struct store *store, int64_t start_ns, int64_t end_ns);
/* entity_total of the first living entity of a scope, or UNKNOWN if there is none. */
int64_t store_total_of(const struct store *store, enum scope scope, enum metric_id metric);
/* Adds the living to a copy of the ledger, which the caller frees. False if memory ran out. */
bool store_make_ledger(const struct store *store, struct ledger *out);
