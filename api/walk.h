/* Visits one id's entities in a window, the same way for live rings and recordings. A reused pid
 * is several entities. */
#pragma once

#include "api/handle.h"

struct walk {
    enum scope scope;
    int id;
    int64_t start_ns, end_ns;
    /* Gets the samples of `range` in which the entity lived, oldest first. */
    void (*visit)(struct walk *, const struct store *, const struct entity *, struct range);
    bool is_quick; /* `visit` takes any number of samples in constant time, so nothing is copied */

    int64_t covered_ns, samples; /* of the whole window */
    bool is_found;
};

/* Fails as the public queries do. */
int walk_window(cpu_sampler *sampler, struct walk *walk);
