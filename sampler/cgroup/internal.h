/* What the files of cgroup/ share. A *level* is a cgroup on the way from a target's own up to the
 * mount point, and is given as the length of its part of the path. */
#pragma once

#include "sampler/cgroup/cgroup.h"
#include "sampler/pressure.h"
#include "sampler/tasks/tasks.h"

#define NO_LIMIT_FROM (INT64_C(1) << 62) /* version 1 spells "none" as nearly 2^63 */

enum { QUOTAS_MAX = 8, HOMES_MAX = 64 };

/* Where a target's cgroup is, in the hierarchy that has one controller. */
struct controller {
    bool is_found, is_v2;
    bool is_out_of_reach; /* it has such a cgroup, but no mount shows it */
    struct cgroup_folder folder;
};

struct quota {
    size_t level;
    int64_t millicores;
    struct held stat;
    int64_t first_us, throttled_us; /* its first reading, and the growth since */
};

struct memory_limits {
    int64_t tightest, max;   /* the second is the tightest of those that kill */
    size_t level, max_level; /* theirs; 0 if there is none */
};

struct kills {
    size_t level;  /* the cgroup that is the job's own; 0 if none can be read */
    bool is_whole; /* so are all those below it */
    struct held file;
    int64_t reading;
    bool is_named; /* by the user, so even a pool is the job's */
    bool has_searched;
    int64_t doubted, doubted_since_ns; /* kills nearby, which may yet prove to be the job's */
};

/* The cgroups that one or more targets are in. It outlives them, but not their moving out. */
struct home {
    struct link link;
    int64_t key; /* of the text of PID/cgroup */
    int targets, living_targets;
    struct controller cpu, memory, unified;

    struct quota quotas[QUOTAS_MAX]; /* from the inside out */
    int quota_count;
    struct memory_limits limits;
    struct held usage;
    int64_t used_bytes;
    int64_t refaulted_pages; /* at the last reading */
    bool has_refaults;
    struct kills kills;
    int64_t throttled_us, kill_count;    /* since it was found; or UNKNOWN */
    int64_t summed_bytes, largest_bytes; /* of the tree's processes in it */
};

struct affinity {
    int64_t cpus;   /* 0 until it is read */
    int64_t usable; /* for cgroup_usable_cpus */
    int64_t usable_before, read_tick;
    bool is_doubted;
};

struct shared_memory {
    int64_t bytes, on_host; /* at the last reading */
    int64_t gained, rested_ns;
    bool was_moving;
};

struct limits {
    struct followed *followed; /* NULL unless the tree is a cgroup */
    struct list homes;
    bool lacks_home; /* some target has none, for want of room */
    bool has_moved;  /* since the last sample */
    int64_t checked_at_ns, limits_at_ns, counters_at_ns;
    int first_target;     /* its pid, in an open tree */
    int64_t arrival_tick; /* when that last changed */
    struct affinity affinity;
    struct slow_counter throttled, oom_kills, refaulted;
    struct pressure pressure;
    struct shared_memory shared;

    struct held vmstat;
    int64_t machine_kills;
    bool wants_search;
    bool has_lost_child; /* since kills were last read */
    int64_t lost_child_at_ns, victim_until_ns;
    struct intmap kills_by_inode; /* of the cgroups nearby that have any */
};

struct resident {
    struct home *home;       /* NULL unless it is a target */
    struct home *counted_in; /* only while appending */
    struct held membership;
    int alarm_plus_one; /* a pidfd */
    int64_t children_faults;
    int64_t throttled_us, kill_count; /* its home's, when they were last appended to it */
};

DEFINE_STATE(limits_of, struct limits, SOURCE_CGROUP)
DEFINE_PART(resident_of, struct resident, process, OF_PROCESS, SOURCE_CGROUP)

static inline struct home *first_home(const struct tick *tick)
{
    return LIST_ITEM(limits_of(tick)->homes.first, struct home, link);
}

/* The home that is the followed cgroup itself. */
static inline bool is_anchor(const struct tick *tick, const struct home *home)
{
    return limits_of(tick)->followed && home == first_home(tick);
}

/* ---- folders.c ---- */

static inline size_t own_level(const struct controller *controller)
{
    return controller->is_found ? strlen(controller->folder.path) : 0;
}

