/* The cgroup that the user named, for the files of cgroup/ that follow it.
 *
 * It is known by its path, so it may be removed and made again. In version 1 each hierarchy may
 * have a folder at that path: its *twins*. */
#pragma once

#include "sampler/cgroup/internal.h"

/* In the order in which they are trusted to say who is in it. */
enum twin {
    TWIN_NAMED, /* the one that the user gave, if they gave one hierarchy's */
    TWIN_UNIFIED,
    TWIN_CPUACCT,
    TWIN_CPU,
    TWIN_MEMORY,
    TWIN_SYSTEMD,
    TWIN_PIDS,
    TWIN_COUNT
};

struct cgroup_address {
    char path[MOUNT_PATH_MAX];           /* as in PID/cgroup, but empty for the root */
    struct controller twins[TWIN_COUNT]; /* found if a mount would show it, were it there */
};

struct cpu_counter {
    int64_t inode; /* of its folder; 0 while there is none */
    struct cpu_reading {
        int64_t total_ns, user, system; /* only the ratio of the last two counts */
    } last, grown;                      /* the second is not in the run's figures yet */
    bool is_final;                      /* nothing was in the cgroup at the last reading */
    bool lost_ending;                   /* it was removed before that */
};

enum { ALARMS_MAX = 8 };

struct followed {
    struct cgroup_address address;
    enum twin lead; /* whose list was last taken */
    int64_t listed_tick, paid_off_ns;
    struct buffer pids;

    struct cpu_counter counters[2]; /* of the unified twin and of cpuacct's */
    struct cpu_counter *counter;    /* the one that covers the lead's processes, or NULL */
    bool is_counter_sure;           /* a process has been seen to be in both */
    struct cpu_reading sum;         /* over the run */
    struct cgroup_cpu cpu;
    int64_t own_ns, busy_tick;

    int epoll, alarm_count;
    int64_t anchor_inodes[3]; /* of the anchor's folders */
};

static inline struct followed *followed_of(const struct tick *tick)
{
    return limits_of(tick)->followed;
}

/* ---- address.c ---- */

/* Fails unless that cgroup exists, and its processes can be listed. */
int address_find(struct tick *tick, const char *given, struct cgroup_address *out);
/* Whether a process with that PID/cgroup is in the twin or below it. *below is the rest of its
 * path.
 */
bool address_holds(const struct cgroup_address *address, enum twin twin, struct span membership,
                   struct span *below);

/* ---- meter.c ---- */

/* Adds to each counter's `grown`. */
void meter_read(struct tick *tick);
/* Whether that twin's counter has grown since meter_take. */
bool meter_has_grown(const struct followed *followed, enum twin twin);
/* The counter may have been read for the last time. */
void meter_note_final(struct followed *followed, bool is_empty);
/* After meter_read and a listing: puts the growth into the run's figures. */
void meter_take(struct tick *tick, const struct buffer *pids, int64_t own_ns);

/* ---- anchor.c ---- */

/* Makes the first home, the *anchor*, show the cgroup as it is now. True if that changed it. */
bool anchor_follow(struct tick *tick);
/* The anchor, or else a home of its own for a process that is below it. */
struct home *anchor_find_home(struct tick *tick, struct span membership, int64_t key);

/* ---- members.c ---- */

void members_read(struct tick *tick);
void members_on_end(struct tick *tick, const struct process *process);
void members_add_descriptors(struct tick *tick, struct buffer *fds);
bool members_drain(struct tick *tick, int64_t now_ns);
void members_close(struct tick *tick);
