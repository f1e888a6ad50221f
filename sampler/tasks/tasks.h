/* The tree of processes and threads that are followed: the targets, and all that they start.
 *
 * A task here is its identity. What a source knows of it is in that source's part. Any source may
 * read these structs, but changes them only through the functions below.
 *
 * Invariants:
 * - A task is its id and its start time, so a reused id is a new task.
 * - In `processes` and `changed`, parents come before their children.
 * - A task that has ended stays until the sample that shows its end is finished. */
#pragma once

#include <limits.h>

#include "base/intmap.h"
#include "sampler/source.h"

enum { YOUNG_RUNS = 3 };

struct thread {
    struct link link; /* in its process's `warm` or `cold`, until it ends */
    struct process *process;
    int tid;
    int runs;       /* ticks in which it ran, up to YOUNG_RUNS */
    int64_t run_ns; /* on a CPU, since it started */
    int64_t ran_tick, start_ticks;
    bool is_warm, is_zombie, has_ended;
    bool has_changed, is_renamed; /* since the last sample */
    bool is_in_sample;            /* it has something to show in the newest one */
    struct link changed_link;
    struct entity *entity;
    char name[TASK_NAME_MAX + 1];
};

enum process_state {
    PROCESS_LIVING,
    PROCESS_ZOMBIE, /* its figures are final, and not yet its parent's */
    PROCESS_GONE,
};

struct process {
    struct link link;
    int pid;
    enum process_state state;
    bool has_changed, is_renamed, lost_thread, is_new; /* since the last sample */
    bool wants_stat, is_stuck_in_exec;
    bool is_in_sample; /* it has something to show in the newest one */
    bool is_closed;    /* its entity has ended */
    int64_t ran_tick;
    struct list warm, cold; /* its threads: those that ran lately, and the others */
    struct list changed_threads;
    struct thread *main;
    int living_tid; /* once the main thread has exited, one that still shows its memory; else 0 */

    struct link changed_link, sibling_link;
    struct process *parent; /* who will wait for it; NULL if that is outside the tree */
    struct list children;
    int ppid, depth;
    int64_t start_ticks;
    bool is_target, was_zombie, predates_run;
    bool has_left;     /* it lives on elsewhere, and is a zombie here until it is waited for */
    bool is_forked;    /* and has not exec'd since */
    bool has_own_name; /* and not its parent's */
    struct entity *entity;
    char name[TASK_NAME_MAX + 1], parent_name[TASK_NAME_MAX + 1];
};

struct tree {
    bool is_wanted;        /* false when sampling the system alone */
    bool has_lost_process; /* since the last sample */
    bool may_have_newborn; /* as of the last search, so any thread that ran may have a new child */
    bool is_open;          /* its targets come and go, so it outlasts them */
    bool has_process;      /* of an open tree: at this sample */
    bool is_vacant;        /* and at neither end of it */
    int64_t grew_tick;     /* when a process was last added */
    struct list processes;
    struct list changed;  /* while appending: those that some source has marked */
    struct intmap by_pid; /* also holds one that is gone, until it is freed or its pid is reused */
    struct intmap threads;
    int64_t thread_count;
    /* This process, if it launched the target, and so waits for it and for its orphans. */
    struct process *reaper;
    struct entity *entity;
};

/* ---- For tick.c ---- */

void tree_prime(struct tick *tick);
void tree_exclude_own_children(struct tick *tick, int helper_pid);
/* Whether the targets were attached to, and have all ended. */
bool tree_has_ended(const struct tree *tree);
void tree_free_tasks(struct tick *tick);
/* The first that was added, until it is followed; or 0. */
int tree_first_added_pid(const struct tick *tick);
/* The first glob that new targets are sought by, or NULL. */
const char *tree_first_name(const struct tick *tick);

/* ---- A tree that follows a list (roster.c) ---- */

/* Adds the pids, as ints, with 0 for one outside our pid namespace. False if there is no list at
 * this tick. It is called before any process is read, and may be called twice. */
typedef bool roster_taker(struct tick *tick, struct buffer *pids);
/* From now on the tree holds the processes that `take` lists, and no others. */
void tree_follow_roster(struct tick *tick, roster_taker *take);

/* ---- Finding tasks ---- */

/* NULL if it is not followed, or is gone. */
struct process *tree_find(const struct tree *tree, int pid);
/* As tree_find, but starts to follow it if need be. */
struct process *tree_follow(struct tick *tick, int pid);
/* Looks for it anew if need be. */
struct thread *tree_find_thread(struct tick *tick, struct process *process, int tid);
/* A living one if there is any. */
const struct process *tree_first_target(const struct tree *tree);
bool tree_predates_run(const struct tick *tick, int64_t start_ticks, int64_t cpu_ns);

