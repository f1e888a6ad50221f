/* What other sources may know of the job's limits, as of this tick. */
#pragma once

#include "sampler/source.h"

/* The most CPUs that the tree can have run on at once in this sample, or 0 if that is unknown. A
 * quota is no such bound: it holds only on average over its period. */
int64_t cgroup_usable_cpus(const struct tick *tick);
/* The tree seems to have used more than that, so the next tick reads its affinity again. */
void cgroup_doubt_usable_cpus(struct tick *tick);
/* The shared memory and tmpfs that its cgroups have gained during the run. */
int64_t cgroup_gained_shared_bytes(const struct tick *tick);

/* ---- When the tree is a cgroup. Otherwise these give NULL or false. ---- */

/* Its own count of its CPU over the run, less this process's, from before the tasks were read. */
struct cgroup_cpu {
    bool is_known; /* it has such a counter now */
    int64_t total_ns, system_ns;
    int64_t ahead_ns;     /* what it had gained once they were read, if the tree grew */
    int64_t lost_endings; /* the times that it was removed before a last reading */
};
const struct cgroup_cpu *cgroup_followed_cpu(const struct tick *tick);
/* As in PID/cgroup. */
const char *cgroup_followed_path(const struct tick *tick);
/* Whether anything ran in it during this sample. */
bool cgroup_was_busy(const struct tick *tick);
