#include "sampler/ranks/ranks.h"

#include <errno.h>
#include <limits.h>

#include "config/match.h"
#include "sampler/reader/reader.h"

struct process_rank {
    int rank;                 /* or -1 */
    bool has_rank, is_placed; /* the second: since its last exec */
    bool names_own_rank;      /* in its environment */
    uint8_t empty_environs;
};

DEFINE_STATE(largest_world_size, int64_t, SOURCE_RANKS)
DEFINE_PART(rank_of, struct process_rank, process, OF_PROCESS, SOURCE_RANKS)

/* Slurm is last, since the workers of a nested launcher all inherit the same SLURM_PROCID. */
static const struct launcher {
    const char *rank, *sizes[2], *job[2];
} launchers[] = {
    {"RANK", {"WORLD_SIZE"}, {"TORCHELASTIC_RUN_ID"}},
    {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}, {"PMIX_NAMESPACE"}},
    {"PMI_RANK", {"PMI_SIZE"}, {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"PMIX_RANK", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, {"PMIX_NAMESPACE"}},
    {"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

static int64_t find_number(struct span env, const char *name)
{
    struct span value;
    int64_t number;

    return name && env_find(env, span_from(name), &value) && span_to_int(value, &number) &&
                   number <= INT_MAX
               ? number
               : UNKNOWN;
}

static int64_t find_job(struct span env, const struct launcher *launcher)
{
    int64_t job = UNKNOWN;
    struct span value;
    char text[256];

    for (size_t i = 0; i < COUNT_OF(launcher->job) && launcher->job[i]; i++) {
        if (!env_find(env, span_from(launcher->job[i]), &value))
            continue;
        span_copy(value, text, sizeof text);
        job = (uint32_t)((uint64_t)job * 31 + (uint64_t)intmap_text_key(text));
    }
    return job;
}

/* sbatch gives its script a SLURM_PROCID of 0, though only the tasks of a step are ranks. */
static bool is_batch_script(struct span env, const struct launcher *launcher, int64_t rank)
{
    struct span ignored;

    return rank == 0 && strcmp(launcher->rank, "SLURM_PROCID") == 0 &&
           env_find(env, span_from("SLURM_JOB_ID"), &ignored) &&
           !env_find(env, span_from("SLURM_STEP_ID"), &ignored);
}

struct placement ranks_find(struct span env)
{
    for (const struct launcher *at = launchers; at < launchers + COUNT_OF(launchers); at++) {
        int64_t rank = find_number(env, at->rank);
        if (rank == UNKNOWN || is_batch_script(env, at, rank))
            continue;
        int64_t size = find_number(env, at->sizes[0]);
        size = size == UNKNOWN ? find_number(env, at->sizes[1]) : size;
        return (struct placement){rank, size > rank ? size : UNKNOWN, find_job(env, at)};
    }
    return (struct placement){UNKNOWN, UNKNOWN, UNKNOWN};
}

/* A child may have been found before its parent's exec was, and have inherited the old rank. */
static void set_rank(struct process *process, int rank)
{
    if (rank == rank_of(process)->rank)
        return;
    rank_of(process)->rank = rank;
    process_mark_changed(process);
    LIST_EACH (struct process, child, &process->children, sibling_link)
        if (rank_of(child)->has_rank && !rank_of(child)->names_own_rank)
            set_rank(child, rank);
}

static void place(struct tick *tick, struct process *process)
{
    struct process_rank *own = rank_of(process);
    struct span env;

    if (!own->has_rank)
        own->rank = process->parent && rank_of(process->parent)->has_rank
                        ? rank_of(process->parent)->rank
                        : -1;
    own->has_rank = true;
    /* A fork's environment, as /proc shows it, is its parent's. */
    int status = process->state != PROCESS_LIVING || (process->is_forked && process->parent)
                     ? -ESRCH
                     : reader_read(tick, process->pid, process->living_tid, "environ", &env);
    if (status == -EAGAIN)
        return;
    if (status == 0) {
        if (env.len == 0 && own->empty_environs++ < 2)
            return; /* it may be in the middle of its exec */
        struct placement placement = ranks_find(env);
        if (placement.rank != UNKNOWN) {
            own->names_own_rank = true;
            set_rank(process, (int)placement.rank);
        }
        *largest_world_size(tick) = max64(*largest_world_size(tick), placement.world_size);
    }
    own->is_placed = true;
}

static void ranks_read(struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (process->has_changed && !rank_of(process)->is_placed)
            place(tick, process);
}

static void ranks_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    (void)tick;
    if (news->kind == TASK_EXECED) {
        rank_of(process)->is_placed = false;
        rank_of(process)->empty_environs = 0;
    }
}

static void ranks_append(struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (rank_of(process)->has_rank && rank_of(process)->rank >= 0)
            store_set_number(tick->store, process->entity, A_RANK, rank_of(process)->rank);
    if (*largest_world_size(tick))
        tick->store->run.world_size = max64(tick->store->run.world_size, *largest_world_size(tick));
}

const struct source ranks_source = {.state_bytes = sizeof(int64_t),
                                    .part_bytes = {sizeof(struct process_rank)},
                                    .on_process = ranks_on_process,
                                    .read = ranks_read,
                                    .append = ranks_append};
