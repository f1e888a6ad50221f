/* The variables by which each launcher tells a process its rank. */
#include <limits.h>

#include "config/match.h"
#include "sampler/ranks/internal.h"

static int64_t find_number(struct span env, const char *name)
{
    struct span value;
    int64_t number;

    return name && env_find(env, span_from(name), &value) && span_to_int(value, &number) &&
                   number <= INT_MAX
               ? number
               : UNKNOWN;
}

/* Lightning doesn't say how many ranks a node has, so only the first node's can be worked out. */
static bool is_on_first_node(struct span env, int64_t rank)
{
    return find_number(env, "NODE_RANK") == 0 && find_number(env, "WORLD_SIZE") > rank;
}

/* sbatch gives its script a SLURM_PROCID of 0, though only the tasks of a step are ranks. */
static bool is_in_step(struct span env, int64_t rank)
{
    struct span ignored;

    return rank != 0 || !env_find(env, span_from("SLURM_JOB_ID"), &ignored) ||
           env_find(env, span_from("SLURM_STEP_ID"), &ignored);
}

/* Schedulers are last, since the workers of a nested launcher all inherit one rank from them. */
static const struct launcher {
    const char *rank, *sizes[3], *job[4];
    bool (*holds)(struct span env, int64_t rank); /* or NULL */
} launchers[] = {
    {"RANK", {"WORLD_SIZE"}, {"TORCHELASTIC_RUN_ID"}},
    {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}, {"PMIX_NAMESPACE"}},
    {"PMI_RANK", {"PMI_SIZE"}, {"SLURM_JOB_ID", "SLURM_STEP_ID", "FLUX_JOB_ID", "PALS_APID"}},
    {"PMIX_RANK",
     {"FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
     {"PMIX_NAMESPACE", "PALS_APID"}},
    {"LOCAL_RANK", {"WORLD_SIZE"}, {"MASTER_PORT"}, is_on_first_node},
    {"FLUX_TASK_RANK", {"FLUX_JOB_SIZE"}, {"FLUX_JOB_ID"}},
    {"SLURM_PROCID",
     {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
     {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     is_in_step},
    /* Slurm and Flux set this too, and they give a size. */
    {"PALS_RANKID", {NULL}, {"PALS_APID"}},
};

static int64_t add_to_job(int64_t job, const char *name)
{
    return (uint32_t)((uint64_t)job * 31 + (uint64_t)intmap_text_key(name));
}

int64_t launcher_job_named(const char *name)
{
    return *name ? add_to_job(UNKNOWN, name) : UNKNOWN;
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
        job = add_to_job(job, text);
    }
    return job;
}

static const struct launcher *find_launcher(struct span env)
{
    for (const struct launcher *at = launchers; at < launchers + COUNT_OF(launchers); at++) {
        int64_t rank = find_number(env, at->rank);
        if (rank != UNKNOWN && (!at->holds || at->holds(env, rank)))
            return at;
    }
    return NULL;
}

bool launcher_is_lightning(struct span env)
{
    const struct launcher *launcher = find_launcher(env);
    return launcher && launcher->holds == is_on_first_node;
}

struct placement ranks_find(struct span env)
{
    const struct launcher *launcher = find_launcher(env);
    int64_t size = UNKNOWN;

    if (!launcher)
        return (struct placement){UNKNOWN, UNKNOWN, UNKNOWN};
    int64_t rank = find_number(env, launcher->rank);
    for (size_t i = 0; i < COUNT_OF(launcher->sizes) && size == UNKNOWN; i++)
        size = find_number(env, launcher->sizes[i]);
    return (struct placement){rank, size > rank ? size : UNKNOWN, find_job(env, launcher)};
}
