/* The memory limit that binds a home, and what is charged against it. */
#include "sampler/cgroup/internal.h"

int64_t memory_read_max(struct tick *tick, const struct home *home, struct span folder)
{
    return folder_read_number(tick, folder,
                              home->memory.is_v2 ? "memory.max" : "memory.limit_in_bytes", NULL);
}

/* Of equal limits the outer one is reached first, since it holds more. */
static void keep_tighter(int64_t *bytes, size_t *level, int64_t other_bytes, size_t other_level)
{
    if (other_bytes == UNKNOWN || (*level && other_bytes > *bytes))
        return;
    *bytes = other_bytes;
    *level = other_level;
}

/* Version 1 also tells of a limit above the mount point, as a container's parent has. */
static int64_t read_inherited_limit(struct tick *tick, const struct controller *memory)
{
    struct span text;

    if (memory->is_v2 || !folder_read(tick, own_folder_of(memory), "memory.stat", NULL, &text))
        return UNKNOWN;
    int64_t bytes = procfs_find_value(text, "hierarchical_memory_limit ");
    return bytes < NO_LIMIT_FROM ? bytes : UNKNOWN;
}

void memory_limits_read(struct tick *tick, struct home *home)
{
    const struct controller *memory = &home->memory;
    struct memory_limits found = {.tightest = UNKNOWN, .max = UNKNOWN};

    for (size_t level = own_level(memory); level; level = level_above(memory, level)) {
        struct span folder = folder_at(memory, level);
        int64_t max = memory_read_max(tick, home, folder);
        keep_tighter(&found.max, &found.max_level, max, level);
        keep_tighter(&found.tightest, &found.level, max, level);
        if (memory->is_v2)
            keep_tighter(&found.tightest, &found.level,
                         folder_read_number(tick, folder, "memory.high", NULL), level);
    }
    int64_t inherited = read_inherited_limit(tick, memory);
    if (inherited != UNKNOWN && (!found.level || inherited < found.max))
        found = (struct memory_limits){inherited, inherited, memory->folder.mount_len,
                                       memory->folder.mount_len};
    if (found.level != home->limits.level) {
        proc_release(&tick->files, &home->usage);
        home->has_refaults = false;
        limits_of(tick)->has_moved = true;
    }
    home->limits = found;
}

static struct span charged_folder(const struct home *home)
{
    return folder_at(&home->memory,
                     home->limits.level ? home->limits.level : own_level(&home->memory));
}

void memory_read_use(struct tick *tick, struct home *home)
{
    home->used_bytes = folder_read_number(
        tick, charged_folder(home), home->memory.is_v2 ? "memory.current" : "memory.usage_in_bytes",
        &home->usage);
}

/* memory.stat is slow to make, and only a full cgroup evicts. */
void memory_read_refaults(struct tick *tick, struct home *home, bool is_due)
{
    struct span text;

    if (!home->limits.level || home->used_bytes < home->limits.tightest / 10 * 9 ||
        (home->has_refaults && !is_due) || home_is_inside_another(tick, home, charged_folder))
        return;
    int64_t pages = folder_read(tick, charged_folder(home), "memory.stat", NULL, &text)
                        ? procfs_find_refaults(text)
                        : UNKNOWN;
    if (home->has_refaults && home->refaulted_pages != UNKNOWN && pages >= home->refaulted_pages)
        slow_counter_add(&limits_of(tick)->refaulted,
                         (pages - home->refaulted_pages) * tick->files.page_bytes);
    home->refaulted_pages = pages;
    home->has_refaults = true;
}

int64_t memory_total_use(const struct tick *tick)
{
    int64_t total = UNKNOWN;

    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        if (home_is_inside_another(tick, home, charged_folder))
            continue;
        if (home->used_bytes != UNKNOWN)
            total = add_saturating(max64(0, total), home->used_bytes);
        else if (home->living_targets) /* a cgroup may be removed once its targets have ended */
            return UNKNOWN;
    }
    return total;
}