static inline struct span folder_at(const struct controller *controller, size_t level)
{
    return span_of(controller->folder.path, level);
}

static inline struct span own_folder_of(const struct controller *controller)
{
    return folder_at(controller, own_level(controller));
}

/* 0 past the mount point. */
size_t level_above(const struct controller *controller, size_t level);
/* Whether `inner` is `outer`, or lies below it. An empty one holds nothing. */
bool folder_holds(struct span outer, struct span inner);
bool folder_equals(struct span a, struct span b);
/* `held` may be NULL. */
bool folder_read(struct tick *tick, struct span folder, const char *name, struct held *held,
                 struct span *text);
/* 0 if there is no such folder. One that is made again has another. */
int64_t folder_inode(struct tick *tick, struct span folder);
/* Adds its own processes to `pids`, as ints, unless that is NULL. Returns 0 or a negative errno. */
int folder_list_pids(struct tick *tick, struct span folder, struct buffer *pids);
bool pids_hold(const struct buffer *pids, int pid);
/* UNKNOWN for "max" and -1 too. */
int64_t cgroup_next_number(struct span *text);
int64_t folder_read_number(struct tick *tick, struct span folder, const char *name,
                           struct held *held);

enum walk { WALK_PAST, WALK_INTO, WALK_STOP };
/* Visits a bounded number of the folders below `top`. Those just below it have depth 1. False
 * if it left some out. */
bool folder_walk(struct tick *tick, struct span top,
                 enum walk (*visit)(void *context, struct span folder, int64_t inode, int depth),
                 void *context);

/* ---- homes.c ---- */

/* Gives each target the home that it is in now. True if that changed anything. */
bool homes_follow_targets(struct tick *tick);
/* A command starts in our cgroups, and may be exiting by the first tick. */
bool homes_start_in_ours(struct tick *tick);
/* One that has no folders yet. NULL if memory ran out. */
struct home *home_add(struct tick *tick, int64_t key);
/* Where that process is in the hierarchy that has the controller. */
void homes_find_controller(struct tick *tick, const struct process *process, const char *name,
                           struct controller *controller);
void home_free(struct tick *tick, struct home *home);

/* Whether the folder that `pick` gives for it lies in another home's, so that a sum over the homes
 * must leave it out. Of two that are the same, the later does. */
bool home_is_inside_another(const struct tick *tick, const struct home *home,
                            struct span (*pick)(const struct home *));

/* ---- quota.c ---- */

void quotas_read(struct tick *tick, struct home *home);
void quotas_release(struct tick *tick, struct home *home);
void quotas_read_throttling(struct tick *tick);
/* The one that has throttled the most, or else the tightest. NULL if it has none. */
const struct quota *quota_that_binds(const struct home *home);
/* The most that all the targets may use together, or UNKNOWN if there is no such bound. */
int64_t quotas_total_millicores(const struct tick *tick);

/* ---- memory_limit.c ---- */

void memory_limits_read(struct tick *tick, struct home *home);
/* The limit that kills, of that cgroup alone. */
int64_t memory_read_max(struct tick *tick, const struct home *home, struct span folder);
void memory_read_use(struct tick *tick, struct home *home);
/* After memory_read_use. It reads only if `is_due`, or for the first time. */
void memory_read_refaults(struct tick *tick, struct home *home, bool is_due);
/* What is charged to the targets' cgroups, each once. */
int64_t memory_total_use(const struct tick *tick);

/* ---- shared_memory.c ---- */

void shared_memory_read(struct tick *tick, bool is_due);

/* ---- kills.c ---- */

void kills_open(struct tick *tick, struct home *home);
/* Takes every kill in the home's cgroup or below it, and if it `is_new`, those so far too. False if
 * that cgroup counts none. */
bool kills_open_whole(struct tick *tick, struct home *home, bool is_new);
void kills_read(struct tick *tick);
void kills_on_process(struct tick *tick, struct process *process, const struct news *news);

/* ---- victims.c ---- */

/* Before the kills are appended. */
void victims_append(struct tick *tick);

/* ---- affinity.c ---- */

void affinity_read(struct tick *tick);

/* ---- append.c ---- */

void cgroup_append(struct tick *tick);
