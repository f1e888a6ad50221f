/* What bounds the target: its cgroups, of either version, and its affinity. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>

#include "sampler/host/host.h"
#include "sampler/pressure.h"
#include "sampler/tasks/tasks.h"

#define CHECK_EVERY_NS NS_PER_S
#define LIMITS_EVERY_NS (10 * NS_PER_S)
#define NO_LIMIT_FROM (INT64_C(1) << 62) /* version 1 spells "none" as nearly 2^63 */

enum { EARLY_TICKS = 5, CPUS_MAX = 8192, PROCESSES_ASKED_MAX = 256 };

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

DEFINE_STATE(limits_of, struct limits, SOURCE_CGROUP)

static bool read_file(struct tick *tick, const struct controller *controller, size_t len,
                      const char *name, struct held *held, struct span *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)len, controller->folder.path, name);
    return controller->is_found &&
           proc_read(&tick->files, (struct proc_path){.name = path}, held, HOLD_IF_ANY, text) == 0;
}

/* UNKNOWN for "max" and -1 too. */
static int64_t next_number(struct span *text)
{
    int64_t value;
    return span_to_int(span_next_word(text), &value) && value < NO_LIMIT_FROM ? value : UNKNOWN;
}

static int64_t read_number(struct tick *tick, const struct controller *controller, size_t len,
                           const char *name, struct held *held)
{
    struct span text;
    return read_file(tick, controller, len, name, held, &text) ? next_number(&text) : UNKNOWN;
}

static int64_t read_quota(struct tick *tick, const struct controller *cpu, size_t len)
{
    int64_t quota = UNKNOWN;
    int64_t period = UNKNOWN;
    struct span text;

    if (!cpu->is_v2) {
        quota = read_number(tick, cpu, len, "cpu.cfs_quota_us", NULL);
        period = quota > 0 ? read_number(tick, cpu, len, "cpu.cfs_period_us", NULL) : UNKNOWN;
    } else if (read_file(tick, cpu, len, "cpu.max", NULL, &text)) {
        quota = next_number(&text);
        period = next_number(&text);
    }
    return quota > 0 && period > 0 ? round64(1000.0 * (double)quota / (double)period) : UNKNOWN;
}

static int64_t read_memory_limit(struct tick *tick, const struct controller *memory, size_t len)
{
    return read_number(tick, memory, len, memory->is_v2 ? "memory.max" : "memory.limit_in_bytes",
                       NULL);
}

/* A parent's limit binds too, so this walks up to the mount point. True if the binding one moved.
 */
static bool find_tightest(struct tick *tick, struct controller *controller,
                          int64_t (*read_limit)(struct tick *, const struct controller *, size_t),
                          int64_t *tightest)
{
    const char *path = controller->folder.path;
    size_t before = controller->binding_len;

    *tightest = UNKNOWN;
    controller->binding_len = 0;
    for (size_t len = strlen(path); controller->is_found && len >= controller->folder.mount_len;) {
        int64_t limit = read_limit(tick, controller, len);
        if (limit != UNKNOWN && (*tightest == UNKNOWN || limit < *tightest)) {
            *tightest = limit;
            controller->binding_len = len;
        }
        const char *slash = memrchr(path, '/', len);
        if (!slash)
            break;
        len = (size_t)(slash - path);
    }
    return controller->binding_len != before;
}

static void find_controller(struct controller *controller, struct span membership,
                            struct span mounts, const char *name)
{
    struct span path;

    *controller =
        (struct controller){.is_v2 = !name || procfs_parse_cgroup(membership, name, &path)};
    controller->is_found =
        (!controller->is_v2 || procfs_parse_cgroup(membership, NULL, &path) == 0) &&
        procfs_parse_cgroup_mount(mounts, controller->is_v2 ? NULL : name, path,
                                  &controller->folder) == 0;
}

