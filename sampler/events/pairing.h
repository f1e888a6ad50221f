/* Turns one process's records into whole events: pairs begins with ends, and splits steps. */
#pragma once

#include "base/buffer.h"
#include "emit/queue.h"
#include "sampler/memory/memory.h"
#include "store/events/tally.h"

/* Where whole events wait for the next sample. */
struct arrivals {
    struct buffer events; /* of struct event, each holding its label */
    struct labels labels;
    int64_t dropped;
};

/* Zeroed memory, with a pid, is one that has seen nothing. */
struct pairing {
    int pid;
    struct intmap stacks; /* each thread's open regions, by tid */
    struct intmap ranges;
    struct event step; /* open if it has a label */
    struct step_part parts[STEP_PARTS_MAX];
    size_t part_count;
    int64_t steps;
    /* Regions whose ends found no room, and those of them that later records have shown up. */
    uint64_t lost_ends, discarded;
};

/* The record's times are sound. RECORD_JOIN is not its business. */
void pairing_take(struct pairing *pairing, struct arrivals *out, const struct record *record,
                  struct span domain, struct span name);
/* Tells what is open how much memory the tree needs. */
void pairing_raise_peaks(struct pairing *pairing, const struct memory_figures *memory);
/* Ends what is still open, flagged, and frees it all. */
void pairing_close(struct pairing *pairing, struct arrivals *out, int64_t end_ns);
