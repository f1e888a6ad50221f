/* What bounds the target: its cgroups, of either version, and its affinity. */
#pragma once

#include "sampler/pressure.h"
#include "sampler/procfs/parse.h"

struct sampler;

struct controller {
    bool is_found, is_v2;
    struct cgroup_folder folder;
    size_t binding_len; /* the part of the path whose limit is tightest; 0 if none has one */
};

struct limits {
    int64_t membership_key; /* of PID/cgroup */
    struct held membership;
    struct controller cpu, memory, unified;
    int64_t checked_at_ns, limits_at_ns, counters_at_ns;

    int64_t quota_millicores, allowed_cpus, memory_limit, memory_used;
    struct held usage;
    bool has_other_usage; /* it is of another cgroup than in the last sample */
    struct slow_counter throttled, oom_kills;
    struct pressure pressure;
};

void limits_read(struct sampler *sampler);
/* A target's affinity can be read until it is reaped, which may be before any tick. */
void limits_read_affinity(struct sampler *sampler);
void limits_book(struct sampler *sampler);
void limits_close(struct sampler *sampler);
