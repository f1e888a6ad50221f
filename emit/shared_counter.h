/* Totals that stay exact where events would be dropped. Each has a row in a table for every
 * sampler that listens. Only one thread at a time may change a counter, and no forked child. */
#pragma once

#include "emit/counter_table.h"
#include "emit/listeners.h"

/* Zeroed memory is one that no sampler sees. */
struct shared_counter {
    unsigned row_count;
    struct table_row *rows[LISTENERS_MAX];
};

/* The first call settles which samplers get the counters, since one that came later would get only
 * some. False if none listens. */
bool shared_counters_open(void);
/* May make a file. A sampler that has no room for the row is told so. */
void shared_counter_make(struct shared_counter *counter, const char *domain, const char *name,
                         int64_t id);
/* Makes one that never changes. */
void shared_counter_note(const char *domain, const char *name, int64_t id, int64_t count);
/* Tells the samplers that a counter could not be made. */
void shared_counters_refuse(void);

static inline void table_raise(_Atomic int64_t *value, int64_t amount)
{
    if (__builtin_constant_p(amount) && amount == 0)
        return;
    uint64_t before = (uint64_t)atomic_load_explicit(value, memory_order_relaxed);
    atomic_store_explicit(value, (int64_t)(before + (uint64_t)amount), memory_order_relaxed);
}

static inline void shared_counter_add(struct shared_counter *counter, int64_t count, int64_t ns,
                                      int64_t bytes)
{
    for (unsigned i = 0; i < counter->row_count; i++) {
        struct table_row *row = counter->rows[i];
        table_raise(&row->count, count);
        table_raise(&row->ns, ns);
        table_raise(&row->bytes, bytes);
    }
}

/* Lets its time run until the stop, so that a process that hangs or is killed in between loses
 * none. Starts and stops must alternate. */
static inline void shared_counter_start(struct shared_counter *counter, int64_t now_ns)
{
    for (unsigned i = 0; i < counter->row_count; i++)
        table_raise(&counter->rows[i]->ns, -now_ns - TABLE_RUNNING);
}

static inline void shared_counter_stop(struct shared_counter *counter, int64_t now_ns)
{
    for (unsigned i = 0; i < counter->row_count; i++)
        table_raise(&counter->rows[i]->ns, now_ns + TABLE_RUNNING);
}

/* These three are for a row that holds a state rather than a total. */
static inline void shared_counter_set(struct shared_counter *counter, int64_t count, int64_t bytes)
{
    for (unsigned i = 0; i < counter->row_count; i++) {
        atomic_store_explicit(&counter->rows[i]->count, count, memory_order_release);
        atomic_store_explicit(&counter->rows[i]->bytes, bytes, memory_order_release);
    }
}

/* Its time runs from 0. */
static inline void shared_counter_restart(struct shared_counter *counter, int64_t now_ns)
{
    for (unsigned i = 0; i < counter->row_count; i++)
        atomic_store_explicit(&counter->rows[i]->ns, -now_ns - TABLE_RUNNING, memory_order_release);
}

static inline void shared_counter_clear_time(struct shared_counter *counter)
{
    for (unsigned i = 0; i < counter->row_count; i++)
        atomic_store_explicit(&counter->rows[i]->ns, 0, memory_order_release);
}
