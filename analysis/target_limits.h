/* Where the targets are in cgroups whose limits differ, each is judged against its own. */
#pragma once

#include "store/store.h"

enum { TARGET_LIMITS_MAX = 8 };

/* A figure is UNKNOWN where there is no such limit. */
struct target_limit {
    char title[ENTITY_NAME_MAX + 24]; /* "name (pid 12)" */
    int64_t memory_bytes, needed_bytes;
    bool only_throttles; /* the memory limit is a memory.high */
    int64_t oom_kills;
    int64_t millicores, throttled_us;
};

/* Empty where the tree's limits are those of every target. Those in most trouble come first. */
struct target_limits {
    struct target_limit items[TARGET_LIMITS_MAX];
    size_t count;
};

void target_limits_make(struct target_limits *limits, const struct store *store);
