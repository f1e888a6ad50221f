/* The machine as a whole, and each of its CPUs. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/host/host.h"
#include "sampler/pressure.h"

enum { CPUS_MAX = 8192 };

struct cpu_meter {
    struct cpu_ticks seen, pending;
    int64_t seen_tick; /* 0: never */
    struct entity *entity;
};

struct host {
    struct host_figures is; /* first, for host_of */
    struct held stat_file, meminfo_file;
    struct cpu_meter all;
    struct cpu_meter *cpus; /* by number */
    size_t cpu_count, cpu_capacity;
    uint64_t cpu_set_hash;
    int64_t running, switches_seen, switches_pending;
    struct pressure pressure;
    int64_t pressure_at_ns;
    struct slow_counter storage, refaulted;
    int64_t iowait_at_read;
};

DEFINE_STATE(state_of, struct host, SOURCE_HOST)

/* A counter that falls, as iowait does, has not moved. */
static void meter_update(struct cpu_meter *meter, const struct cpu_ticks *now, int64_t tick)
{
    bool follows_on = meter->seen_tick && meter->seen_tick == tick - 1;
    for (int i = 0; i < TICKS_COUNT; i++)
        meter->pending.in[i] =
            follows_on ? clamp64(now->in[i] - meter->seen.in[i], 0, INT32_MAX) : 0;
    meter->seen = *now;
    meter->seen_tick = tick;
}

static struct cpu_meter *cpu_meter(struct host *host, int64_t cpu)
{
    if (cpu >= CPUS_MAX ||
        !array_reserve(&host->cpus, &host->cpu_capacity, (size_t)cpu + 1, sizeof *host->cpus))
        return NULL;
    while (host->cpu_count <= (size_t)cpu)
        host->cpus[host->cpu_count++] = (struct cpu_meter){0};
    return &host->cpus[cpu];
}

static void update_cpus(struct tick *tick, struct host_stat *stat)
{
    struct host *host = state_of(tick);
    struct cpu_ticks ticks, sum = {0};
    int64_t cpu;

    meter_update(&host->all, &stat->all, tick->number);
    while (procfs_next_cpu(&stat->cpu_lines, &cpu, &ticks)) {
        struct cpu_meter *meter = cpu_meter(host, cpu);
        if (!meter)
            continue;
        meter_update(meter, &ticks, tick->number);
        for (int i = 0; i < TICKS_COUNT; i++)
            sum.in[i] += meter->pending.in[i];
    }
    /* The sum's idle time jumps when a CPU comes or goes, so then only the others count. */
    if (stat->cpu_set_hash != host->cpu_set_hash)
        host->all.pending = sum;
    host->cpu_set_hash = stat->cpu_set_hash;
    host->is.ticks = host->all.seen;
}

static bool has_ticks(const struct cpu_ticks *ticks)
{
    return memcmp(ticks, &(struct cpu_ticks){0}, sizeof *ticks) != 0;
}

static void read_stat(struct tick *tick)
{
    struct host *host = state_of(tick);
    struct host_stat stat = {.switches = UNKNOWN, .forks = UNKNOWN, .running = UNKNOWN};
    struct span text;

    if (proc_read(&tick->files, (struct proc_path){.name = "stat"}, &host->stat_file, HOLD_IF_ANY,
                  &text) == 0 &&
        procfs_parse_host_stat(text, &stat) == 0 && has_ticks(&stat.all)) {
        update_cpus(tick, &stat);
    } else {
        tick_warn(tick, "/proc/stat is missing, malformed or all zero: the system's CPU is null");
        stat.switches = stat.running = UNKNOWN;
    }
    if (stat.cpus || !host->is.online)
        host->is.online = stat.cpus ? stat.cpus : max64(1, sysconf(_SC_NPROCESSORS_ONLN));
    host->is.forks = stat.forks;
    host->is.grown_ticks = host->all.pending;
    host->running = stat.running;
    host->switches_pending = stat.switches == UNKNOWN ? UNKNOWN : 0;
    if (stat.switches != UNKNOWN && tick->number > 1 && host->switches_seen != UNKNOWN)
        host->switches_pending = max64(0, stat.switches - host->switches_seen);
    host->switches_seen = stat.switches;
}

/* vmstat is slow to make, and says nothing that we need while nobody waits for storage. */
static void read_paging(struct tick *tick)
{
    struct host *host = state_of(tick);
    struct span text;

    if (tick->store->run.mode == RUN_SYSTEM ||
        (tick->number > 1 && host->all.seen.in[TICKS_IOWAIT] == host->iowait_at_read) ||
        proc_read(&tick->files, (struct proc_path){.name = "vmstat", .is_paged = true}, NULL,
                  HOLD_NEVER, &text))
        return;
    int64_t kib =
        add_known(procfs_find_value(text, "pgpgin "), procfs_find_value(text, "pgpgout "));
    int64_t pages = procfs_find_refaults(text);
    host->iowait_at_read = host->all.seen.in[TICKS_IOWAIT];
    slow_counter_update(&host->storage, kib < 0 ? UNKNOWN : min64(kib, PAGES_MAX) * KIB);
    slow_counter_update(&host->refaulted, pages < 0 ? UNKNOWN : pages * tick->files.page_bytes);
}

