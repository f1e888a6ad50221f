/* A live store and its lock, shared by the tick, the outputs and the callers of queries.
 * Nobody holds the lock across I/O. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "analysis/summary.h"
#include "store/view.h"

typedef void warning_sink(const char *text);

struct rings {
    pthread_rwlock_t lock;
    struct store store;
    size_t announced_notes;
    warning_sink *on_warning; /* may be NULL; any thread calls it */
    atomic_bool has_stopped;  /* no sample will follow, though the command may run on */
    atomic_int users;         /* a writer on a stalled disk can outlive its sampler */
    _Atomic int64_t failed_writes, unwritten_samples, unwritten_events, writers_cpu_ns;
};

/* NULL if memory ran out. */
struct rings *rings_new(int64_t capacity, int64_t memory_limit, warning_sink *on_warning);
struct rings *rings_hold(struct rings *rings);
void rings_release(struct rings *rings);

static inline const struct store *rings_read(struct rings *rings)
{
    pthread_rwlock_rdlock(&rings->lock);
    return &rings->store;
}

static inline struct store *rings_write(struct rings *rings)
{
    pthread_rwlock_wrlock(&rings->lock);
    return &rings->store;
}

static inline void rings_unlock(struct rings *rings)
{
    pthread_rwlock_unlock(&rings->lock);
}

/* Ends a rings_write, and passes on the warnings that the run has gained. */
void rings_unlock_and_announce(struct rings *rings);
void rings_warn(struct rings *rings, const char *format, ...) PRINTF_LIKE(2);
int rings_summarize(struct rings *rings, struct summary *summary);

/* One query of the rings. */
struct rings_reading {
    struct rings *rings;
    int64_t next;  /* no sample before this one is taken; afterwards, the one past the last taken */
    int64_t taken; /* fewer than `next` moved by, if some were evicted first */
    int64_t next_event, taken_events; /* likewise, if the query wants them */
};

struct view_source rings_source(struct rings_reading *reading);
