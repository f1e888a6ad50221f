/* The looker's picture of the tree, and the parts of a look. One thread uses these at a time.
 *
 * A thread that has not run is in the same wait as before, so a look reads only those that may
 * have: the *hot* ones, which ran in the last sample, and on the chain of waits, the *warm* ones,
 * which ran lately. A hot thread that only polls is *resting*: its last reading stands for a while.
 */
#pragma once

#include "base/clock.h"
#include "sampler/native/native.h"
#include "sampler/procfs/sockets.h"
#include "sampler/python/python.h"
#include "sampler/waits/looker.h"

/* How well an end explains the time. A look goes to the ends of the highest rank that it found. */
enum rank {
    RANK_NONE,
    RANK_BLOCKED, /* on a lock, where nothing better was found */
    RANK_PARKED,  /* in a wait much older than the one that it might explain */
    RANK_IDLE,    /* a timeout, or a server's wait for requests */
    RANK_POLLING, /* a sleep in a loop that does next to nothing else */
    RANK_DEADLOCK,
    RANK_TIMER,
    RANK_OUTSIDE, /* a peer, a pipe, a file's lock or the terminal */
    RANK_STOPPED,
    RANK_STORAGE,
    RANK_RUNNING,
    RANK_PEERS, /* other ranks, or a device. It neither beats the others nor loses to them. */
};

/* A thread that is on a CPU for more of its time than this does more than poll. */
enum { HABIT_WORKS_ONE_IN = 20 };

enum side { SIDE_READS, SIDE_WRITES, SIDE_ANY, SIDE_LOCKS };

/* One thing that can end a wait. */
struct lead {
    int64_t key; /* of the file whose holders can, or 0 */
    enum side side;
    /* What it is where no holder is in the tree: */
    enum wait_state state;
    enum rank rank;
    char *on;         /* if NULL, the outside process that holds the file */
    bool is_open;     /* a stranger may come and hold it too */
    bool is_restful;  /* a wait for new work, a timer or the user, which is no stall */
    bool is_inferred; /* `on` is */
    int64_t listener; /* its key stands in for a connection too brief to be found, or 0 */
};

/* Threads that may end a wait, where the kernel doesn't say which will. */
enum { REACH_SIBLINGS = 1, REACH_CHILDREN = 2, REACH_RELATIVES = 4 };

struct wait {
    enum wait_state state; /* its own, unless a lead says more */
    enum rank rank;        /* if it is an end by itself */
    unsigned reach;
    int tid, pid; /* the one that it waits for, or 0 */
    struct lead *leads;
    size_t lead_count, lead_capacity;
    int64_t signature; /* the same for the same call from the same place */
    int64_t expiry_ns; /* it can't time out before this */
    uint64_t futex;    /* its address, if that is what it waits on */
    bool is_timed;
    bool is_awake; /* on a CPU or queued for one, at work or in a spin */
    bool is_open;  /* something that we can't see may end it, such as a signal */
    bool is_semaphore, is_sync;
    bool is_contended; /* it wants a lock that another has, and not a sign of work */
};

/* A timed wait that a thread keeps going back to, with next to no work between. */
struct habit {
    int64_t signature, since_ns, expiry_ns, credit_ns, checked_ns;
    int retries, strays;
};

/* What a thread's frames say of it. */
enum place {
    PLACE_ANYWHERE,
    PLACE_COLLECTIVE,
    PLACE_DEVICE,
    PLACE_BARRIER,
    PLACE_LOCK,
    PLACE_IDLE
};

struct seen_thread {
    struct link link; /* in `active`, the latest to run first; or in `idle` */
    struct link hot_link, suspect_link, unwalked_link, contender_link;
    struct seen_process *process;
    int tid;
    bool is_known; /* to the tick. Others were born since it, and are always hot. */
    bool is_ours, is_gone, is_idle, is_deadlocked, predates_run;
    bool has_run;      /* since it was last read */
    bool has_woken;    /* after it was first read */
    bool lacks_since;  /* its wait began before the run, nobody knows when */
    int64_t run_ns;    /* as the tick last said */
    int64_t unseen_ns; /* how much of that is new since it was last read */
    int64_t news_ns, warm_until_ns, rest_until_ns;
    uintptr_t operator_key;
    int64_t read_look, searched_look, described_look, next_look, visited_pass;
    struct held syscall, schedstat;
    struct schedstat times;
    struct wait wait;
    struct habit habit;
    int64_t since_ns;
    int next_tid;     /* the next on the chain that last passed it */
    int next_execs;   /* of that one's process, whose operator changes with them */
    char *last_peer;  /* stands in where a socket can't be looked up */
    int64_t reported; /* a hash of its last report */
    int64_t signature_before, shared_look;
    int queued_share;

