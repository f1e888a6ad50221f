/* Names the other processes that take the CPU while the tree is starved of it. The machine's whole
 * process table is costly, so it is read on a thread of its own, only then, and seldom. */
#pragma once

#include "runtime/live.h"

struct neighbours {
    struct census_taker *taker; /* made when first needed */
    int64_t judged_ns, looked_ns;
};

/* After each wake of the loop. */
void neighbours_watch(struct neighbours *neighbours, struct live *live);
void neighbours_close(struct neighbours *neighbours);
