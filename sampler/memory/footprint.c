/* Adds processes' memory up for the tree and for operators, with each page counted once. */
#include "sampler/memory/internal.h"

static void raise_figure(struct memory_figure *figure, int64_t bytes, enum peak_source source)
{
    if (bytes > figure->bytes)
        *figure = (struct memory_figure){bytes, source};
}

static void add_process(struct footprint_sums *sums, const struct process *process,
                        const struct share *share)
{
    const struct process_memory *memory = memory_of(process);
    int64_t rss = memory_rss(memory);

    sums->spike = max64(sums->spike, memory->spike);
    if (!memory_counts(process)) {
        sums->loses_copies |= memory->holds_copies;
        return;
    }
    int64_t anonymous = share->anonymous + (share->is_blind ? share->copied : 0);
    sums->spaces++;
    sums->vss += memory->vss;
    sums->rss += rss;
    sums->swap = add_known(sums->swap, memory->swap);
    sums->pss += memory->basis.is_measured ? share->pss : share->anonymous + share->copied;
    sums->private_bytes +=
        memory->basis.is_measured ? max64(0, share->private_bytes) : share->anonymous;
    sums->lacks_pss |= share->is_blind && !memory->basis.is_measured;
    sums->has_reading |= memory->basis.is_measured;
    sums->unmeasured_rss += memory->basis.is_measured ? 0 : rss;
    sums->anonymous += anonymous;
    sums->steady_anonymous += min64(anonymous, memory->previous_share);
    sums->copied += share->is_blind ? 0 : share->copied;
    sums->mapped += share->mapped;
    sums->largest_mapped = max64(sums->largest_mapped, memory->mapped);
    sums->largest_rss = max64(sums->largest_rss, rss);
    sums->spike_excess =
        max64(sums->spike_excess, memory->spike - max64(rss, memory->previous_rss));
}

static struct memory_figure figure_needed(struct footprint *footprint, bool is_last)
{
    const struct footprint_sums *sums = &footprint->sums;
    /* PSS gives part of a library to processes outside the tree, but the tree needs all of it. */
    int64_t mapped = max64(sums->mapped, sums->largest_mapped);
    struct memory_figure needed = {UNKNOWN, FROM_ESTIMATE};
    enum peak_source source = sums->spaces == 1                       ? FROM_RSS
                              : sums->unmeasured_rss > sums->rss / 10 ? FROM_ESTIMATE
                                                                      : FROM_PSS;

    if (sums->spaces)
        raise_figure(&needed, sums->largest_rss, FROM_RSS);
    if (sums->spaces)
        raise_figure(&needed, sums->anonymous + mapped, source);
    struct memory_figure with_copies = {sums->copied ? sums->anonymous + sums->copied + mapped : 0,
                                        source};
    if (sums->copied > with_copies.bytes / 10)
        with_copies.source = FROM_ESTIMATE;
    /* A guess enters the peak only when no reading can replace it any more. */
    if (sums->loses_copies && footprint->with_copies.bytes)
        raise_figure(&needed, footprint->with_copies.bytes, footprint->with_copies.source);
    if (is_last && with_copies.bytes)
        raise_figure(&needed, with_copies.bytes, with_copies.source);
    footprint->with_copies = with_copies;

    /* Only one spike stands on what the others held throughout, and not the part of it that may
     * have been a mapping of theirs. */
    if (sums->spike)
        raise_figure(&needed, sums->spike, FROM_HIGH_WATER);
    if (sums->spike_excess > sums->largest_mapped)
        raise_figure(&needed,
                     sums->steady_anonymous + mapped + sums->spike_excess - sums->largest_mapped,
                     FROM_HIGH_WATER);
    return needed;
}

static void append_sums(struct store *store, struct entity *entity,
                        const struct footprint_sums *sums, int64_t needed)
{
    bool has_pss = sums->has_reading && !sums->lacks_pss;

    store_set(store, entity, M_MEMORY_VSS, sums->spaces ? sums->vss : UNKNOWN);
    store_set(store, entity, M_MEMORY_RSS, sums->spaces ? sums->rss : UNKNOWN);
    store_set(store, entity, M_MEMORY_SWAP, sums->swap);
    store_set(store, entity, M_MEMORY_PSS, has_pss ? sums->pss : UNKNOWN);
    store_set(store, entity, M_MEMORY_PRIVATE, has_pss ? sums->private_bytes : UNKNOWN);
    store_set(store, entity, M_MEMORY_NEEDED, needed);
}

static void restart(struct footprint *footprint)
{
    footprint->sums = (struct footprint_sums){.swap = UNKNOWN};
}

/* True if its figure holds a spike, which the next sample must leave out. */
static bool append_process(struct tick *tick, struct process *process)
{
    struct process_memory *memory = memory_of(process);
    struct share share = memory_share(tick, process);
    struct footprint own;
    int64_t rss = memory_counts(process) ? memory_rss(memory) : UNKNOWN;
    int64_t needed = memory->spike ? max64(rss, memory->spike) : rss;

    restart(&own);
    add_process(&own.sums, process, &share);
    add_process(&state_of(tick)->tree.sums, process, &share);
    if (operators_owner_of(process))
        add_process(&footprint_of(operators_owner_of(process))->sums, process, &share);
    if (process->entity && process->entity->last == ALIVE &&
        (process->state == PROCESS_LIVING || process->is_in_sample))
        append_sums(tick->store, process->entity, &own.sums, needed);
    memory->previous_rss = rss;
    memory->previous_share = own.sums.anonymous;
    memory->holds_copies = own.sums.copied > 0;
    memory->spike = 0;
    return needed != rss;
}

void footprint_append(struct tick *tick)
{
    struct memory *state = state_of(tick);
    struct tree *tree = tick->tree;
    bool is_passing = false;

    LIST_EACH (struct process, process, &tree->changed, changed_link) {
        state->has_moved |=
            !process->is_closed && memory_of(process)->owner != operators_owner_of(process);
        memory_of(process)->owner = operators_owner_of(process);
    }
    if (!state->has_moved && !tick->is_last)
        return;
    restart(&state->tree);
    LIST_EACH (struct op, op, operators_all(tick), link)
        restart(footprint_of(op));
    LIST_EACH (struct process, process, &tree->processes, link)
        is_passing |= append_process(tick, process);
    LIST_EACH (struct op, op, operators_all(tick), link)
        append_sums(tick->store, op->entity, &footprint_of(op)->sums,
                    figure_needed(footprint_of(op), tick->is_last).bytes);

    struct memory_figure needed = figure_needed(&state->tree, tick->is_last);
    if (state->pss.measured_total)
        raise_figure(&needed, state->pss.measured_total, FROM_PSS);
    /* It may be from long ago, so it is news only if no sample has shown as much. */
    if (tree->entity && state->reaped_peak > max64(0, entity_total(tree->entity, M_MEMORY_NEEDED)))
        raise_figure(&needed, state->reaped_peak, FROM_HIGH_WATER);
    needed.bytes = needed.bytes == UNKNOWN ? UNKNOWN : needed.bytes / KIB * KIB;
    append_sums(tick->store, tree->entity, &state->tree.sums, needed.bytes);
    store_set(tick->store, tree->entity, M_MEMORY_NEEDED_SOURCE,
              needed.bytes == UNKNOWN ? UNKNOWN : needed.bytes + needed.source);
    state->has_moved = is_passing || state->tree.sums.loses_copies || state->reaped_peak ||
                       state->pss.measured_total;
    state->reaped_peak = state->pss.measured_total = 0;
}