/* True if the target is in other cgroups than it was. */
static bool follow_target(struct tick *tick, const struct process *target)
{
    struct limits *limits = limits_of(tick);
    struct proc_files *files = &tick->files;
    struct proc_path mountinfo = {.name = "self/mountinfo", .is_paged = true};
    char membership[4096];
    struct span text;

    if (proc_read(files, (struct proc_path){.pid = target->pid, .name = "cgroup"},
                  &limits->membership, target->is_target ? HOLD_IF_ANY : HOLD_NEVER, &text)) {
        proc_release(files, &limits->membership);
        return false;
    }
    span_copy(text, membership, sizeof membership);
    /* Version 1 shows a task that is exiting in the root cgroup. Such a task has no memory. */
    if (intmap_text_key(membership) == limits->membership_key ||
        (limits->membership_key && !process_has_memory(tick, target)))
        return false;
    limits->membership_key = intmap_text_key(membership);
    if (proc_read(files, mountinfo, NULL, HOLD_NEVER, &text))
        text.len = 0;
    find_controller(&limits->cpu, span_from(membership), text, "cpu");
    find_controller(&limits->memory, span_from(membership), text, "memory");
    find_controller(&limits->unified, span_from(membership), text, NULL);
    pressure_restart(&limits->pressure, files);
    return true;
}

static void read_limits(struct tick *tick, bool has_moved)
{
    struct limits *limits = limits_of(tick);

    if (find_tightest(tick, &limits->cpu, read_quota, &limits->quota_millicores) || has_moved)
        slow_counter_restart(&limits->throttled, &tick->files);
    if (find_tightest(tick, &limits->memory, read_memory_limit, &limits->memory_limit) ||
        has_moved) {
        slow_counter_restart(&limits->oom_kills, &tick->files);
        proc_release(&tick->files, &limits->usage);
        limits->has_other_usage = true;
    }
    limits->limits_at_ns = tick->now_ns;
}

static void read_throttling(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    const struct controller *cpu = &limits->cpu;
    struct span text;

    if (cpu->is_found && !cpu->binding_len) {
        slow_counter_update(&limits->throttled, 0);
    } else if (read_file(tick, cpu, cpu->binding_len, "cpu.stat", &limits->throttled.file, &text)) {
        int64_t time = procfs_find_value(text, cpu->is_v2 ? "throttled_usec " : "throttled_time ");
        slow_counter_update(&limits->throttled, cpu->is_v2 || time < 0 ? time : time / NS_PER_US);
    }
}

static void read_memory_use(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    const struct controller *memory = &limits->memory;
    size_t len = memory->binding_len ? memory->binding_len : strlen(memory->folder.path);

    limits->memory_used =
        read_number(tick, memory, len, memory->is_v2 ? "memory.current" : "memory.usage_in_bytes",
                    &limits->usage);
}

static void read_slow_counters(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    const struct controller *memory = &limits->memory;
    char prefix[sizeof limits->unified.folder.path + 1];
    struct span text;

    /* Version 1 counts a kill in the victim's own cgroup only. */
    size_t len =
        memory->is_v2 && memory->binding_len ? memory->binding_len : strlen(memory->folder.path);
    if (read_file(tick, memory, len, memory->is_v2 ? "memory.events" : "memory.oom_control",
                  &limits->oom_kills.file, &text))
        slow_counter_update(&limits->oom_kills, procfs_find_value(text, "oom_kill "));
    /* On a hybrid host the target is often in the unified root, which is just the machine again. */
    if (limits->unified.is_found &&
        (memory->is_v2 || limits->unified.folder.path[limits->unified.folder.mount_len])) {
        snprintf(prefix, sizeof prefix, "%s/", limits->unified.folder.path);
        pressure_read(&limits->pressure, &tick->files, prefix, ".pressure");
    }
    limits->counters_at_ns = tick->now_ns;
}

typedef cpu_set_t wide_cpu_set[CPUS_MAX / CPU_SETSIZE];

static void add_affinity(struct tick *tick, int pid, int tid, wide_cpu_set all)
{
    wide_cpu_set own;
    struct task_status status;
    struct span text;
    int64_t first, last;

    if (tick->files.is_ours) {
        if (sched_getaffinity(tid, sizeof own, own) == 0)
            CPU_OR_S(sizeof own, all, all, own);
    } else if (proc_read(&tick->files, (struct proc_path){.pid = pid, .name = "status"}, NULL,
                         HOLD_NEVER, &text) == 0 &&
               procfs_parse_status(text, &status) == 0) {
        while (procfs_next_cpu_range(&status.cpus_allowed, &first, &last))
            for (; first <= min64(last, CPUS_MAX - 1); first++)
                CPU_SET_S((size_t)first, sizeof own, all);
    }
}

