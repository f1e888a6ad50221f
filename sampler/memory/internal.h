/* What the files of memory/ share.
 *
 * A round (round.h) measures what each process adds to the tree. Until the next, that is carried
 * forward by the process's RSS, in a way that can only say too little. Whatever might make it too
 * little is a reason for another round. */
#pragma once

#include "sampler/host/host.h"
#include "sampler/memory/memory.h"
#include "sampler/memory/round.h"
#include "sampler/operators/operators.h"

/* The sums over some processes. */
struct footprint {
    int64_t spaces, vss, rss, swap, pss, private_bytes;
    int64_t added[KIND_COUNT], unmapped, steady_anonymous;
    int64_t largest_mapped, largest_rss;
    int64_t spike, spike_excess;
    int64_t undated_peak;
    bool has_figures, lacks_figures, lacks_rollup;
};

struct process_memory {
    struct held status;
    int status_tid;
    bool is_read;     /* the figures below are known */
    bool is_borrowed; /* it is the parent's address space, as after vfork */
    bool needs_basis, denies_rounds, shares_huge;
    int64_t read_at_ns, vss, resident[KIND_COUNT], huge, swap; /* `resident` includes `huge` */
    int64_t page_tables, shared; /* the second is the shared memory and tmpfs in its RSS */
    struct statm from_stat;      /* for a copy of /proc that has no statm */
    int64_t faults, children_faults, faults_at_status;
    int64_t high_water, spike;  /* spike: a high-water mark that rose since the last sample */
    int64_t highest;            /* of the marks seen in any of its programs, or in a descendant */
    int64_t undated_peak;       /* to be appended */
    int64_t family, generation; /* each changes at exec */
    int place;                  /* among the members of the round being started, plus 1 */

    /* As last measured, or as guessed at its birth. */
    struct holding basis;
    int64_t basis_faults, basis_at_ns, measured_at_ns, forked_at_ns;
    int64_t settled_faults; /* of those since, the ones that a round or a fork has accounted for */
    bool is_measured;
    bool has_rollup, had_rollup; /* in the last round, and in any since its exec */
    double unneeded_faults; /* of those that RSS didn't explain, the part that copied nothing */
    struct fork_copies copies;

    /* At the last sample. */
    int64_t previous_rss, previous_added, previous_repeats, previous_shared;
    int64_t sampled_faults; /* with its children's */
    const struct op *owner;
    struct footprint own;
};

/* As memory.needed_source spells them. On a tie, the surer one wins. */
enum peak_source { FROM_ESTIMATE, FROM_HIGH_WATER, FROM_RSS, FROM_PSS };

/* A process's part of the tree, now. */
struct share {
    int64_t added[KIND_COUNT], unmapped, pss, private_bytes;
    int64_t repeats; /* of its RSS, what is or may be a page that it maps twice */
    int64_t doubt;   /* how much may be missing from the tree's sum */
};

struct memory {
    struct memory_figures figures; /* first, for tree_memory_of */
    bool has_moved;                /* since the last sample */
    int64_t generations;
    int64_t spike, undated_peak; /* of processes that were waited for since the last sample */
    int64_t peak;                /* the highest that has a time */

    struct census {
        size_t spaces, readable, measured;
        int64_t total, doubt, unmeasured_since_ns;
    } census;
    struct charges {
        int64_t page_tables, swap, shared;
    } charges;
    int64_t stray_before;
    struct round *round;
    bool is_out; /* the round was started, and is not collected yet */
    int blocked_pid;
    int64_t started_at_ns, rollups_at_ns, cost_ns, balance_ns, balance_at_ns;
    int64_t best_total;  /* that a round has found */
    int64_t lost_bytes;  /* that ended processes added, and others may still hold */
    int64_t host_shared; /* the host's Shmem when memory files were last counted */
    int64_t unmapped;    /* what they came to */
};

DEFINE_STATE(state_of, struct memory, SOURCE_MEMORY)
DEFINE_PART(memory_of, struct process_memory, process, OF_PROCESS, SOURCE_MEMORY)
DEFINE_PART(footprint_of, struct footprint, op, OF_OPERATOR, SOURCE_MEMORY)

static inline int64_t memory_rss(const struct process_memory *memory)
{
    return memory->resident[ANONYMOUS] + memory->resident[MAPPED];
}

static inline int64_t measured_repeats(const struct process_memory *memory)
{
    return memory->basis.resident[MAPPED] - memory->basis.distinct_mapped;
}

static inline bool maps_pages_twice(const struct process_memory *memory)
{
    return measured_repeats(memory) > MIB;
}

/* A living process with an address space of its own. */
static inline bool memory_counts(const struct process *process)
{
    return process->state == PROCESS_LIVING && memory_of(process)->is_read &&
           !memory_of(process)->is_borrowed;
}

static inline bool memory_is_readable(const struct tick *tick, const struct process *process)
{
    return tick->config->pss != PSS_OFF && !memory_of(process)->denies_rounds &&
           !reader_avoids(tick, process->pid);
}

/* The doubt that is not worth a round: 2% of the tree. */
static inline int64_t memory_tolerance(const struct memory *state)
{
    return max64(state->census.spaces > 1 ? 512 * KIB : 4 * MIB, state->census.total / 50);
}

/* shares.c */
struct share share_of(const struct tick *tick, const struct process *process);
void shares_take_census(struct tick *tick);
void shares_take_round(struct tick *tick, const struct round *round);
/* Its address space is gone, by exit or exec. */
void shares_forget(struct tick *tick, struct process *process);

/* pace.c */
int pace_open(struct tick *tick);
/* Collects a round that has finished, and starts one if that is worth its cost. */
void pace_read(struct tick *tick);

/* footprint.c */
void footprint_append(struct tick *tick);

/* charges.c. The first is for when the tree has moved, and each process has its `own`. */
void charges_take_sums(struct tick *tick);
void charges_append(struct tick *tick);

/* parts.c. Divides the tree's memory.needed among its processes, once each has its `own`. */
enum needed_basis { BY_SUM, BY_LARGEST, BY_SPIKE, BY_SPIKE_ON_SUM };
void parts_append(struct tick *tick, const struct footprint *tree, enum needed_basis basis,
                  bool is_peak);
