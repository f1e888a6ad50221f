/* Turns spans that come by their starts into events that come by their ends, as a sampler would
 * have had them: each with its depth, and each step with its split among regions. */
#pragma once

#include "base/heap.h"
#include "store/events/tally.h"

struct nesting {
    int (*take)(void *context, const struct event *event);
    void *context;
    struct intmap lanes;
    struct heap open;
    int64_t count;
};

/* Its start is not before the last one's. Of two that start together, the longer comes first. */
int nesting_add(struct nesting *nesting, const struct event *event);
int nesting_finish(struct nesting *nesting);
void nesting_free(struct nesting *nesting);
