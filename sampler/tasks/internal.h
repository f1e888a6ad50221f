/* What the files of tasks/ share, and no other source sees. */
#pragma once

#include "sampler/host/host.h"
#include "sampler/tasks/tasks.h"

struct roster {
    roster_taker *take;         /* NULL: the tree follows its targets' descendants */
    struct buffer pids, before; /* sorted ints: this tick's list, and the last that was acted on */
    int64_t before_ns;
    bool is_fresh;
    bool has_unfollowed; /* a process on the list could not be followed yet */
};

enum { YOUNG_MAX = 128 };

struct names {
    struct buffer globs;                      /* each ended by NUL */
    int64_t searched_ns[3], last_pids[2];     /* at the latest searches, newest first */
    double new_reads, young_reads, lap_reads; /* what is left of each allowance */
    struct young {
        int pid;
        int64_t found_ns;
    } young[YOUNG_MAX];
    size_t young_count;
    struct buffer lap; /* the pids that are still to be read */
    int64_t lap_ns;
};

struct tasks {
    struct tree tree;        /* first, for tick->tree */
    struct intmap strangers; /* our own children that are no part of the command */
    int *targets;            /* to adopt at the next tick */
    size_t target_count, target_capacity;
    bool is_primed, is_adopting_targets;
    int64_t places; /* given out so far */
    struct roster roster;
    struct names names;

    struct held own_children, loadavg;
    bool lacks_children_files;
    int64_t forks_at_scan, forked_tick;
    int64_t last_pids[2]; /* that the machine had given out at the last two looks; 0 if unknown */
    int64_t side_scan_ns;
    struct buffer ids;

    struct storm {
        int64_t paid_off_ns; /* when the allowance will be whole again */
        struct intmap older,
            newer; /* when each id was first turned away; the older go at `turned_ns` */
        int64_t turned_ns;
    } storms[STORM_KINDS];
};

struct process_search {
    struct held stat, statm_file;
    struct statm statm;            /* of size 0 if it has no address space */
    bool is_being_read, has_statm; /* the second: already, in this process_read */
    int64_t stack_start, found_ns, scanned_at_ns;
    int64_t place; /* grows along the tree's `processes` */
    bool wants_scan, scans_all_threads, rescans_threads;
    bool counts_as_unreadable, was_handed_out;
};

struct thread_search {
    struct held children;
    int64_t forks_at_scan, found_ns;
};

DEFINE_STATE(tasks_of, struct tasks, SOURCE_TASKS)
DEFINE_PART(search_of, struct process_search, process, OF_PROCESS, SOURCE_TASKS)
DEFINE_PART(thread_search_of, struct thread_search, thread, OF_THREAD, SOURCE_TASKS)

/* process.c */
void process_announce(struct tick *tick, struct process *process, struct news news);
void process_read_first(struct tick *tick, struct process *process, const struct task_stat *stat);
/* `in_full` reads what could otherwise wait for a later tick. */
void process_read(struct tick *tick, struct process *process, bool in_full);
/* The process that has that pid, which may be the reaper. */
struct process *tree_find_parent(const struct tree *tree, int64_t ppid);
void process_reparent(struct tick *tick, struct process *process, int ppid);
/* It has moved out of the tree's cgroup. */
void process_leave(struct tick *tick, struct process *process);
/* For one that has left: no parent in the tree will wait for it, or it has come back. */
void process_forget_leaver(struct tick *tick, struct process *process);
void process_free(struct tick *tick, struct process *process);

/* thread.c */
void thread_rename(struct tick *tick, struct thread *thread, const char *name);
void thread_free(struct tick *tick, struct thread *thread);

/* discovery.c. Adopting reads the process. It gives NULL, and the cause in *status, if it can't. */
struct process *discovery_adopt(struct tick *tick, int pid, int *status);
/* If not, ask again at a later tick. */
bool discovery_may_adopt(struct tick *tick, int pid);
/* Under hidepid, a process that we may not trace seems not to exist. */
bool discovery_is_hidden(const struct tick *tick, int pid, int status);
void discovery_scan(struct tick *tick);

/* names.c. The search queues targets. */
void names_search(struct tick *tick);
/* Whether it ran for a while before it was found to have the name. */
bool names_found_it_old(const struct tick *tick, const struct task_stat *stat);
void names_close(struct names *names);

/* roster.c. The first comes before the processes are read, and the second after. */
void roster_take(struct tick *tick);
void roster_admit(struct tick *tick);
bool roster_has_moved_in(const struct tick *tick, int pid, const struct task_stat *stat);
void roster_close(struct roster *roster);

/* roots.c */
void roots_settle(struct tick *tick);

/* tree.c. Another root's start times may be on any clock, so there it is always true. */
bool tree_started_before(const struct tick *tick, int64_t start_ticks, int64_t time_ns);

/* newborns.c. Looks at no more than `most` pids. True if it can't tell. Call it on every tick that
 * follows a fork, and on the next, since a pid is taken before its task shows. */
bool newborns_may_be_ours(struct tick *tick, int64_t most);
/* The pid that the machine gave out last, or 0. */
int64_t newborns_read_last_pid(struct tick *tick);

/* storm.c */
void storm_note_end(struct tick *tick, enum storm_kind kind, int64_t found_ns);
void storm_close(struct tick *tick);

/* targets.c */
/* False if memory ran out. */
bool targets_queue(struct tick *tick, int pid);
void targets_adopt(struct tick *tick);
/* A process that this one forked to do some of its work. */
bool targets_is_own_helper(const struct tick *tick, const struct task_stat *stat);
