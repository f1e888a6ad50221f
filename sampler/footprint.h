/* Adds processes' memory up for the tree and for operators, with each page counted once. */
#pragma once

#include "sampler/tasks.h"

struct sampler;

struct footprint {
    struct footprint_sums {
        int64_t spaces, vss, rss, swap, pss, private_bytes;
        int64_t anonymous, steady_anonymous, copied;
        int64_t mapped, largest_mapped, largest_rss;
        int64_t spike, spike_excess;
        int64_t unmeasured_rss;
        bool has_reading, lacks_pss, loses_copies;
    } sums;
    int64_t with_copies; /* the last figure, plus copies on write that no reading has confirmed */
};

void footprint_book(struct sampler *sampler);
