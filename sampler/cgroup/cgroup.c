/* What bounds the targets: their cgroups, of either version, and their affinity. This file decides
 * when each is read. */
#include <stdio.h>

#include "sampler/cgroup/followed.h"

#define CHECK_EVERY_NS NS_PER_S
#define LIMITS_EVERY_NS (10 * NS_PER_S)

enum { EARLY_TICKS = 5 };

static void cgroup_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    if (!process)
        return;
    struct resident *resident = resident_of(process);

    kills_on_process(tick, process, news);
    /* A target's affinity can be read until it is reaped, which may be before any tick. */
    if (news->kind == TASK_REAPING && process->is_target)
        affinity_read(tick);
    if (news->kind == TASK_ENDED) {
        proc_release(&tick->files, &resident->membership);
        if (resident->home)
            resident->home->living_targets--;
        members_on_end(tick, process);
    }
    if (news->kind == TASK_FREED && resident->home && tick->tree->is_open)
        resident->home->targets--;
}

/* The tree has a pressure of its own only if its targets share a version 2 cgroup. */
static void read_pressure(struct tick *tick)
{
    const struct home *first = first_home(tick);
    char prefix[sizeof first->unified.folder.path + 1];

    LIST_EACH (struct home, home, &limits_of(tick)->homes, link)
        if (!home->unified.is_found ||
            strcmp(home->unified.folder.path, first->unified.folder.path) != 0)
            return;
    /* On a hybrid host the target is often in the unified root, which is just the machine again. */
    if (first &&
        (first->memory.is_v2 || own_level(&first->unified) > first->unified.folder.mount_len)) {
        snprintf(prefix, sizeof prefix, "%s/", first->unified.folder.path);
        pressure_read(&limits_of(tick)->pressure, &tick->files, prefix, ".pressure");
    }
}

/* A launcher such as taskset or systemd-run sets limits just after it starts. */
static bool is_early(struct tick *tick, const struct process *target)
{
    struct limits *limits = limits_of(tick);

    if (tick->tree->is_open && target && target->pid != limits->first_target) {
        limits->first_target = target->pid;
        limits->arrival_tick = tick->number - 1;
    }
    return tick->number - limits->arrival_tick <= EARLY_TICKS;
}

/* True if the targets are in other cgroups than they were. */
static bool check_targets(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    const struct process *target = tree_first_target(tick->tree);
    bool has_moved = tick->number == 1 && tick->tree->reaper && homes_start_in_ours(tick);
    bool is_due = is_early(tick, target) || tick->now_ns - limits->checked_at_ns >= CHECK_EVERY_NS;

    /* A cgroup that is being made has no limits yet, so it is read once something has run there. */
    if (limits->followed && (tick->number == 1 || (target ? is_due : cgroup_was_busy(tick))))
        has_moved |= anchor_follow(tick);
    if (target && is_due &&
        !(tick->is_last && target->state != PROCESS_LIVING && tick->number > 1)) {
        has_moved |= homes_follow_targets(tick);
        affinity_read(tick);
        limits->checked_at_ns = tick->now_ns;
    } else if (limits->affinity.is_doubted && !tick->is_last) {
        affinity_read(tick);
    }
    return has_moved;
}

/* The folders of a home that has no living target may be gone. */
static void reread_limits(struct tick *tick)
{
    const struct process *target = tree_first_target(tick->tree);

    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        if (is_anchor(tick, home) ? target && target->state == PROCESS_LIVING
                                  : home->living_targets > 0) {
            quotas_read(tick, home);
            memory_limits_read(tick, home);
        }
    }
}

static void cgroup_read(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    bool has_quota = false;

    if (limits->followed)
        members_read(tick);
    if (check_targets(tick)) {
        limits->has_moved = true;
        limits->limits_at_ns = limits->followed ? limits->limits_at_ns : tick->now_ns;
        pressure_restart(&limits->pressure, &tick->files);
    }
    /* An anchor is older than its targets, whose runtime may set its limits as they start. */
    if (tick->now_ns - limits->limits_at_ns >= LIMITS_EVERY_NS ||
        (limits->followed && tick->number - limits->arrival_tick <= EARLY_TICKS)) {
        limits->limits_at_ns = tick->now_ns;
        reread_limits(tick);
    }

    bool is_due = limits->has_moved || tick->is_last ||
                  tick->now_ns - limits->counters_at_ns >= CHECK_EVERY_NS;
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        has_quota |= home->quota_count > 0;
        if (is_due || home->limits.level || is_anchor(tick, home))
            memory_read_use(tick, home);
        memory_read_refaults(tick, home, is_due);
    }
    shared_memory_read(tick, is_due);
    if (is_due || has_quota)
        quotas_read_throttling(tick);
    if (is_due || tick->tree->has_lost_process) {
        kills_read(tick);
        read_pressure(tick);
        limits->counters_at_ns = tick->now_ns;
    }
}

static void cgroup_close(struct tick *tick)
{
    struct limits *limits = limits_of(tick);

    LIST_EACH_SAFE (struct home, home, &limits->homes, link)
        home_free(tick, home);
    members_close(tick);
    proc_release(&tick->files, &limits->vmstat);
    intmap_free_all(&limits->kills_by_inode);
    pressure_restart(&limits->pressure, &tick->files);
}

const struct source cgroup_source = {.state_bytes = sizeof(struct limits),
                                     .part_bytes = {sizeof(struct resident)},
                                     .close = cgroup_close,
                                     .on_process = cgroup_on_process,
                                     .read = cgroup_read,
                                     .append = cgroup_append,
                                     .add_descriptors = members_add_descriptors,
                                     .drain = members_drain};
