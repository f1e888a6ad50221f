/* One metric of one entity: a value for every sample, stored only where it changes.
 *
 * The newest change lives in the struct, so a column that never changes owns no memory. Older ones
 * live in fixed-size blocks, which keeps the heap from fragmenting under churn. */
#pragma once

#include "base/base.h"

#define NO_SAMPLE INT64_C(-1)

struct column {
    int64_t last, last_sample;
    struct history *history;
    int64_t peak;           /* the highest value set; a counter's total even if it went unknown */
    int64_t base;           /* the value before the first change */
    int64_t rewritten_from; /* the oldest sample revised since it was recorded, or NO_SAMPLE */
};

/* What the columns of one store share. */
struct column_pool {
    int64_t floor; /* no sample before this one will be read again */
    int64_t bytes, spare_bytes;
    int64_t failures;
    struct block *spare;
};

void column_init(struct column *column, int64_t base);
/* `sample` is not before the column's newest change. */
void column_set(struct column *column, struct column_pool *pool, int64_t sample, int64_t value);
/* Forgets every change from `sample` on, so that they can be set anew. */
void column_truncate(struct column *column, struct column_pool *pool, int64_t sample);
/* Releases what lies wholly below the pool's floor. */
void column_trim(struct column *column, struct column_pool *pool);
void column_release(struct column *column, struct column_pool *pool);

int64_t column_at(const struct column *column, int64_t sample);
void column_read(const struct column *column, int64_t first, int64_t count, int64_t *out);

/* Frees spare blocks until at most `keep_bytes` remain. */
void column_pool_shrink(struct column_pool *pool, int64_t keep_bytes);
