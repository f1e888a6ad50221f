/* What other sources may know of the job's limits, as of this tick. */
#pragma once

#include "sampler/source.h"

/* The most CPUs that the tree can have run on at once in this sample, or 0 if that is unknown. A
 * quota is no such bound: it holds only on average over its period. */
int64_t cgroup_usable_cpus(const struct tick *tick);
/* The tree seems to have used more than that, so the next tick reads its affinity again. */
void cgroup_doubt_usable_cpus(struct tick *tick);