    int64_t stack, python_hash, call_signature;
    int64_t spin_hash; /* of its frames, down to the one that gave it its place */
    enum place place, python_place;
    struct last_run {
        int64_t stack, python_hash, spin_hash;
        enum place place;
    } last_run;                 /* the last time that perf caught it */
    struct last_run last_as[2]; /* the same, outside a collective and in one */
    struct last_sleep {
        int64_t signature;
        struct last_run walk;
    } last_sleeps[2]; /* the last that were walked, likewise */
    int64_t armed_look;
    bool is_armed, is_owed_walk;
};

struct seen_process {
    struct link sibling_link, root_link, unscanned_link;
    int pid, execs;
    struct seen_process *parent;
    struct list children, active, idle;
    struct seen_thread *main;
    bool is_known, is_target, is_refused, is_stopped;
    bool is_in_background, knows_background;
    int64_t spread_pass, children_pass, peers_pass, listed_look, gil_wanted_look;
    int64_t leads_rank_look; /* the last in which it was a rank's first process */
    bool has_spun, meets_ranks, launches_ranks;
    struct opener *holders; /* its open files, for openers.c */
    size_t holder_count, holder_capacity;
    int64_t rescan_ns, rescan_gap_ns;
    struct python *python;
    struct native *native;
    int64_t python_retry_ns, python_gap_ns;
};

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

#define ALLOWANCE_CREDIT_NS (4 * NS_PER_S)

/* Lets a costly kind of read take a fixed small part of a core. Zeroed memory is a fresh one. */
struct allowance {
    int64_t paid_off_ns;
};

struct walker {
    struct pythons pythons;
    struct natives *natives;
    bool has_opened, is_perf_refused;
    int refusals;
    struct walk walk;
    struct buffer draft; /* frames, as a report has them */
    struct armed {
        struct seen_thread *thread;
        struct buffer draft;
    } armed[NATIVE_ARMED_MAX];
    size_t armed_count;
    int64_t last_delay_ns;
    int64_t running, last_running; /* threads, in this look and the one before */
    struct intmap defined;         /* the stacks that the tick has heard of */
    struct allowance walks;
    struct list unwalked; /* threads that fell asleep while `walks` was spent */
};

struct picture {
    struct errand *errand;
    struct proc_files *files;
    struct reports reports;
    struct intmap threads, processes;
    struct list roots; /* the processes with no parent in the tree */
    struct list hot, suspects, unscanned, contenders;
    struct buffer avoided, ids, visits, described;
    int64_t look, pass;
    bool is_on_chain; /* this pass wants the likely links, and not every possible one */
    int64_t now_ns, last_look_ns, tick_ns, first_ns, interval_ns;
    int64_t progress_ns, warm_until_ns; /* the latest of any thread */
    int64_t ranks_met_ns;               /* when one was first seen in a collective, or 0 */
    int refusals;                       /* processes that the kernel wouldn't let us read */
    bool has_lost_thread;               /* since `visits` was made */
    int newborns;                       /* threads that the tick doesn't know */

    struct held loadavg;
    int64_t last_pid, forked_ns, last_pid_look;

    struct intmap files_by_key, strangers;
    struct allowance scans, stranger_scans;
    int64_t scanned_pass;
    size_t scanned_count;

    struct sockets sockets;
    struct intmap connections, epolls;
    struct intmap listeners; /* by path, the keys of Unix ones that the tree was seen to wait on */
    struct allowance dumps;

    struct buffer deadlocked; /* of int */
    int64_t deadlock_check_ns;
    struct intmap clock_offsets;
    uint64_t random;

    int own_pid, cpus;
    bool takes_stacks;
    struct walker walker;
};

static inline bool allowance_is_left(const struct picture *picture, struct allowance allowance)
{
    return allowance.paid_off_ns - picture->now_ns < ALLOWANCE_CREDIT_NS;
}

static inline int64_t own_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Pays for what this thread did since its CPU clock read `before_ns`. */
static inline void allowance_spend(const struct picture *picture, struct allowance *allowance,
                                   int64_t before_ns)
{
    enum { PART_OF_CORE = 400 };
    allowance->paid_off_ns =
        max64(allowance->paid_off_ns, picture->now_ns) + (own_cpu_ns() - before_ns) * PART_OF_CORE;
}

static inline bool thread_is_running(const struct seen_thread *thread)
{
    return thread->wait.is_awake;
}

/* Only its siblings can end it, and nothing suggests that they owe it anything. */
static inline bool wait_is_for_work(const struct wait *wait)
{
    return wait->state == WAIT_IDLE && wait->reach == REACH_SIBLINGS && !wait->is_open &&
           !wait->is_timed && !wait->lead_count;
}

/* It names who can end it, so it may be part of a cycle. */
static inline bool wait_is_suspect(const struct wait *wait)
{
    return !wait->is_open && !wait->is_timed &&
           (wait->tid || (wait->lead_count && wait->leads[0].key));
}

