/* The addresses of queues whose sampler, in this same process, has closed.
 *
 * An event takes no lock, so a thread may still be about to write there, and the address can never
 * be unmapped. The next queue of that size takes it instead. */
#pragma once

#include "emit/queue.h"

enum { SPARES_MAX = 32 };

struct spares {
    size_t count;
    struct spare {
        struct queue *queue;
        size_t bytes;
        uint64_t checked, end; /* the records between these may be unfinished */
    } items[SPARES_MAX];
};

/* Seals the queue, and frees its memory. */
void spares_add(struct spares *spares, struct queue *queue, size_t bytes);
/* An address to map over, at which no thread is halfway through a record; or NULL. */
void *spares_take(struct spares *spares, size_t bytes);
