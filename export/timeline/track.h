/* One metric of one entity over a whole timeline, stored where it changes. */
#pragma once

#include "export/timeline/packed.h"
#include "export/timeline/pyramid.h"
#include "store/metric.h"

struct track {
    enum metric_id metric;
    struct packed changes; /* a value, and the sample from which it holds; the last is UNKNOWN */
    int64_t last_value;
    const int64_t *edges; /* sample i covers the time from edges[i] to edges[i + 1] */
    /* Of blocks of 2^block_bits samples, which lie on one grid for the whole timeline. */
    struct digest *blocks;
    int block_bits;
    size_t first_block;
    struct pyramid pyramid; /* over those */
};

/* Samples come in order. These return false if memory ran out. */
bool track_add(struct track *track, size_t sample, int64_t value);
bool track_add_all(struct track *track, size_t first, const int64_t *values, size_t count);
bool track_finish(struct track *track, const int64_t *edges, size_t end);
void track_free(struct track *track);
/* Before it is finished. In each block of 2^bits samples, the least and greatest value stay where
 * they are, and what lies between becomes its mean. So whole blocks read as they did.
 * Of a track of ids, which have no mean, the one that holds longest stays. */
bool track_thin(struct track *track, const int64_t *edges, int bits, bool is_of_ids);

int64_t track_at(const struct track *track, size_t sample);

/* Of samples `first` to `end - 1`, each weighted by the nanoseconds that it covers.
 * It is quickest where both are multiples of a large power of two. */
struct digest track_read(const struct track *track, size_t first, size_t end);
