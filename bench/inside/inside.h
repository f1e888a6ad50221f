/* What the in-process benchmarks share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/span.h"

#define INTERVAL_NS (100 * NS_PER_MS)

static inline void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s%s%s\n", what, *error_message() ? ": " : "", error_message());
    exit(EXIT_FAILURE);
}

static inline int64_t positive_argument(const char *text)
{
    int64_t value = 0;
    require(span_to_int(span_from(text), &value) && value > 0, "expected a positive number");
    return value;
}

/* From 0 to bound - 1, the same on every run. */
static inline int64_t random_below(int64_t bound)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((state >> 16) % (uint64_t)bound);
}
