/* What is gathered of each rank while its recording is read. Times count from that one's start. */
#pragma once

#include "cluster/candidates.h"
#include "cluster/database.h"
#include "store/store.h"

enum { USED_CPU, USED_WAIT, USED_THROTTLED, USED_FAULTS, USED_SWAP, USED_COUNT };
enum { SLICES = 100, GPUS_MAX = 63 };

struct extent {
    int64_t first_ns, last_ns; /* empty if first_ns > last_ns */
};

struct gpu_use {
    uint64_t devices; /* a bit for each that its events name */
    uint64_t gpus;    /* and for each of the host's that it was seen on */
    int64_t busy_us, known_us, peak_bytes;
};

struct intake {
    const struct member *member;
    bool is_mpi;

    int64_t main_pid; /* the first to take a step, or else to communicate */
    bool has_steps, has_kernels, has_regions, has_communication;
    struct extent steps, communication, spans;
    int64_t unclosed_regions;
    /* In each hundredth of the recording. Times are in microseconds. */
    int64_t used[SLICES][USED_COUNT];
    int64_t peak_bytes;
    struct gpu_use gpu;
};

/* The intake of a process's rank, or NULL. `intakes` has one for each of the candidate's members.
 */
static inline struct intake *intake_of(const struct candidate *candidate, struct intake *intakes,
                                       int pid)
{
    const struct member *member =
        candidate->of_launcher ? intmap_get(&candidate->member_by_pid, pid) : candidate->members;
    return member ? &intakes[member - candidate->members] : NULL;
}

/* The region that mssample.watch puts around each fetch: the step waits in it. */
#define INPUT_REGION "data"

/* usage.c: what the ranks took of the machine. */
void usage_begin(struct intake *intake);
void usage_take(const struct candidate *candidate, struct intake *intakes,
                const struct store *store, struct range range);
void usage_store(struct database *database, const struct candidate *candidate,
                 const struct intake *intake, const struct store *store);

/* gpus.c: `entity` is the tree, or one of the rank's processes, of which the busiest counts. */
void gpus_take(struct gpu_use *use, const struct entity *entity);
void gpus_store(struct database *database, int64_t rank, const struct gpu_use *use,
                const struct store *store);

/* totals.c: the exact counters of the MPI and CUDA adapters. */
void totals_store(struct database *database, const struct candidate *candidate,
                  struct intake *intakes, const struct counters *counters);
void totals_add_size(struct database *database, int64_t rank, int64_t up_to_bytes, int64_t count,
                     int64_t bytes);
/* rank_times.c: from the rank's staged events to its steps, spans and regions. */
void time_rank(struct database *database, const struct intake *intake);

/* looks.c: each rank's own wall time, and where it was at the end. */
void looks_store(struct database *database, const struct candidate *candidate,
                 const struct store *store, const struct ledger *ledger, const struct run *run);
/* links.c: what the recording's connections showed of the wire. */
void links_store(struct database *database, int64_t recording, const struct ledger *ledger);

/* load.c: returns its id. One that proves unreadable is left out, and the database is as it was. */
int64_t load_recording(struct database *database, struct candidate *candidate);
