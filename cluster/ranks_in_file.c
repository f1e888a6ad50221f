/* Which ranks a recording holds: one, or those of a whole launcher. */
#include <stdlib.h>

#include "cluster/cluster.h"
#include "cluster/pass.h"

struct process {
    int64_t pid, parent, rank, cpu_us;
    bool is_in_mpi, is_member, is_launcher;
};

static struct process *process_for(struct intmap *processes, int64_t pid)
{
    struct process *process = intmap_get(processes, pid);

    if (!process && (process = intmap_add_new(processes, pid, sizeof *process)))
        *process = (struct process){.pid = pid, .parent = UNKNOWN, .rank = UNKNOWN};
    return process;
}

static bool note_processes(struct intmap *processes, const struct list *entities)
{
    LIST_EACH (struct entity, entity, entities, link) {
        int64_t rank = entity->is.scope == SCOPE_PROCESS ? entity_number(entity, A_RANK) : UNKNOWN;
        if (rank < 0)
            continue;
        struct process *process = process_for(processes, entity->is.id);
        if (!process)
            return false;
        process->parent = entity->is.parent;
        process->rank = rank;
        process->is_member = entity_number(entity, A_IS_RANK) == 1;
        process->cpu_us = max64(0, entity_total(entity, M_CPU_TOTAL));
    }
    return true;
}

static int consume(void *processes, const struct store *store, struct range range)
{
    (void)range;
    return note_processes(processes, &store->ended) && note_processes(processes, &store->living)
               ? 0
               : error_no_memory();
}

/* MPI's own word outranks the environment's. Returns how many processes gave it. */
static int64_t ask_mpi(struct candidate *candidate, struct intmap *processes,
                       const struct counters *counters, struct member *last)
{
    int64_t count = 0;

    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (!counter->label || strcmp(counter->label->domain, "mpi.world") != 0 ||
            counter->id < 0 || counter->count <= counter->id)
            continue;
        struct process *process = process_for(processes, counter->pid);
        if (!process)
            return error_no_memory();
        process->rank = counter->id;
        process->is_in_mpi = true;
        candidate->world_size = counter->count;
        *last = (struct member){.rank = counter->id, .pid = counter->pid};
        count++;
    }
    return count;
}

/* Under srun, torchrun and its helpers have the node's number as their rank. */
static void mark_launchers(const struct intmap *processes)
{
    for (size_t i = 0; i < processes->capacity; i++) {
        const struct process *process = processes->slots[i].value;
        struct process *above = process ? intmap_get(processes, process->parent) : NULL;

        if (!above || above->rank == process->rank)
            continue;
        for (; above && !above->is_launcher && !above->is_in_mpi && !above->is_member;
             above = intmap_get(processes, above->parent))
            above->is_launcher = true;
    }
}

/* A rank's main process comes first. */
static int by_rank(const void *a, const void *b)
{
    const struct process *first = *(struct process *const *)a;
    const struct process *second = *(struct process *const *)b;

    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    if (first->is_in_mpi != second->is_in_mpi)
        return first->is_in_mpi ? -1 : 1;
    if (first->is_member != second->is_member)
        return first->is_member ? -1 : 1;
    return compare64(second->cpu_us, first->cpu_us);
}

/* Whether a process that has only inherited the recording's rank is too idle to be that rank. */
static bool is_helper(const struct process *main, int64_t inherited, int64_t most_cpu_us)
{
    return main->rank == inherited && !main->is_in_mpi && !main->is_member &&
           main->cpu_us < most_cpu_us / 20;
}

static int gather_members(struct candidate *candidate, const struct intmap *processes,
                          int64_t inherited)
{
    struct process **sorted = calloc(processes->count + 1, sizeof(struct process *));
    struct member *member = NULL;
    int64_t most_cpu_us = 0;
    size_t count = 0;
    bool whole = sorted != NULL;

    mark_launchers(processes);
    for (size_t i = 0; whole && i < processes->capacity; i++) {
        struct process *process = processes->slots[i].value;
        if (!process || process->is_launcher)
            continue;
        sorted[count++] = process;
        most_cpu_us = max64(most_cpu_us, process->rank == inherited ? 0 : process->cpu_us);
    }
    if (count)
        qsort(sorted, count, sizeof(struct process *), by_rank);
    whole = whole && (candidate->members = calloc(count + 1, sizeof *candidate->members));
    for (size_t i = 0; whole && i < count; i++) {
        if (!member || member->rank != sorted[i]->rank) {
            if (is_helper(sorted[i], inherited, most_cpu_us))
                continue;
            member = &candidate->members[candidate->member_count++];
            *member = (struct member){.rank = sorted[i]->rank, .pid = sorted[i]->pid};
        }
        whole = intmap_put(&candidate->member_by_pid, sorted[i]->pid, member);
    }
    free(sorted);
    return whole ? 0 : error_no_memory();
}

static int find_members(struct candidate *candidate, struct intmap *processes,
                        const struct store *store, const struct run *run)
{
    struct member alone = {.rank = run->rank, .pid = run->pid};

    for (size_t i = 0; i < processes->capacity; i++) {
        const struct process *process = processes->slots[i].value;
        candidate->of_launcher |= process && process->rank != run->rank;
    }
    int64_t in_mpi = ask_mpi(candidate, processes, &store->counters, &alone);
    if (in_mpi < 0)
        return (int)in_mpi;
    candidate->of_launcher |= in_mpi > 1 && run->rank < 0;
    if (candidate->of_launcher)
        return gather_members(candidate, processes, run->rank);
    if (!(candidate->members = malloc(sizeof alone)))
        return error_no_memory();
    candidate->members[0] = alone;
    candidate->member_count = alone.rank >= 0;
    return 0;
}

static int describe(struct candidate *candidate, const struct recording *recording)
{
    const struct run *run = &recording->run;

    candidate->pid = run->pid;
    candidate->world_size = run->world_size;
    candidate->job = run->job;
    candidate->start_unix_ns = run->start_unix_ns;
    candidate->wall_ns = max64(0, recording->last_ns);
    candidate->size_bytes = recording->parts.size;
    candidate->is_launched = run->mode == RUN_LAUNCHED;
    return (candidate->host = strdup(run->host)) ? 0 : error_no_memory();
}

static void check_ranks(struct candidate *candidate)
{
    if (candidate->member_count == 0)
        error_set(-EINVAL, "%s has no rank: no launcher gave one to its processes",
                  candidate->path);
    else if (candidate->members[candidate->member_count - 1].rank >= RANKS_MAX ||
             candidate->world_size > RANKS_MAX)
        error_set(-EINVAL, "%s is of a job with more than %d ranks", candidate->path, RANKS_MAX);
    else
        return;
    candidate_leave_out(candidate, "foreign");
}

int candidate_survey(struct candidate *candidate)
{
    struct intmap processes = {0};
    struct pass pass;
    int status = pass_run(&pass, candidate, false, consume, &processes);

    if (!status && !(status = describe(candidate, &pass.recording)))
        status = find_members(candidate, &processes, &pass.view.store, &pass.recording.run);
    if (status)
        candidate_leave_out(candidate, "unreadable");
    else
        check_ranks(candidate);
    pass_close(&pass);
    intmap_free_all(&processes);
    return status == -ENOMEM ? status : 0;
}
