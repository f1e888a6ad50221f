/* The machine as a whole, and each of its CPUs. */
#pragma once

#include "sampler/pressure.h"
#include "sampler/procfs/parse.h"

struct sampler;

struct cpu_meter {
    struct cpu_ticks seen, due;
    int64_t seen_tick; /* 0: never */
    struct entity *entity;
};

struct host {
    struct held stat_file, meminfo_file;
    struct cpu_meter all;
    struct cpu_meter *cpus; /* by number */
    size_t cpu_count, cpu_capacity;
    uint64_t cpu_set_hash;
    int64_t online, forks, running;
    int64_t switches_seen, switches_due;
    struct meminfo memory;
    struct pressure pressure;
    int64_t pressure_at_ns;
};

void host_read(struct sampler *sampler);
void host_book(struct sampler *sampler);
void host_close(struct sampler *sampler);
