/* The looker: a thread that looks at what the tree's threads wait for, at random moments.
 *
 * Its reads can block, so it is an errand, and a look shares nothing with the tick. It keeps a
 * picture of the tree of its own. At each sample the tick hands it news of the threads that
 * changed, and takes the reports of the looks since the last one. */
#pragma once

#include "sampler/reader/reader.h"
#include "store/wait.h"

#define OWN_THREAD_NAME "mssample"

enum { WHOLE_SHARE = 1 << 20 };

/* A thread that started, ran or ended. */
struct thread_news {
    int pid, ppid, tid;
    int execs; /* of its process */
    int64_t run_ns;
    uintptr_t operator_key; /* changes with its operator */
    bool is_target, predates_run, has_ended;
    bool is_ours; /* one of the sampler's own, in a program that samples itself */
};

struct letter {
    struct buffer threads; /* of struct thread_news */
    struct buffer ranks;   /* of int: the first process of each */
    struct buffer avoided; /* of int: the processes whose files block */
    int64_t now_ns, first_ns, interval_ns;
    int cpus; /* that the job may use, or 0 */
    bool is_last;
    bool are_ranks_counted; /* by the MPI adapter, so that looks need not compare them */
};

/* Texts are offsets into the `texts` of the reports. The one at 0 is empty. */
struct report {
    enum {
        REPORT_LOOK,     /* the others belong to the last of these */
        REPORT_WAIT,     /* a thread's own wait has changed */
        REPORT_HOP,      /* the chain to the next end passed this thread */
        REPORT_END,      /* a chain ended at this thread */
        REPORT_RANK_END, /* and the own chain of the rank whose first process is `for_tid` */
        REPORT_DEADLOCK, /* this thread is in a cycle that was not known */
        REPORT_REFUSAL,  /* this process can't be inspected */
        REPORT_STACK,    /* `on` has the `share` bytes of a stack's frames, outermost first */
        REPORT_FORGET,   /* no stack that was reported will be referred to again */
        REPORT_NO_LIBDW,
        REPORT_NO_PERF,
        REPORT_NO_MEMORY_READS,
        REPORT_UNKNOWN_PYTHON, /* `on` is its version */
    } kind;
    int pid, tid;
    size_t name; /* only for a thread that the tick may not know */
    enum wait_state state, blocked_in;
    enum manner manner;
    size_t on, python_name;
    int64_t stack; /* a hash, or 0 */
    int for_tid;
    int share; /* up to WHOLE_SHARE: of the look, or for a wait, of its time that is queued */
    bool is_inferred;
    bool is_stalled;   /* for a look: unless something made progress */
    int64_t since_ns;  /* for a wait, or UNKNOWN; for a look, the last progress of any thread */
    int64_t weight_ns; /* the time that a look stands for */
};

/* Its name, file and library follow, each ended by NUL. */
struct frame_head {
    int line, flags, first_line;
};

struct reports {
    struct buffer items; /* of struct report */
    struct buffer texts;
    int64_t cost_ns, walks, dropped_walks;
    bool has_lost; /* news or reports, for lack of memory, so its picture can't be trusted */
};

struct looker;

/* It may hold `descriptors` of the tick's budget. NULL if memory ran out. */
struct looker *looker_open(struct tick *tick, int descriptors);
/* Empties the letter, and replaces the reports. False if the looker can't have a thread. */
bool looker_exchange(struct looker *looker, const struct tick *tick, struct letter *letter,
                     struct reports *reports);
/* If a read has blocked it, this hands it to the reader. Then open another. */
bool looker_abandon_if_blocked(struct looker *looker, struct tick *tick);
void looker_close(struct looker *looker, struct tick *tick);
void letter_free(struct letter *letter);
void reports_free(struct reports *reports);
