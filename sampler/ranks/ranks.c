/* Chooses each process's rank, from what it was started with, what it says and its parent's. */
#include <errno.h>

#include "sampler/ranks/internal.h"
#include "sampler/reader/reader.h"

bool ranks_is_member(const struct process *process)
{
    return rank_of(process)->is_member;
}

static bool is_same_rank(struct claim a, struct claim b)
{
    return a.basis && b.basis && a.rank == b.rank && a.size == b.size;
}

static const struct claim *best_claim(const struct process *process)
{
    const struct process_rank *own = rank_of(process);
    /* Its parent may have turned out to be another rank than their variables say. */
    bool is_outdated = own->repeats_parent && own->inherited.basis > BASIS_START;
    const struct claim *given =
        own->names_own_rank && !is_outdated ? &own->started : &own->inherited;
    /* A fork's memory holds its parent's group. */
    bool is_copy = process->is_forked && own->inherited.basis >= BASIS_CHILDREN &&
                   is_same_rank(own->found, own->inherited);

    /* A smaller world is a part of the job, whose ranks would clash with the whole's. */
    return own->found.basis && own->found.size >= given->size && !is_copy ? &own->found : given;
}

/* A child may have been found before its parent's rank was, and have inherited the old one. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each generation */
static void choose(struct process *process)
{
    struct process_rank *own = rank_of(process);
    const struct claim *best = best_claim(process);

    own->is_member = best == &own->found && best->basis >= BASIS_CHILDREN;
    process_mark_changed(process);
    if (memcmp(best, &own->chosen, sizeof *best) == 0)
        return;
    own->chosen = *best;
    LIST_EACH (struct process, child, &process->children, sibling_link) {
        if (rank_of(child)->is_known) {
            rank_of(child)->inherited = own->chosen;
            choose(child);
        }
    }
}

static void note_world(struct tick *tick, int64_t size, int64_t job)
{
    struct ranks *ranks = ranks_of(tick);

    if (size > ranks->world_size || (size == ranks->world_size && ranks->job == UNKNOWN)) {
        ranks->world_size = size;
        ranks->job = job;
    }
}

static void take_claim(struct process *process, struct claim claim)
{
    if (claim.basis >= rank_of(process)->found.basis) {
        rank_of(process)->found = claim;
        choose(process);
    }
}

void ranks_take_answer(struct tick *tick, struct process *process, const struct python_rank *answer)
{
    struct claim claim = {answer->is_in_group ? BASIS_GROUP : BASIS_ENVIRON, answer->rank,
                          answer->world_size};

    note_world(tick, answer->world_size, launcher_job_named(answer->meeting));
    if (answer->is_in_group || !is_same_rank(claim, rank_of(process)->started))
        take_claim(process, claim);
}

/* Lightning's first process stays as rank 0, and starts the others from 1 up. A mere launcher
 * would have started a rank 0 first. */
static void note_lightning_child(struct tick *tick, struct process *parent, struct claim child)
{
    struct process_rank *own = rank_of(parent);

    if (!own->has_lightning_child && child.rank == 1 && !is_same_rank(child, own->started) &&
        python_is_program(&tick->files, parent->pid))
        take_claim(parent, (struct claim){BASIS_CHILDREN, 0, child.size});
    own->has_lightning_child = true;
    if (child.rank == 0 && own->found.basis == BASIS_CHILDREN &&
        !is_same_rank(child, own->started)) {
        own->found = (struct claim){0}; /* its children were read out of turn */
        choose(parent);
    }
}

static void take_environment(struct tick *tick, struct process *process, struct span env)
{
    struct process_rank *own = rank_of(process);
    struct placement placement = ranks_find(env);

    if (placement.rank == UNKNOWN)
        return;
    own->started =
        (struct claim){BASIS_START, (int)placement.rank, (int)max64(0, placement.world_size)};
    own->names_own_rank = true;
    own->repeats_parent =
        process->parent && is_same_rank(own->started, rank_of(process->parent)->started);
    note_world(tick, placement.world_size, placement.job);
    if (process->parent && launcher_is_lightning(env))
        note_lightning_child(tick, process->parent, own->started);
    choose(process);
}

static void place(struct tick *tick, struct process *process)
{
    struct process_rank *own = rank_of(process);
    struct span env;

    if (!own->is_known && process->parent) {
        own->chosen = own->inherited = rank_of(process->parent)->chosen;
        own->started = rank_of(process->parent)->started;
    }
    own->is_known = true;
    /* A fork's environment, as /proc shows it, is its parent's. */
    int status = process->state != PROCESS_LIVING || (process->is_forked && process->parent)
                     ? -ESRCH
                     : reader_read(tick, process->pid, process->living_tid, "environ", &env);
    if (status == -EAGAIN)
        return;
    if (status == 0) {
        if (env.len == 0 && own->empty_environs++ < 2)
            return; /* it may be in the middle of its exec */
        take_environment(tick, process, env);
    }
    own->is_placed = true;
}

static void ranks_read(struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if ((process->has_changed || rank_of(process)->empty_environs) &&
            !rank_of(process)->is_placed)
            place(tick, process);
    if (tick->store->run.is_inspected)
        asker_read(tick);
}

static void ranks_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    struct process_rank *own = process ? rank_of(process) : NULL;

    if (news->kind == TASK_EXECED || news->kind == TASK_ENDED || news->kind == TASK_FREED)
        asker_forget(tick, process);
    if (own && news->kind == TASK_EXECED) {
        own->is_placed = own->has_lightning_child = false;
        own->empty_environs = 0;
        own->found = (struct claim){0};
    }
}

static void append_rank(struct store *store, const struct process *process)
{
    const struct process_rank *own = rank_of(process);

    store_set_number(store, process->entity, A_RANK, own->chosen.rank);
    store_set_number(store, process->entity, A_IS_RANK, own->is_member ? 1 : UNKNOWN);
}

static void ranks_append(struct tick *tick)
{
    const struct ranks *ranks = ranks_of(tick);
    struct run *run = &tick->store->run;

    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (process->entity && rank_of(process)->chosen.basis)
            append_rank(tick->store, process);
    if (!ranks->world_size)
        return;
    run->world_size = max64(run->world_size, ranks->world_size);
    /* A run that is a rank keeps its launcher's job, which its peers have from their start. */
    if (run->rank == UNKNOWN)
        run->job = ranks->job;
}

const struct source ranks_source = {.state_bytes = sizeof(struct ranks),
                                    .part_bytes = {sizeof(struct process_rank)},
                                    .close = asker_close,
                                    .on_process = ranks_on_process,
                                    .read = ranks_read,
                                    .append = ranks_append};
