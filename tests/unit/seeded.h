/* Random numbers that are the same on every machine. */
#pragma once

#include "base/base.h"

/* From 0 to bound - 1. */
static inline int64_t seeded_below(uint64_t *state, int64_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*state >> 16) % (uint64_t)bound);
}
