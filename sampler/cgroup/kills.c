/* Counts the OOM kills that are the job's own.
 *
 * The kernel counts a kill in the victim's cgroup, and in version 2, unless it is mounted with
 * memory_localevents, in those above it too. It never says who the victim was. So:
 * - A kill in a target's cgroup is the job's, and so is one in any step of its Slurm job.
 * - One *nearby*, which is below that cgroup or beside it under the same limit, is the job's only
 *   if the tree loses a child about then.
 * - Nothing is nearby in a *pool*, where a manager keeps jobs that have nothing in common. */
#include "sampler/cgroup/internal.h"

/* A parent that only waits is inspected within 4 s. */
#define DOUBT_NS_MAX (5 * NS_PER_S)

static struct span last_name(struct span folder)
{
    const char *slash = memrchr(folder.at, '/', folder.len);
    return slash ? span_of(slash + 1, folder.len - (size_t)(slash + 1 - folder.at)) : folder;
}

static bool is_numbered(struct span name, const char *prefix)
{
    int64_t number;
    return span_skip_prefix(&name, prefix) && span_to_int(name, &number);
}

static bool is_pool(struct span folder)
{
    static const char *const pools[] = {"kubepods", "burstable", "besteffort", "docker",
                                        "lxc",      "slurm",     "htcondor"};
    static const char slice[] = ".slice";
    struct span name = last_name(folder);

    for (size_t i = 0; i < COUNT_OF(pools); i++)
        if (span_equals(name, pools[i]))
            return true;
    return is_numbered(name, "uid_") ||
           (name.len >= strlen(slice) &&
            span_equals(span_of(name.at + name.len - strlen(slice), strlen(slice)), slice));
}

static bool counts_subtree(const struct home *home)
{
    return home->memory.is_v2 && !home->memory.folder.has_local_events;
}

static int64_t read_count(struct tick *tick, const struct home *home, struct span folder,
                          struct held *held)
{
    struct span text;

    return folder_read(tick, folder, home->memory.is_v2 ? "memory.events" : "memory.oom_control",
                       held, &text)
               ? procfs_find_value(text, "oom_kill ")
               : UNKNOWN;
}

static struct span own_folder(const struct home *home)
{
    return folder_at(&home->memory, home->kills.level);
}

void kills_open(struct tick *tick, struct home *home)
{
    const struct controller *memory = &home->memory;
    struct kills *kills = &home->kills;
    size_t start = own_level(memory);

    for (size_t level = start; level && !kills->is_whole; level = level_above(memory, level))
        if ((kills->is_whole = is_numbered(last_name(folder_at(memory, level)), "job_")))
            start = level;
    /* In version 2, a cgroup that lacks the controller is charged to the one above it. */
    for (size_t level = start; level; level = memory->is_v2 ? level_above(memory, level) : 0) {
        if (level != start && is_pool(folder_at(memory, level)))
            break;
        kills->reading = read_count(tick, home, folder_at(memory, level), &kills->file);
        if (kills->reading != UNKNOWN) {
            kills->level = level;
            home->kill_count = max64(0, home->kill_count);
            break;
        }
        proc_release(&tick->files, &kills->file);
    }
}

bool kills_open_whole(struct tick *tick, struct home *home, bool is_new)
{
    int64_t reading = read_count(tick, home, own_folder_of(&home->memory), NULL);

    if (reading == UNKNOWN)
        return false;
    home->kills = (struct kills){.level = own_level(&home->memory),
                                 .is_whole = true,
                                 .is_named = true,
                                 .reading = is_new ? 0 : reading,
                                 .has_searched = is_new};
    home->kill_count = max64(0, home->kill_count);
    limits_of(tick)->wants_search = true;
    return true;
}

/* Whether the tree has this home's own kills from another's file. */
static bool is_covered(const struct tick *tick, const struct home *home)
{
    struct span own = own_folder(home);
    bool is_earlier = true;

    LIST_EACH (struct home, other, &limits_of(tick)->homes, link) {
        is_earlier &= other != home;
        if (folder_equals(own_folder(other), own)
                ? is_earlier
                : counts_subtree(other) && folder_holds(own_folder(other), own))
            return true;
    }
    return false;
}

static void count_own(struct tick *tick, struct home *home)
{
    struct kills *kills = &home->kills;
    int64_t reading = read_count(tick, home, own_folder(home), &kills->file);

    if (reading == UNKNOWN)
        return;
    int64_t grown = max64(0, reading - kills->reading);
    kills->reading = reading;
    home->kill_count = add_saturating(home->kill_count, grown);
    slow_counter_add(&limits_of(tick)->oom_kills, is_covered(tick, home) ? 0 : grown);
}

static void count_found(struct tick *tick, struct home *home, int64_t count)
{
    home->kill_count = add_saturating(home->kill_count, count);
    slow_counter_add(&limits_of(tick)->oom_kills, count);
}

struct search {
    struct tick *tick;
    struct home *home;
};

