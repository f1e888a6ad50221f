/* What to ask a scheduler for, going by one run, and how much of its allocation that run used.
 * docs/size.md states the rules. */
#pragma once

#include "store/store.h"

struct summary;

#define REQUEST_MARGIN_BYTES_MIN (16 * MIB)
#define REQUEST_SHARED_BYTES_MIN (16 * MIB) /* a quarter of a container's /dev/shm */

/* Why the run may not show all that the job needs. */
enum doubt {
#define DOUBT(id, ...) DOUBT_##id,
#include "analysis/request/doubt_table.h"
#undef DOUBT
    DOUBT_COUNT
};

extern const struct doubt_kind {
    const char *name, *about;
} doubt_kinds[DOUBT_COUNT];

/* In bytes. All but the peak are 0 where they are unknown. */
struct memory_need {
    int64_t peak;
    int64_t kernel, swap, left; /* the most of each; the last is in files in tmpfs */
    int64_t charged;            /* the most of those four at once */
    int64_t dirty;              /* room for pages on their way to storage */
    int64_t guess;              /* what stands in for all that, if a limit was too low */
    int64_t shared;             /* of `charged`, shared memory and tmpfs */
};

/* The ranks that a launcher's recording shows. */
struct local_ranks {
    int64_t count;       /* 0 if it is no launcher's */
    int64_t cpus, bytes; /* the most that one needs, with no margin */
    int64_t lowest;
    bool is_nested; /* the launcher is itself a rank, as torchrun under srun, and counts as one task
                     */
};

struct allocation {
    const char *source; /* "slurm" or "cgroup"; NULL if it had none */
    int64_t millicores, memory_bytes;
    int64_t cpu_share, memory_share; /* in hundredths of a percent */
};

/* The figures that the doubts quote. */
struct doubt_figures {
    int64_t limit_bytes, exit_code, signal;
    int64_t halfway_bytes, last_bytes, cached_bytes, stray_bytes;
    int64_t given_millicores, ready_threads, unattributed_share;
    const char *remote_program, *runtime, *heap_flag;
};

struct resource_request {
    int64_t cpus, memory_bytes; /* UNKNOWN if the run has no job, or the figure was never read */
    int64_t gpus;
    int64_t wall_us, mean_millicores;
    bool is_whole; /* the run is the job's, from its start to its success */
    struct memory_need memory;
    struct local_ranks ranks;
    struct allocation allocation;
    uint32_t doubts; /* a bit for each */
    struct doubt_figures figures;
};

/* For a summary that has its findings. False if memory ran out. */
bool request_make(struct summary *summary, const struct store *store);

static inline bool request_doubts(const struct resource_request *request, enum doubt doubt)
{
    return request->doubts >> doubt & 1;
}

/* All that the job needs, with no margin. */
int64_t memory_need_total(const struct memory_need *need);
/* Adds the margin, and rounds up. */
int64_t request_with_margin(int64_t bytes);

/* Each adds whole sentences. */
void request_say_memory(const struct resource_request *request, struct buffer *out);
void request_say_cpus(const struct resource_request *request, struct buffer *out);
void request_say_doubt(const struct resource_request *request, enum doubt doubt,
                       struct buffer *out);
