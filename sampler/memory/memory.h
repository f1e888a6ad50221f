/* What other sources may know of the tree's memory, once it is appended. Each can be UNKNOWN. */
#pragma once

#include "sampler/source.h"

struct memory_figures {
    int64_t held, held_before; /* at this sample, and at the one before */
    int64_t needed;            /* the most between the two */
};

DEFINE_STATE(tree_memory_of, const struct memory_figures, SOURCE_MEMORY)