/* The growth of a cgroup's count since any search last saw it. */
static int64_t take_new_kills(const struct search *search, struct span folder, int64_t inode)
{
    struct intmap *seen = &limits_of(search->tick)->kills_by_inode;
    int64_t count = read_count(search->tick, search->home, folder, NULL);
    int64_t *before = intmap_get(seen, inode);

    if (count <= 0)
        return 0;
    if (!before && !(before = intmap_add_new(seen, inode, sizeof *before))) {
        search->tick->counts[M_FAILED_ALLOCATIONS]++;
        return 0;
    }
    int64_t grown = max64(0, count - *before);
    *before = count;
    return search->home->kills.has_searched ? grown : 0;
}

static enum walk visit_nearby(void *context, struct span folder, int64_t inode, int depth)
{
    const struct search *search = context;
    struct home *home = search->home;
    bool is_below = folder_holds(own_folder(home), folder);
    bool leads_to_home = false;

    (void)depth;
    LIST_EACH (struct home, other, &limits_of(search->tick)->homes, link) {
        if (folder_equals(folder, own_folder(other)))
            return other == home && !counts_subtree(home) ? WALK_INTO : WALK_PAST;
        leads_to_home |= folder_holds(folder, own_folder(other));
    }
    if (leads_to_home && counts_subtree(home))
        return WALK_INTO;
    /* A sibling that has a tighter limit of its own is not killed for the job's. */
    if (!is_below && !leads_to_home) {
        int64_t max = memory_read_max(search->tick, home, folder);
        if (max != UNKNOWN && max < home->limits.max)
            return WALK_PAST;
    }
    int64_t count = take_new_kills(search, folder, inode);
    if (is_below && home->kills.is_whole) {
        count_found(search->tick, home, count);
    } else if (count) {
        if (!home->kills.doubted)
            home->kills.doubted_since_ns = limits_of(search->tick)->counters_at_ns;
        home->kills.doubted = add_saturating(home->kills.doubted, count);
    }
    return counts_subtree(home) ? WALK_PAST : WALK_INTO;
}

/* The cgroup below which to search, or an empty one. */
static struct span nearby_top(const struct home *home)
{
    const struct controller *memory = &home->memory;
    size_t own = home->kills.level;
    size_t limited = home->limits.max_level;

    if (home->kills.is_named)
        return counts_subtree(home) ? folder_at(memory, 0) : own_folder(home);
    if (limited && limited < own && !home->kills.is_whole && !is_pool(folder_at(memory, limited)))
        return folder_at(memory, limited);
    /* The top of a hierarchy that has no limit is the whole machine. */
    if (counts_subtree(home) || (own == memory->folder.mount_len && !limited) ||
        is_pool(own_folder(home)))
        return folder_at(memory, 0);
    return own_folder(home);
}

/* The machine's count moves just before a cgroup's, so a change calls for two searches. */
static bool may_have_new_kills(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    bool was_wanted = limits->wants_search;
    int64_t count = UNKNOWN;
    struct span text;

    if (proc_read(&tick->files, (struct proc_path){.name = "vmstat"}, &limits->vmstat, HOLD_IF_ANY,
                  &text) == 0)
        count = procfs_find_value(text, "oom_kill ");
    limits->wants_search = count == UNKNOWN || count != limits->machine_kills;
    limits->machine_kills = count;
    return was_wanted || limits->wants_search;
}

static void settle_doubt(struct tick *tick, struct home *home)
{
    struct kills *kills = &home->kills;

    if (limits_of(tick)->lost_child_at_ns > kills->doubted_since_ns)
        count_found(tick, home, kills->doubted);
    else if (tick->is_last || tick->now_ns - kills->doubted_since_ns > DOUBT_NS_MAX)
        tick_note(tick, "The OOM killer ended a process in a cgroup beside or below the job's. "
                        "The job lost no child then, so that is not counted.");
    else
        return;
    kills->doubted = 0;
}

void kills_read(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    bool has_nearby = false;

    if (limits->has_lost_child)
        limits->lost_child_at_ns = tick->now_ns;
    limits->has_lost_child = false;
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        count_own(tick, home);
        has_nearby |= nearby_top(home).len > 0;
    }
    bool is_due = has_nearby && may_have_new_kills(tick);
    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        if (nearby_top(home).len && (is_due || !home->kills.has_searched)) {
            folder_walk(tick, nearby_top(home), visit_nearby, &(struct search){tick, home});
            home->kills.has_searched = true;
        }
        if (home->kills.doubted)
            settle_doubt(tick, home);
    }
}

/* A child too brief to be sampled shows only in the faults that its parent inherits. */
void kills_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    bool has_lost_child = news->kind == TASK_ENDED && !process->is_target;

    if (news->stat) {
        int64_t *faults = &resident_of(process)->children_faults;
        has_lost_child |= news->kind != TASK_FOUND && news->stat->children_minor_faults != *faults;
        *faults = news->stat->children_minor_faults;
    }
    limits_of(tick)->has_lost_child |= has_lost_child;
}
