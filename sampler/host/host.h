/* What other sources may know of the machine, as of this tick. */
#pragma once

#include "sampler/source.h"

struct host_figures {
    int64_t online; /* CPUs */
    int64_t forks;  /* since boot, or UNKNOWN */
    struct meminfo memory;
    struct cpu_ticks ticks, grown_ticks; /* since boot, and since the last sample */
};

DEFINE_STATE(host_of, const struct host_figures, SOURCE_HOST)

/* Whether any task on the machine may have started since the fork counter read `seen`. */
static inline bool host_forked_since(const struct tick *tick, int64_t seen)
{
    return host_of(tick)->forks <= 0 || host_of(tick)->forks != seen || !tick->files.is_procfs;
}