static inline bool thread_is_hot(const struct picture *picture, const struct seen_thread *thread)
{
    return list_holds(&picture->hot, &thread->hot_link);
}

static inline bool thread_is_warm(const struct picture *picture, const struct seen_thread *thread)
{
    return thread->warm_until_ns > picture->now_ns || thread_is_hot(picture, thread);
}

/* One that has stopped waking is read at once, since it may be in its last wait. */
static inline bool thread_is_resting(const struct picture *picture,
                                     const struct seen_thread *thread)
{
    return thread->rest_until_ns > picture->now_ns && thread->news_ns == picture->tick_ns;
}

static inline bool thread_is_retrying(const struct seen_thread *thread)
{
    return thread->wait.is_timed && thread->habit.signature == thread->wait.signature &&
           thread->habit.retries >= 2;
}

/* ---- picture.c: which tasks there are ---- */

void picture_take_letter(struct picture *picture, const struct letter *letter);
/* Until then, and for want of other news, a look would read nothing and find what the last did. */
int64_t picture_still_until_ns(const struct picture *picture);
/* Lets threads cool, and drops those that were born and ended unknown to the tick. */
void picture_end_look(struct picture *picture);
void picture_free(struct picture *picture);
void picture_heat(struct picture *picture, struct seen_thread *thread);
/* Moves a cold thread that only waits for work out of the chain's way. */
void picture_set_idle(struct seen_thread *thread, bool is_idle);
/* These three add what was born since the tick. The first gives NULL if there is no such thread. */
struct seen_thread *picture_find_thread(struct picture *picture, struct seen_process *process,
                                        int tid);
void picture_find_children(struct picture *picture, struct seen_thread *thread);
void picture_find_threads(struct picture *picture, struct seen_process *process);
bool picture_avoids(const struct picture *picture, int pid);
/* As proc_read, for a task's file. */
int picture_read(struct picture *picture, int pid, int tid, const char *name, struct held *held,
                 struct span *text);
bool picture_read_status(struct picture *picture, int pid, int tid, struct task_status *out);
bool picture_read_memory(struct picture *picture, const struct seen_thread *thread,
                         uint64_t address, void *out, size_t size);
/* Empty if it is gone. */
struct span picture_read_name(struct picture *picture, int pid, int tid);
/* From 0 to `limit` - 1. */
int64_t picture_random(struct picture *picture, int64_t limit);

/* ---- inspect.c: one thread ---- */

/* Brings its `wait` and `since_ns` up to date. */
void thread_inspect(struct picture *picture, struct seen_thread *thread);
/* The same, for many at once: walker_collect finishes those that are running. */
void thread_begin_inspecting(struct picture *picture, struct seen_thread *thread);
void thread_finish_inspecting(struct picture *picture, struct seen_thread *thread);
/* Reads whether it is still in that call. */
bool thread_has_stayed(struct picture *picture, struct seen_thread *thread,
                       const struct call *call);
/* For a main thread that has just gone quiet. */
void thread_check_stopped(struct picture *picture, struct seen_thread *main);
/* Of a running thread: how much of its time, up to WHOLE_SHARE, it is queued for a CPU. */
int thread_queued_share(struct picture *picture, struct seen_thread *thread);
void wait_add_lead(struct wait *wait, struct lead lead, const char *on);
void wait_clear(struct wait *wait);

/* ---- walker.c and places.c: in what code it is ---- */

/* If it leaves the thread armed, walker_collect takes the rest. */
void walker_take(struct picture *picture, struct seen_thread *thread, const struct call *call);
void walker_collect(struct picture *picture);
/* Heats some sleepers that still lack their native frames, since they may never run again. */
void walker_catch_up(struct picture *picture);
/* For an exec or an end. */
void walker_forget(struct seen_process *process);
void walker_free(struct walker *walker);

/* *depth is the frame that told. `has_caller`: it is not one of a library's own threads. */
enum place place_of_native(const struct walk *walk, bool is_awake, bool has_caller, size_t *depth);
enum place place_of_python(const struct walk *walk);
/* Corrects its wait by what its frames say. */
void place_explain(struct picture *picture, struct seen_thread *thread);
bool library_is_users(const char *path);
/* It is called by a line that multiprocessing gave to -c. */
bool frame_starts_worker(const struct walk_frame *frame);
bool frame_is_users(const struct walk_frame *frame);
bool frame_is_import(const struct walk_frame *frame);
bool frame_runs_python(const struct walk_frame *frame);
bool frame_is_of_interpreter(const struct walk_frame *frame);

/* ---- calls.c: from a system call to a wait ---- */

/* False if it doesn't know the call. */
bool calls_explain(struct picture *picture, struct seen_thread *thread, const struct call *call);
/* From the name of the kernel function that it sleeps in, which needs less permission. */
void calls_guess(struct wait *wait, struct span wchan);

