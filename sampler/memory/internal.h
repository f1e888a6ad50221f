/* What the files of memory/ share.
 *
 * Each process's share of the tree's pages is measured in *rounds*, which read the PSS of every
 * process, and is carried forward between them from its RSS and its faults. */
#pragma once

#include "base/worker.h"
#include "sampler/host/host.h"
#include "sampler/operators/operators.h"

#define DOUBT_FLOOR_BYTES (512 * KIB)

/* A process's memory when its share of it was last measured or guessed. */
struct share_basis {
    bool is_measured;
    int64_t anonymous, mapped, faults;
    int64_t anonymous_pss, mapped_pss, private_bytes;
    int64_t missed_copies; /* bytes, at most: it faulted while the reading walked its pages */
};

struct process_memory {
    struct held statm, status;
    bool is_read;     /* the figures below are known */
    bool is_borrowed; /* it is the parent's address space, as after vfork */
    bool needs_basis, denies_pss;
    int64_t read_at_ns, vss, anonymous, mapped, swap;
    int64_t previous_rss;
    struct statm from_stat; /* for a copy of /proc that has no statm */
    int64_t faults, faults_at_status;
    int64_t high_water, spike; /* spike: a high-water mark that rose since the last sample */
    int64_t generation;        /* changes at exec */
    struct share_basis basis;
    int64_t basis_at_ns;
    int64_t previous_share; /* of anonymous pages, at the last sample */
    const struct op *owner; /* likewise */
    bool has_reaped;        /* some child, whose peak is then in its ru_maxrss */
    bool holds_copies;      /* that no reading has confirmed */
};

/* As memory.needed_source spells them. On a tie, the surer one wins. */
enum peak_source { FROM_ESTIMATE, FROM_HIGH_WATER, FROM_RSS, FROM_PSS };

struct memory_figure {
    int64_t bytes;
    enum peak_source source;
};

struct footprint {
    struct footprint_sums {
        int64_t spaces, vss, rss, swap, pss, private_bytes;
        int64_t anonymous, steady_anonymous, copied;
        int64_t mapped, largest_mapped, largest_rss;
        int64_t spike, spike_excess;
        int64_t unmeasured_rss;
        bool has_reading, lacks_pss, loses_copies;
    } sums;
    /* The last figure, plus copies on write that no reading has confirmed. */
    struct memory_figure with_copies;
};

struct share {
    bool is_blind;     /* it will never be measured */
    int64_t anonymous; /* as far as RSS shows */
    int64_t suspected; /* faults that RSS doesn't explain */
    int64_t copied;    /* the part of those that is taken to be copies on write */
    int64_t mapped;    /* never more than was measured */
    int64_t pss, private_bytes;
    int64_t doubt;       /* how far off these may be */
    int64_t fault_doubt; /* the part of that which would be copies on write */
};

struct pss_reading {
    int pid, tid;
    int64_t generation;
    int status;
    int64_t mapped_before;
    struct share_basis basis;
};

/* The tree's memory, as it stood when it last moved. */
struct census {
    size_t spaces, readable, measured;
    int64_t readable_bytes, total, doubt, fault_doubt;
    int64_t anonymous_rss; /* with each shared page once per process */
    int64_t suspected;     /* copies on write that a round could settle */
    int64_t anonymous;     /* without those */
    int64_t unmeasured_since_ns;
};

struct pss {
    struct worker worker;

    /* The worker's while a round runs, and the tick's otherwise. */
    struct proc_files files;
    struct pss_reading *readings;
    size_t count, capacity;
    bool was_cut; /* a process exited, exec'd or remapped much while the round ran */
    int64_t cost_ns, finished_boot_ns;

    /* The tick's. */
    bool is_out; /* a round was started, and not collected yet */
    int64_t balance_ns, balance_at_ns, started_at_ns;
    double ns_per_byte;
    double copy_ratio;    /* of the faults that RSS doesn't explain, the part that copied a page */
    double learned_ratio; /* that part, as the last round to see many found it */
    int64_t learned_from_bytes;
    int64_t others_anonymous; /* the host's anonymous memory outside the tree, when last known */
    int64_t stale_bytes;      /* shares left behind by processes that exited or exec'd */
    int64_t generation_at_start, bytes_at_start, stale_bytes_at_start;
    int64_t beyond_rss_at_start, beyond_rss_when_read; /* the host's anonymous memory, less ours */
    int64_t measured_total;                            /* of a round that is not appended yet */
    struct census census;
};

struct memory {
    struct pss pss;
    struct footprint tree;
    bool has_moved;      /* since the last sample */
    int64_t generations; /* a new one for each fork and exec */
    int64_t reaped_peak; /* the highest ru_maxrss since the last sample */
};

DEFINE_STATE(state_of, struct memory, SOURCE_MEMORY)
DEFINE_PART(memory_of, struct process_memory, process, OF_PROCESS, SOURCE_MEMORY)
DEFINE_PART(footprint_of, struct footprint, op, OF_OPERATOR, SOURCE_MEMORY)

static inline int64_t memory_rss(const struct process_memory *memory)
{
    return memory->anonymous + memory->mapped;
}

/* A living process with an address space of its own. */
static inline bool memory_counts(const struct process *process)
{
    return process->state == PROCESS_LIVING && memory_of(process)->is_read &&
           !memory_of(process)->is_borrowed;
}

/* shares.c */
void shares_update(struct tick *tick);
struct share memory_share(const struct tick *tick, const struct process *process);

/* footprint.c */
void footprint_append(struct tick *tick);

/* pss.c. A round reads the first `count` of `readings`. */
void pss_open(struct pss *pss, const struct proc_files *files);
void pss_close(struct pss *pss);
void pss_start_round(struct pss *pss);
/* True, once, when the round has finished. */
bool pss_collect_round(struct pss *pss);

/* pss_pace.c */
void pss_pace_open(struct pss *pss);
/* Adds this tick's part to the budget. */
void pss_pace_earn(struct tick *tick);
bool pss_pace_wants_round(const struct tick *tick, const struct census *census);
/* The host's anonymous memory, less the tree's summed RSS. A copy on write moves it. A page that is
 * added to one process, or unmapped again, doesn't. */
int64_t pss_pace_beyond_rss(const struct tick *tick, const struct census *census);