static void host_read(struct tick *tick)
{
    struct host *host = state_of(tick);
    struct span text;

    read_stat(tick);
    if (proc_read(&tick->files, (struct proc_path){.name = "meminfo"}, &host->meminfo_file,
                  HOLD_IF_ANY, &text) ||
        procfs_parse_meminfo(text, &host->is.memory))
        host->is.memory = (struct meminfo){UNKNOWN, UNKNOWN, UNKNOWN, false};
    if (host->is.memory.is_estimate)
        tick_warn(tick, "this kernel has no MemAvailable: memory.available is an estimate, from "
                        "free memory and caches");
    if (tick->number == 1 || tick->is_last || tick->now_ns - host->pressure_at_ns >= NS_PER_S) {
        pressure_read(&host->pressure, &tick->files, "pressure/", "");
        read_paging(tick);
        host->pressure_at_ns = tick->now_ns;
    }
}

static void append_meter(struct store *store, struct cpu_meter *meter)
{
    const int64_t *grown = meter->pending.in;
    int64_t busy = grown[TICKS_USER] + grown[TICKS_SYSTEM];

    store_add(store, meter->entity, M_HOST_TOTAL, busy);
    store_add(store, meter->entity, M_HOST_SYSTEM, grown[TICKS_SYSTEM]);
    store_add(store, meter->entity, M_HOST_IOWAIT, grown[TICKS_IOWAIT]);
    store_add(store, meter->entity, M_HOST_IDLE, grown[TICKS_IDLE]);
    store_add(store, meter->entity, M_HOST_STEAL, grown[TICKS_STEAL]);
    store_add(store, meter->entity, M_HOST_TICKS,
              busy + grown[TICKS_IOWAIT] + grown[TICKS_IDLE] + grown[TICKS_STEAL]);
    meter->pending = (struct cpu_ticks){0};
}

static void append_each_cpu(struct tick *tick)
{
    struct store *store = tick->store;

    for (size_t cpu = 0; cpu < state_of(tick)->cpu_count; cpu++) {
        struct cpu_meter *meter = &state_of(tick)->cpus[cpu];
        if (meter->seen_tick && !meter->entity) {
            char name[32];
            snprintf(name, sizeof name, "cpu%zu", cpu);
            meter->entity = store_add_entity(
                store, &(struct identity){.scope = SCOPE_CPU, .id = (int)cpu, .name = name},
                store_newest(store));
        }
        append_meter(store, meter);
    }
}

static void host_append(struct tick *tick)
{
    struct host *host = state_of(tick);
    struct store *store = tick->store;
    const struct meminfo *memory = &host->is.memory;

    if (!host->all.entity)
        host->all.entity =
            store_add_entity(store, &(struct identity){.scope = SCOPE_SYSTEM, .name = "system"},
                             store_newest(store));
    struct entity *system = host->all.entity;
    append_meter(store, &host->all);
    if (host->switches_pending == UNKNOWN)
        store_set(store, system, M_SCHED_SWITCHES, UNKNOWN);
    else
        store_add(store, system, M_SCHED_SWITCHES, host->switches_pending);
    store_set(store, system, M_SCHED_RUNNING, host->running);
    store_set(store, system, M_HOST_CPUS, host->is.online);
    store_set(store, system, M_HOST_MEMORY_TOTAL, memory->total);
    store_set(store, system, M_HOST_MEMORY_AVAILABLE, memory->available);
    store_set(store, system, M_HOST_MEMORY_USED,
              memory->available == UNKNOWN ? UNKNOWN : memory->total - memory->available);
    pressure_append(&host->pressure, store, system);
    slow_counter_append(&host->storage, store, system, M_HOST_IO);
    slow_counter_append(&host->refaulted, store, system, M_REFAULTED);
    if (tick->config->per_cpu)
        append_each_cpu(tick);
}

static void host_close(struct tick *tick)
{
    proc_release(&tick->files, &state_of(tick)->stat_file);
    proc_release(&tick->files, &state_of(tick)->meminfo_file);
    pressure_restart(&state_of(tick)->pressure, &tick->files);
    free(state_of(tick)->cpus);
}

const struct source host_source = {.state_bytes = sizeof(struct host),
                                   .samples_system = true,
                                   .close = host_close,
                                   .read = host_read,
                                   .append = host_append};