/* ---- descriptors.c and peers.c: what a descriptor is ---- */

struct watch {
    int fd;
    bool is_write;
};

/* An event loop watches for input that may never come. */
static inline enum rank watch_rank(struct watch watch, bool is_alone)
{
    return is_alone || watch.is_write ? RANK_OUTSIDE : RANK_IDLE;
}

/* `is_alone`: the thread waits for this and nothing else. */
void descriptor_explain(struct picture *picture, struct seen_thread *thread, struct watch watch,
                        bool is_alone);
void descriptors_explain_poll(struct picture *picture, struct seen_thread *thread, uint64_t address,
                              uint64_t count);
void descriptors_explain_select(struct picture *picture, struct seen_thread *thread,
                                const struct call *call);
void descriptors_explain_epoll(struct picture *picture, struct seen_thread *thread, int fd);
/* Its link's text, cut to fit. Empty if it can't be read. */
enum { LINK_TEXT_MAX = 256 };
void descriptor_read_link(const struct picture *picture, int tid, int fd, char out[LINK_TEXT_MAX]);
void peers_explain(struct picture *picture, struct seen_thread *thread, struct watch watch,
                   int64_t inode, bool is_alone);

/* ---- openers.c: who has a file open ---- */

typedef void opener_taker(void *context, struct seen_process *holder);
enum holding { HELD_INSIDE, HELD_OUTSIDE, HELD_UNSURE };
enum holding openers_each(struct picture *picture, const struct seen_process *waiter,
                          const struct lead *lead, opener_taker *take, void *context);
/* "less (1234)", or NULL. It lasts until the look ends. */
const char *openers_name_stranger(struct picture *picture, const struct lead *lead);
bool openers_may_have_stranger(struct picture *picture, const struct lead *lead);
/* True if it could bring them all up to date. */
bool openers_rescan(struct picture *picture);
void openers_note_run(struct picture *picture, struct seen_process *process);
void openers_forget(struct picture *picture, struct seen_process *process);

/* ---- links.c: where a wait leads ---- */

enum link_kind {
    LINK_READ,     /* to the one that it waits for */
    LINK_ANY,      /* to one of several that it waits for */
    LINK_INFERRED, /* to one that it may be waiting for */
};

typedef void link_taker(void *context, struct seen_thread *next, enum link_kind kind);

struct outcome {
    struct lead end;     /* the best that the thread is by itself; `on` is borrowed */
    enum wait_state own; /* its wait, as its operator counts it */
    int for_tid;         /* a thread that it certainly waits for, or 0 */
    bool is_open;        /* something other than the threads that it leads to can end the wait */
    bool is_unsure;      /* the next look will know more */
};

/* `take` may be NULL. In one pass, a process's threads and children are given only once. */
struct outcome links_follow(struct picture *picture, struct seen_thread *thread, link_taker *take,
                            void *context);

/* ---- chain.c, deadlock.c and report.c ---- */

struct visit {
    struct seen_thread *thread;
    int from; /* a place in `visits`, or -1 at a root */
    enum link_kind kind;
    bool is_inferred; /* that link or one before it */
    struct lead end;
};

/* Follows the waits from the targets' main threads, and reports the ends. True if they are a stall,
 * should nothing make progress. */
bool chain_follow(struct picture *picture);
/* The same for each rank by itself, from its first process. Call it last. */
void chain_follow_ranks(struct picture *picture, const int *pids, size_t count);
/* Call it after the chain is followed. */
void deadlock_check(struct picture *picture);

/* Adds a report, with a copy of `on`, and gives its place. */
size_t report_add(struct picture *picture, struct report report, const char *on);
/* The same, about a thread. */
void report_thread(struct picture *picture, const struct seen_thread *thread, struct report report,
                   const char *on);
void report_stack(struct picture *picture, int64_t hash, struct span frames);
/* Has its own wait reported when the look ends, if that has changed. */
void report_later(struct picture *picture, struct seen_thread *thread);
void report_waits(struct picture *picture);
const char *lead_on(struct picture *picture, const struct lead *lead);

/* ---- manner.c: what the other threads do meanwhile ---- */

struct company {
    int ends, working, contenders; /* threads */
    bool is_crowded;
};

/* Once a thread's wait is known. */
void manner_note_wait(struct picture *picture, struct seen_thread *thread);
/* Once the chain is followed. */
struct company manner_survey(struct picture *picture, int ends);
enum manner manner_of(struct picture *picture, const struct company *company,
                      const struct visit *end, enum wait_state state);

/* When a thread that is asleep last ran, on the monotonic clock, or UNKNOWN. (since.c) */
int64_t since_find(struct picture *picture, const struct seen_thread *thread);
