/* A process's rank: from its launcher's variables, or from the process itself. */
#pragma once

#include "base/span.h"

struct process;

/* Each is UNKNOWN where the launcher doesn't say. */
struct placement {
    int64_t rank, world_size;
    int64_t job; /* a hash of the launcher's name for this launch */
};

/* `env` is NUL-parted, as /proc has it. */
struct placement ranks_find(struct span env);

/* Whether it is known to be a rank itself, as opposed to a rank's helper or launcher. */
bool ranks_is_member(const struct process *process);
