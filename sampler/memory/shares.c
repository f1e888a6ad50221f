/* Each process's part of the tree's pages, from the last round and what its RSS has done since. */
#include <errno.h>
#include <stdlib.h>

#include "sampler/memory/internal.h"

/* A copy on write is a fault that leaves RSS as it was. So is mapping, touching and unmapping. */
static int64_t unexplained_faults(const struct tick *tick, const struct process_memory *memory,
                                  int64_t faults, int64_t anonymous)
{
    int64_t faulted = clamp64(faults - memory->basis_faults, 0, INT32_MAX) * tick->files.page_bytes;
    return max64(0, faulted - max64(0, anonymous - memory->basis.resident[ANONYMOUS]));
}

static int64_t possibly_copied(const struct tick *tick, const struct process_memory *memory,
                               int64_t faults)
{
    const struct holding *basis = &memory->basis;
    return min64(unexplained_faults(tick, memory, faults, memory->resident[ANONYMOUS]),
                 max64(0, basis->resident[ANONYMOUS] - basis->private_anonymous));
}

struct share share_of(const struct tick *tick, const struct process *process)
{
    const struct memory *state = state_of(tick);
    const struct process_memory *memory = memory_of(process);
    const struct holding *basis = &memory->basis;
    int64_t mapped = memory->resident[MAPPED];
    int64_t grown = memory->resident[ANONYMOUS] - basis->resident[ANONYMOUS];
    int64_t newly_mapped = mapped - basis->resident[MAPPED];
    /* Shared memory that the host has lost may be what the round found in files. */
    double freed =
        (double)clamp64(state->host_shared - host_of(tick)->memory.shared, 0, state->unmapped) /
        (double)max64(1, state->unmapped);
    struct share share = {
        .added = {max64(0, basis->added[ANONYMOUS] + grown), min64(basis->added[MAPPED], mapped)},
        .unmapped = round64((1 - freed) * (double)basis->unmapped),
        .pss = clamp64(basis->pss + grown + newly_mapped, 0, memory_rss(memory)),
    };

    share.private_bytes = clamp64(basis->private_bytes + grown, 0, share.pss);
    if (!memory_is_readable(tick, process))
        return share;
    share.repeats = max64(0, mapped - basis->distinct_mapped);
    if (newly_mapped <= memory_tolerance(state)) /* too little for a round to come and check */
        share.repeats = max64(0, share.repeats - max64(0, newly_mapped));
    share.doubt = possibly_copied(tick, memory, memory->faults) + llabs(newly_mapped) +
                  clamp64(-grown, 0, basis->resident[ANONYMOUS] - basis->private_anonymous);
    return share;
}

/* The child gets to know what its parent held alone, which from now on the parent doesn't. */
static void note_fork(const struct tick *tick, struct process_memory *parents,
                      struct process_memory *own)
{
    struct holding *basis = &parents->basis;
    int64_t grown = parents->resident[ANONYMOUS] - basis->resident[ANONYMOUS];
    int64_t faults = parents->faults - parents->settled_faults;
    int64_t copied =
        round64((1 - parents->unneeded_faults) * (double)possibly_copied(tick, parents, faults));

    own->copies.held = max64(0, basis->private_anonymous + min64(0, grown));
    own->copies.unsure = max64(0, grown) + copied;
    own->copies.hidden = own->copies.held + own->copies.unsure;
    own->shares_huge = parents->shares_huge;
    basis->resident[ANONYMOUS] += grown;
    basis->added[ANONYMOUS] += grown;
    basis->pss += grown;
    basis->private_bytes += grown;
    basis->private_anonymous = 0;
    parents->basis_faults = parents->faults;
    parents->settled_faults = 0;
    parents->forked_at_ns = tick->now_ns;
}

/* Until it is measured, a fork adds only what it can be shown to have added. */
static void guess_basis(const struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    struct process *parent = process->parent;
    int64_t own = memory->resident[ANONYMOUS];

    if (process->is_forked && !parent) { /* its siblings may be targets too */
        own = 0;
    } else if (process->is_forked) {
        own = max64(0, own - memory_of(parent)->resident[ANONYMOUS]);
        own = min64(own, min64(memory->faults, INT32_MAX) * tick->files.page_bytes);
        if (!process->predates_run && memory_counts(parent))
            note_fork(tick, memory_of(parent), memory);
    }
    memory->basis = (struct holding){.resident = {memory->resident[ANONYMOUS]},
                                     .added = {own},
                                     .pss = own,
                                     .private_bytes = own,
                                     .private_anonymous = own};
    memory->basis_faults = process->is_forked ? own / tick->files.page_bytes : memory->faults;
    memory->basis_at_ns = tick->now_ns;
    memory->needs_basis = false;
}

/* Others may still hold the pages that were counted as its. */
static void note_lost(struct tick *tick, const struct holding *holding)
{
    int64_t added = holding->added[ANONYMOUS] + holding->added[MAPPED];

    state_of(tick)->lost_bytes = add_saturating(
        state_of(tick)->lost_bytes,
        max64(0, max64(holding->pss, added) + holding->unmapped - holding->private_bytes));
}

void shares_forget(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    struct process *sibling = LIST_ITEM(process->sibling_link.next, struct process, sibling_link);

    if (memory->is_measured)
        note_lost(tick, &memory->basis);
    /* The next child that its parent forked holds the same copies. */
    if (process->parent && sibling && sibling->is_forked) {
        struct fork_copies *next = &memory_of(sibling)->copies;
        next->held += memory->copies.held;
        next->unsure += memory->copies.unsure;
        next->hidden += memory->copies.hidden;
    }
    memory->copies = (struct fork_copies){0};
    memory->is_measured = memory->has_rollup = memory->had_rollup = false;
}

