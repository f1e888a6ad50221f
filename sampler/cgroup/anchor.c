/* The homes of a followed cgroup. The anchor is that cgroup, and counts all the OOM kills below it.
 * A target in a cgroup below, as a pod's container is, has a home too, for its own limits. */

#include "sampler/cgroup/followed.h"

enum { AT_CPU, AT_MEMORY, AT_UNIFIED, AT_COUNT };

static const enum twin twin_at[AT_COUNT] = {TWIN_CPU, TWIN_MEMORY, TWIN_UNIFIED};

static struct controller *controller_at(struct home *home, int at)
{
    return at == AT_CPU ? &home->cpu : at == AT_MEMORY ? &home->memory : &home->unified;
}

/* Where a hierarchy of version 1 has no twin, what binds the processes is the cgroup that they are
 * in there. Returns its folder's inode, or 0. */
static int64_t find_folder(struct tick *tick, int at, struct controller *out)
{
    const struct cgroup_address *address = &followed_of(tick)->address;
    const struct process *target = tree_first_target(tick->tree);
    int64_t inode = folder_inode(tick, own_folder_of(&address->twins[twin_at[at]]));

    *out = inode ? address->twins[twin_at[at]] : (struct controller){0};
    if (inode || at == AT_UNIFIED || !target || target->state != PROCESS_LIVING)
        return inode;
    homes_find_controller(tick, target, at == AT_CPU ? "cpu" : "memory", out);
    return folder_inode(tick, own_folder_of(out));
}

static bool is_twin(const struct tick *tick, struct home *anchor, int at)
{
    const struct controller *own = controller_at(anchor, at);

    return own->is_found &&
           folder_equals(own_folder_of(own),
                         own_folder_of(&followed_of(tick)->address.twins[twin_at[at]]));
}

/* All that a twin has counted is the run's, if it was made during the run. */
static void renew_cpu(struct tick *tick, struct home *anchor)
{
    quotas_release(tick, anchor);
    anchor->quota_count = 0;
    quotas_read(tick, anchor);
    if (tick->number > 1 && is_twin(tick, anchor, AT_CPU) && anchor->quota_count &&
        anchor->quotas[0].level == own_level(&anchor->cpu))
        anchor->quotas[0].first_us = 0;
}

static void renew_memory(struct tick *tick, struct home *anchor)
{
    proc_release(&tick->files, &anchor->usage);
    anchor->has_refaults = false;
    memory_limits_read(tick, anchor);
    proc_release(&tick->files, &anchor->kills.file);
    anchor->kills = (struct kills){0};
    if (!is_twin(tick, anchor, AT_MEMORY) || !kills_open_whole(tick, anchor, tick->number > 1))
        kills_open(tick, anchor);
}

/* A folder that is gone changes nothing, so the last limits stand between two lives. */
bool anchor_follow(struct tick *tick)
{
    int64_t *inodes = followed_of(tick)->anchor_inodes;
    struct home *anchor = first_home(tick) ? first_home(tick) : home_add(tick, 0);
    bool has_changed = false;

    for (int at = 0; anchor && at < AT_COUNT; at++) {
        struct controller found;
        int64_t inode = find_folder(tick, at, &found);
        if (!inode || inode == inodes[at])
            continue;
        inodes[at] = inode;
        *controller_at(anchor, at) = found;
        if (at == AT_CPU)
            renew_cpu(tick, anchor);
        else if (at == AT_MEMORY)
            renew_memory(tick, anchor);
        has_changed = true;
    }
    return has_changed;
}

/* True if the process is below that twin, and then *controller leads there. */
static bool descend(const struct tick *tick, int at, struct span membership,
                    struct controller *controller)
{
    size_t len = own_level(controller);
    struct span below;

    if (!is_twin(tick, first_home(tick), at) ||
        !address_holds(&followed_of(tick)->address, twin_at[at], membership, &below) ||
        below.len == 0 || len + below.len >= sizeof controller->folder.path)
        return false;
    span_copy(below, controller->folder.path + len, sizeof controller->folder.path - len);
    return true;
}

struct home *anchor_find_home(struct tick *tick, struct span membership, int64_t key)
{
    struct home *anchor = first_home(tick), *home;

    if (!anchor || limits_of(tick)->homes.count >= HOMES_MAX)
        return anchor;
    struct controller cpu = anchor->cpu, memory = anchor->memory;
    bool is_below = descend(tick, AT_CPU, membership, &cpu);
    is_below |= descend(tick, AT_MEMORY, membership, &memory);
    if (!is_below || !(home = home_add(tick, key)))
        return anchor;
    home->cpu = cpu;
    home->memory = memory;
    home->unified = anchor->unified;
    quotas_read(tick, home);
    memory_limits_read(tick, home);
    return home;
}
