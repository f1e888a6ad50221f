/* Finds each target's cgroups, whatever namespaces lie between it and us. */
#include <stdio.h>
#include <stdlib.h>

#include "sampler/cgroup/followed.h"

enum { MEMBERSHIP_MAX = 4096 };

struct search {
    struct tick *tick;
    int pid;
    struct cgroup_folder *folder;
    bool is_found;
};

static bool lists_pid(struct tick *tick, const char *folder, int pid)
{
    struct buffer pids = {0};

    folder_list_pids(tick, span_from(folder), &pids);
    bool is_listed = pids_hold(&pids, pid);
    buffer_free(&pids);
    return is_listed;
}

static enum walk try_namespace_root(void *context, struct span root, int64_t inode, int depth)
{
    struct search *search = context;
    struct cgroup_folder *folder = search->folder;
    char path[sizeof folder->path];

    (void)inode;
    if (depth < folder->unnamed_levels)
        return WALK_INTO;
    int len = snprintf(path, sizeof path, "%.*s%s", (int)root.len, root.at,
                       folder->path + folder->mount_len);
    if (len >= (int)sizeof path || !lists_pid(search->tick, path, search->pid))
        return WALK_PAST;
    memcpy(folder->path, path, (size_t)len + 1);
    search->is_found = true;
    return WALK_STOP;
}

/* A mount from outside our cgroup namespace doesn't say where in it that namespace lies. The cgroup
 * that lists the process does. */
static bool name_levels(struct tick *tick, int pid, struct cgroup_folder *folder)
{
    struct search search = {tick, pid, folder, false};

    if (tick->files.is_ours || !tick->files.is_procfs) /* or else the pids are not comparable */
        folder_walk(tick, span_of(folder->path, folder->mount_len), try_namespace_root, &search);
    return search.is_found;
}

/* Through our mounts, or else the process's own, which its root link leads to. */
static bool find_in_mounts(struct tick *tick, int pid, bool in_its_own, const char *name,
                           struct span path, struct controller *controller)
{
    struct proc_path mountinfo = {in_its_own ? pid : 0, 0,
                                  in_its_own ? "mountinfo" : "self/mountinfo", true};
    struct cgroup_folder *folder = &controller->folder;
    struct span mounts;
    char root[32];

    if (proc_read(&tick->files, mountinfo, NULL, HOLD_NEVER, &mounts))
        return false;
    controller->is_out_of_reach |= procfs_mounts_cgroups(mounts, name);
    if (procfs_parse_cgroup_mount(mounts, name, path, folder))
        return false;
    if (in_its_own) {
        size_t root_len = (size_t)snprintf(root, sizeof root, "%d/root", pid);
        size_t len = strlen(folder->path);
        if (root_len + len >= sizeof folder->path)
            return false;
        memmove(folder->path + root_len, folder->path, len + 1);
        memcpy(folder->path, root, root_len);
        folder->mount_len += root_len;
    }
    return !folder->unnamed_levels || name_levels(tick, pid, folder);
}

static bool can_list(struct tick *tick, const struct controller *controller)
{
    return folder_inode(tick, span_from(controller->folder.path)) != 0;
}

/* `name` is NULL for the version 2 hierarchy, whatever controllers it has. */
static void find_controller(struct tick *tick, int pid, struct span membership, const char *name,
                            struct controller *controller)
{
    struct span path;

    controller->is_v2 = !name || procfs_parse_cgroup(membership, name, &path);
    name = controller->is_v2 ? NULL : name;
    if (procfs_parse_cgroup(membership, name, &path))
        return;
    /* A mount can be listed and yet be covered by a later one. */
    controller->is_found =
        (find_in_mounts(tick, pid, false, name, path, controller) && can_list(tick, controller)) ||
        (find_in_mounts(tick, pid, true, name, path, controller) && can_list(tick, controller));
    controller->is_out_of_reach &= !controller->is_found;
}

static bool read_membership(struct tick *tick, const struct process *process, struct held *held,
                            char out[MEMBERSHIP_MAX])
{
    struct span text;

    if (proc_read(&tick->files, (struct proc_path){.pid = process->pid, .name = "cgroup"}, held,
                  HOLD_IF_ANY, &text))
        return false;
    span_copy(text, out, MEMBERSHIP_MAX);
    return true;
}

void homes_find_controller(struct tick *tick, const struct process *process, const char *name,
                           struct controller *controller)
{
    char membership[MEMBERSHIP_MAX];