/* With no other process in the tree, its anonymous pages need no round. */
static void own_everything(struct process_memory *memory)
{
    struct holding *basis = &memory->basis;
    int64_t anonymous = memory->resident[ANONYMOUS];

    basis->resident[ANONYMOUS] = basis->added[ANONYMOUS] = basis->private_anonymous = anonymous;
    basis->added[MAPPED] = basis->distinct_mapped;
    basis->pss = basis->private_bytes = anonymous + basis->distinct_mapped;
    memory->basis_faults = memory->faults;
}

void shares_take_census(struct tick *tick)
{
    struct memory *state = state_of(tick);
    struct census census = {.unmeasured_since_ns = INT64_MAX};

    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        census.spaces += memory_counts(process);
        if (memory_counts(process) && memory_of(process)->needs_basis)
            guess_basis(tick, process);
    }
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct process_memory *memory = memory_of(process);
        if (!memory_counts(process))
            continue;
        if (census.spaces == 1 && !memory->has_rollup)
            own_everything(memory);
        struct share share = share_of(tick, process);
        census.total += share.added[ANONYMOUS] + share.added[MAPPED] + share.unmapped;
        if (!memory_is_readable(tick, process))
            continue;
        census.readable++;
        census.measured += memory->had_rollup;
        census.doubt += share.doubt;
        if (!memory->is_measured && census.spaces > 1) {
            census.doubt += memory->resident[ANONYMOUS] - share.added[ANONYMOUS];
            census.unmeasured_since_ns = min64(census.unmeasured_since_ns, memory->basis_at_ns);
        }
    }
    state->lost_bytes = census.spaces > 1 ? state->lost_bytes : 0;
    state->census = census;
}

static void take_member(struct tick *tick, struct process_memory *memory,
                        const struct member *member, bool has_files)
{
    const struct holding *now = &member->holding;
    struct holding before = memory->basis;
    int64_t grown = now->resident[ANONYMOUS] - before.resident[ANONYMOUS];
    int64_t faulted = unexplained_faults(tick, memory, member->faults, now->resident[ANONYMOUS]);
    int64_t copied = now->private_anonymous - before.private_anonymous - grown;

    if (faulted >= MIB)
        memory->unneeded_faults = 1 - (double)clamp64(copied, 0, faulted) / (double)faulted;
    memory->basis = *now;
    memory->basis_faults = member->faults;
    memory->settled_faults = member->faults_in_walk;
    if (memory->forked_at_ns > state_of(tick)->started_at_ns) { /* that child was told of these */
        memory->basis.private_anonymous = 0;
        memory->settled_faults = memory->faults - member->faults;
    }
    if (!has_files)
        memory->basis.unmapped = before.unmapped;
    if (member->shares_huge != memory->shares_huge) {
        memory->resident[memory->shares_huge ? MAPPED : ANONYMOUS] -= memory->huge;
        memory->resident[member->shares_huge ? MAPPED : ANONYMOUS] += memory->huge;
    }
    memory->shares_huge = member->shares_huge;
    memory->copies = member->copies;
    memory->is_measured = true;
    memory->measured_at_ns = tick->now_ns;
    memory->has_rollup = member->has_rollup;
    memory->had_rollup |= member->has_rollup;
}

/* The round has given whatever such a process shares to the relatives that it did measure. */
static void disown_left_out(struct tick *tick, const struct intmap *families)
{
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        struct process_memory *memory = memory_of(process);
        struct holding *basis = &memory->basis;
        if (memory->measured_at_ns == tick->now_ns)
            continue;
        memory->is_measured = false;
        basis->added[MAPPED] = 0;
        if (intmap_get(families, memory->family))
            basis->added[ANONYMOUS] = min64(basis->added[ANONYMOUS], basis->private_anonymous);
    }
}

void shares_take_round(struct tick *tick, const struct round *round)
{
    struct memory *state = state_of(tick);
    struct intmap families = {0};

    state->unmapped = round->wants_memory_files ? 0 : state->unmapped;
    for (const struct member *member = round->members; member < round->members + round->count;
         member++) {
        struct process *process = tree_find(tick->tree, member->pid);
        bool is_gone = !process || process->state != PROCESS_LIVING ||
                       memory_of(process)->generation != member->generation;
        if (is_gone && member->status == 0)
            note_lost(tick, &member->holding);
        if (is_gone || member->status == -ESRCH || proc_means_shortage(member->status))
            continue;
        if (member->status == 0) {
            take_member(tick, memory_of(process), member, round->wants_memory_files);
            state->unmapped += member->holding.unmapped;
            tick->counts[M_FAILED_ALLOCATIONS] += !intmap_put(&families, member->family, process);
            continue;
        }
        memory_of(process)->denies_rounds = true;
        memory_of(process)->is_measured = false;
        if (member->status == -ENOENT && process_has_memory(tick, process))
            tick_warn(tick, "this kernel has no %s: PSS is null, and peak memory is an estimate",
                      tick->files.is_procfs ? "pagemap" : "smaps_rollup");
        else if (process_has_memory(tick, process))
            process_report_unreadable(tick, process, "the pages", member->status);
    }
    if (families.count)
        disown_left_out(tick, &families);
    intmap_free(&families);
    state->has_moved = true;
}