/* The CPUs that any task may use, since a job often pins each to its own. */
static void read_affinity(struct tick *tick)
{
    wide_cpu_set all = {0};
    int count = 0;
    int asked = 0;

    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        if (process->state == PROCESS_GONE)
            continue;
        add_affinity(tick, process->pid, process->pid, all);
        if (tick->files.is_ours && CPU_COUNT_S(sizeof all, all) < host_of(tick)->online)
            LIST_EACH (struct thread, thread, &process->warm, link)
                add_affinity(tick, process->pid, thread->tid, all);
        count = CPU_COUNT_S(sizeof all, all);
        if (count >= host_of(tick)->online || ++asked == PROCESSES_ASKED_MAX)
            break;
    }
    if (count)
        limits_of(tick)->allowed_cpus = count;
}

static int cgroup_open(struct tick *tick)
{
    struct limits *limits = limits_of(tick);

    limits->quota_millicores = limits->memory_limit = limits->memory_used = UNKNOWN;
    return 0;
}

/* A target's affinity can be read until it is reaped, which may be before any tick. */
static void cgroup_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    if (news->kind == TASK_REAPING && process->is_target)
        read_affinity(tick);
}

static void cgroup_read(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    const struct process *target = tree_first_target(tick->tree);
    bool has_moved = false;

    /* A command starts in our cgroups, and may be exiting by the first tick. */
    if (tick->number == 1 && tick->tree->reaper)
        has_moved = follow_target(tick, tick->tree->reaper);
    /* A launcher such as taskset or systemd-run sets limits just after it starts. */
    if (target && !(tick->is_last && target->state != PROCESS_LIVING && tick->number > 1) &&
        (tick->number <= EARLY_TICKS || tick->now_ns - limits->checked_at_ns >= CHECK_EVERY_NS)) {
        has_moved |= follow_target(tick, target);
        read_affinity(tick);
        limits->checked_at_ns = tick->now_ns;
    }
    if (has_moved || tick->now_ns - limits->limits_at_ns >= LIMITS_EVERY_NS)
        read_limits(tick, has_moved);

    bool is_due =
        has_moved || tick->is_last || tick->now_ns - limits->counters_at_ns >= CHECK_EVERY_NS;
    if (is_due || limits->cpu.binding_len)
        read_throttling(tick);
    if (is_due || limits->memory.binding_len)
        read_memory_use(tick);
    if (is_due || tick->tree->has_lost_process)
        read_slow_counters(tick);
}

static void cgroup_append(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    struct store *store = tick->store;
    struct entity *tree = tick->tree->entity;
    int64_t millicores = 1000 * host_of(tick)->online;

    if (limits->allowed_cpus)
        millicores = min64(millicores, 1000 * limits->allowed_cpus);
    if (limits->quota_millicores != UNKNOWN)
        millicores = min64(millicores, limits->quota_millicores);
    store_set(store, tree, M_LIMIT_CPUS, millicores);
    store_set(store, tree, M_LIMIT_MEMORY, limits->memory_limit);
    store_set(store, tree, M_CGROUP_MEMORY, limits->memory_used);
    /* The peak of the cgroup that a launcher started in says nothing of the one that it made. */
    if (limits->has_other_usage && tree)
        entity_column(tree, M_CGROUP_MEMORY)->peak = limits->memory_used;
    limits->has_other_usage = false;
    slow_counter_append(&limits->throttled, store, tree, M_CGROUP_THROTTLED);
    slow_counter_append(&limits->oom_kills, store, tree, M_CGROUP_OOM_KILLS);
    pressure_append(&limits->pressure, store, tree);
}

static void cgroup_close(struct tick *tick)
{
    struct limits *limits = limits_of(tick);

    proc_release(&tick->files, &limits->membership);
    proc_release(&tick->files, &limits->usage);
    slow_counter_restart(&limits->throttled, &tick->files);
    slow_counter_restart(&limits->oom_kills, &tick->files);
    pressure_restart(&limits->pressure, &tick->files);
}

const struct source cgroup_source = {.state_bytes = sizeof(struct limits),
                                     .open = cgroup_open,
                                     .close = cgroup_close,
                                     .on_process = cgroup_on_process,
                                     .read = cgroup_read,
                                     .append = cgroup_append};
