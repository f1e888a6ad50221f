/* Answers "least, greatest and sum of items i to j" in logarithmic time. */
#pragma once

#include "base/base.h"

struct digest {
    int64_t min, max; /* UNKNOWN if no item is known */
    size_t max_at;
    int64_t weight;
    double sum; /* of value times weight */
};

#define DIGEST_EMPTY ((struct digest){.min = UNKNOWN, .max = UNKNOWN})

/* The items stay with their owner. */
struct leaves {
    struct digest (*read)(const void *owner, size_t first, size_t end);
    const void *owner;
};

struct pyramid {
    size_t count;
    int fan_bits;         /* a node stands for 2^fan_bits of those below it */
    struct digest *nodes; /* level by level, the finest first */
};

static inline struct digest digest_of(int64_t value, int64_t weight, size_t at)
{
    return value < 0 ? DIGEST_EMPTY
                     : (struct digest){value, value, at, weight, (double)value * (double)weight};
}

/* How many blocks of 2^bits it takes to hold `count` items. */
static inline size_t blocks_up_to(size_t count, int bits)
{
    return (count + ((size_t)1 << bits) - 1) >> bits;
}

static inline void digest_add(struct digest *digest, struct digest other)
{
    if (other.max < 0)
        return;
    if (digest->min < 0 || other.min < digest->min)
        digest->min = other.min;
    if (other.max > digest->max) {
        digest->max = other.max;
        digest->max_at = other.max_at;
    }
    digest->weight += other.weight;
    digest->sum += other.sum;
}

int64_t digest_mean(struct digest digest);

/* False if memory ran out. The caller frees `nodes`. */
bool pyramid_build(struct pyramid *pyramid, struct leaves leaves, size_t count, int fan_bits);
/* Of items `first` to `end - 1`. */
struct digest pyramid_read(const struct pyramid *pyramid, struct leaves leaves, size_t first,
                           size_t end);