    if (read_membership(tick, process, NULL, membership) && process_has_memory(tick, process))
        find_controller(tick, process->pid, span_from(membership), name, controller);
}

struct home *home_add(struct tick *tick, int64_t key)
{
    struct home *home = calloc(1, sizeof *home);

    if (!home) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return NULL;
    }
    home->key = key;
    home->used_bytes = home->throttled_us = home->kill_count = UNKNOWN;
    list_append(&limits_of(tick)->homes, &home->link);
    return home;
}

static struct home *make_home(struct tick *tick, int pid, struct span membership, int64_t key)
{
    struct home *home = home_add(tick, key);

    if (!home)
        return NULL;
    find_controller(tick, pid, membership, "cpu", &home->cpu);
    find_controller(tick, pid, membership, "memory", &home->memory);
    find_controller(tick, pid, membership, NULL, &home->unified);
    if (home->cpu.is_out_of_reach || home->memory.is_out_of_reach)
        tick_note(tick,
                  "Its %s unknown: no mount that mssample can read shows its cgroup. Run mssample "
                  "in the same cgroup namespace.",
                  !home->memory.is_out_of_reach ? "CPU limit is"
                  : !home->cpu.is_out_of_reach  ? "memory limit is"
                                                : "limits are");
    quotas_read(tick, home);
    memory_limits_read(tick, home);
    kills_open(tick, home);
    return home;
}

void home_free(struct tick *tick, struct home *home)
{
    quotas_release(tick, home);
    proc_release(&tick->files, &home->usage);
    proc_release(&tick->files, &home->kills.file);
    list_remove(&limits_of(tick)->homes, &home->link);
    free(home);
}

/* NULL if that can't be told now. */
static struct home *find_home(struct tick *tick, const struct process *process, struct held *held)
{
    struct limits *limits = limits_of(tick);
    char membership[MEMBERSHIP_MAX];

    if (!read_membership(tick, process, held, membership))
        return NULL;
    int64_t key = intmap_text_key(membership);
    /* In an open tree, a cgroup that has emptied may have been made again since. */
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link)
        if (home->key == key && (home->living_targets || !tick->tree->is_open))
            return home;
    /* Version 1 shows a task that is exiting in the root cgroup. Such a task has no memory. */
    if (limits->homes.count && !process_has_memory(tick, process))
        return NULL;
    if (limits->followed)
        return anchor_find_home(tick, span_from(membership), key);
    if (limits->homes.count < HOMES_MAX)
        return make_home(tick, process->pid, span_from(membership), key);
    limits->lacks_home = true;
    tick_note(tick, "Its limits are unknown: its targets are in more than %d cgroups.", HOMES_MAX);
    return NULL;
}

bool homes_start_in_ours(struct tick *tick)
{
    return find_home(tick, tick->tree->reaper, NULL);
}

static bool follow(struct tick *tick, const struct process *target)
{
    struct resident *resident = resident_of(target);
    struct home *home = find_home(tick, target, &resident->membership);

    if (!home || home == resident->home || (resident->home && !process_has_memory(tick, target)))
        return false;
    if (resident->home) {
        resident->home->targets--;
        resident->home->living_targets--;
    }
    home->targets++;
    home->living_targets++;
    resident->home = home;
    resident->throttled_us = max64(0, home->throttled_us);
    resident->kill_count = max64(0, home->kill_count);
    return true;
}

bool homes_follow_targets(struct tick *tick)
{
    struct list *homes = &limits_of(tick)->homes;
    size_t count_before = homes->count;
    bool has_followed = false;
    bool has_changed = false;

    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (process->is_target && process->state == PROCESS_LIVING)
            has_followed |= follow(tick, process);
    /* In an open tree, a target that has ended may be freed only after the next is followed. */
    LIST_EACH (struct home, home, homes, link)
        has_followed |= tick->tree->is_open && home->living_targets;
    LIST_EACH_SAFE (struct home, home, homes, link) {
        if (has_followed && home->targets == 0 && !is_anchor(tick, home)) {
            home_free(tick, home);
            has_changed = true;
        }
    }
    return has_changed || homes->count != count_before;
}

bool home_is_inside_another(const struct tick *tick, const struct home *home,
                            struct span (*pick)(const struct home *))
{
    struct span own = pick(home);
    bool is_earlier = true;

    LIST_EACH (struct home, other, &limits_of(tick)->homes, link) {
        struct span folder = pick(other);
        is_earlier &= other != home;
        if (folder_holds(folder, own) && (is_earlier || folder.len < own.len))
            return true;
    }
    return false;
}
