/* A process's rank, as its launcher puts it in the environment. */
#pragma once

#include "base/span.h"

/* Each is UNKNOWN where the launcher doesn't say. */
struct placement {
    int64_t rank, world_size;
    int64_t job; /* a hash of the launcher's name for this launch */
};

/* `env` is NUL-parted, as /proc has it. */
struct placement ranks_find(struct span env);