/* ---- Storms of brief tasks (storm.c) ---- */

enum storm_kind { STORM_OF_THREADS, STORM_OF_PROCESSES, STORM_KINDS };

#define STORM_LOOK_EVERY_NS (500 * NS_PER_MS)

bool storm_is_on(const struct tick *tick, enum storm_kind kind);
/* Whether to follow a new task now. If not, ask again at a later tick. */
bool storm_admits(struct tick *tick, enum storm_kind kind, int id);

/* ---- Telling the tree what a source has seen ---- */

/* With nothing read into it. NULL if memory ran out. */
struct process *process_add(struct tick *tick, int pid, struct process *parent, bool is_forked);
/* Notices a new name, an exec or a new parent, in its own stat or its main thread's. */
void process_take_stat(struct tick *tick, struct process *process, const struct task_stat *stat);
void process_rename(struct tick *tick, struct process *process, const char *name);
void process_end(struct tick *tick, struct process *process, enum process_state state);
/* The CPU that it has used so far is counted some other way, or is not the tree's. */
void process_disown_cpu(struct tick *tick, struct process *process);
/* It has a thread that went unlisted for a while, and may have forked then. */
void process_note_late_thread(struct process *process);
/* Reads whether its pid is still its own, and ends it if not. */
bool process_confirm(struct tick *tick, struct process *process);
/* NULL if it has no address space. The sources' glances share one read. */
const struct statm *process_read_statm(struct tick *tick, struct process *process);
/* The name of the file that it runs, without its folder. Empty if it can't be read. */
void process_read_program(const struct tick *tick, const struct process *process,
                          char out[NAME_MAX + 1]);
/* Reads whether a read of its `stat` or `io` would block. */
bool process_is_stuck_in_exec(struct tick *tick, struct process *process);
/* Reads whether it still has an address space, which an exiting process loses first. */
bool process_has_memory(struct tick *tick, const struct process *process);
/* Counts it, and warns. Does nothing for 0, or for a status which means that the task is gone. */
void process_report_unreadable(struct tick *tick, struct process *process, const char *file,
                               int status);

/* It is in no list until thread_add. If that fails or never comes, free() it. */
struct thread *thread_new(struct process *process, int tid);
/* Adds it as cold, before `next` or at the end. False if memory ran out. */
bool thread_add(struct tick *tick, struct thread *thread, struct link *next);
void thread_move(struct tick *tick, struct thread *thread, bool is_warm, struct link *next);
void thread_take_stat(struct tick *tick, struct thread *thread, const struct task_stat *stat);
void thread_end(struct tick *tick, struct thread *thread);

/* Appending skips the tasks that nobody has marked. A mark made while appending is for the next
 * sample. */
static inline void process_mark_changed(struct process *process)
{
    process->has_changed = true;
}

/* While appending: adds it to this sample, as if it had been marked. */
static inline void thread_include(struct thread *thread)
{
    if (!list_holds(&thread->process->changed_threads, &thread->changed_link))
        list_append(&thread->process->changed_threads, &thread->changed_link);
}

static inline void thread_mark_changed(struct thread *thread)
{
    thread_include(thread);
    thread->has_changed = thread->process->has_changed = true;
}

/* `run_ns` is its new total. True in the first few ticks in which it runs. */
static inline bool thread_note_run(const struct tick *tick, struct thread *thread, int64_t run_ns)
{
    bool is_young = thread->ran_tick != tick->number && thread->runs < YOUNG_RUNS;

    thread->runs += is_young;
    thread->ran_tick = tick->number;
    thread->run_ns = run_ns;
    thread_mark_changed(thread);
    return is_young;
}

static inline void process_note_run(const struct tick *tick, struct process *process)
{
    process->ran_tick = tick->number;
}

static inline void process_note_lost_thread(struct process *process)
{
    process->lost_thread = process->has_changed = true;
}

/* While appending. A task that ends with nothing to show ends in the sample before. */
static inline void process_note_in_sample(struct process *process, struct thread *thread)
{
    *(thread ? &thread->is_in_sample : &process->is_in_sample) = true;
}

/* ---- Its living threads, the warm ones first ---- */

static inline size_t process_thread_count(const struct process *process)
{
    return process->warm.count + process->cold.count;
}

static inline struct thread *process_first_thread(const struct process *process)
{
    return LIST_ITEM(process->warm.first ? process->warm.first : process->cold.first, struct thread,
                     link);
}

static inline struct thread *thread_next(const struct thread *thread)
{
    struct link *next = thread->link.next;
    return LIST_ITEM(next || !thread->is_warm ? next : thread->process->cold.first, struct thread,
                     link);
}

#define EACH_THREAD(each, process) \
    for (struct thread * (each) = process_first_thread(process); (each); (each) = thread_next(each))
