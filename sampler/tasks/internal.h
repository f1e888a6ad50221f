/* What the files of tasks/ share, and no other source sees. */
#pragma once

#include "sampler/host/host.h"
#include "sampler/tasks/tasks.h"

struct tasks {
    struct tree tree;        /* first, for tick->tree */
    struct intmap strangers; /* our own children that are no part of the command */
    int *targets;            /* to adopt at the next tick */
    size_t target_count, target_capacity;
    bool is_primed, is_adopting_targets;

    struct held own_children, loadavg;
    bool lacks_children_files;
    int64_t forks_at_scan, forked_tick;
    int64_t last_pids[2]; /* that the machine had given out at the last two looks; 0 if unknown */
    bool scans_side_threads; /* those other than a main one, in this tick */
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
void process_free(struct tick *tick, struct process *process);

/* thread.c */
void thread_rename(struct tick *tick, struct thread *thread, const char *name);
void thread_free(struct tick *tick, struct thread *thread);

/* discovery.c. Adopting reads the process. It gives NULL, and the cause in *status, if it can't. */
struct process *discovery_adopt(struct tick *tick, int pid, int *status);
void discovery_scan(struct tick *tick);

/* newborns.c. Looks at no more than `most` pids. True if it can't tell. Call it on every tick that
 * follows a fork, and on the next, since a pid is taken before its task shows. */
bool newborns_may_be_ours(struct tick *tick, int64_t most);

/* storm.c */
void storm_note_end(struct tick *tick, enum storm_kind kind, int64_t found_ns);
void storm_close(struct tick *tick);

/* targets.c */
void targets_adopt(struct tick *tick);
