/* What the files of ranks/ share. */
#pragma once

#include "sampler/python/python.h"
#include "sampler/ranks/ranks.h"
#include "sampler/tasks/tasks.h"

/* A rank, and how it is known. Later ones are surer. */
struct claim {
    enum basis {
        BASIS_NONE,
        BASIS_START,    /* the environment that a program was started with */
        BASIS_ENVIRON,  /* variables that a Python program has set since */
        BASIS_CHILDREN, /* it started the other ranks, as Lightning's first does */
        BASIS_GROUP,    /* PyTorch's default process group */
    } basis;
    int rank, size; /* the size is 0 if it is unknown */
};

struct process_rank {
    struct claim chosen; /* of the next three */
    struct claim inherited, started, found;
    bool is_known, is_placed; /* the second: since its last exec */
    bool names_own_rank;      /* `started` is from an exec, and not from a fork */
    bool repeats_parent;      /* in `started` */
    bool has_lightning_child;
    bool is_member;
    uint8_t empty_environs;

    struct asking { /* since its last exec */
        int64_t since_ns, due_ns;
        bool is_python, is_over, has_rested;
    } asking;
    struct link queue_link;
    struct process *process; /* once it is queued */
};

struct ranks {
    int64_t world_size, job; /* of the largest world so far */
    struct asker *asker;
    struct list queue; /* of the processes that are due to be asked */
    int64_t paid_off_ns;
};

DEFINE_STATE(ranks_of, struct ranks, SOURCE_RANKS)
DEFINE_PART(rank_of, struct process_rank, process, OF_PROCESS, SOURCE_RANKS)

/* launchers.c */

/* Whether ranks_find goes by Lightning's variables. */
bool launcher_is_lightning(struct span env);
/* The job of a launch that has only this name. */
int64_t launcher_job_named(const char *name);

/* ranks.c */

void ranks_take_answer(struct tick *tick, struct process *process,
                       const struct python_rank *answer);

/* asker.c */

void asker_read(struct tick *tick);
/* At its exec or its end. */
void asker_forget(struct tick *tick, struct process *process);
void asker_close(struct tick *tick);
