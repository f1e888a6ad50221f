/* Adds processes' memory up for the tree and for operators, with each page counted once. */
#include "sampler/memory/internal.h"

struct figure {
    int64_t bytes;
    enum peak_source source;
    enum needed_basis basis;
};

static void raise_figure(struct figure *figure, int64_t bytes, enum peak_source source,
                         enum needed_basis basis)
{
    if (bytes > figure->bytes)
        *figure = (struct figure){bytes, source, basis};
}

static void add_process(const struct tick *tick, struct footprint *sums,
                        const struct process *process, const struct share *share)
{
    const struct process_memory *memory = memory_of(process);
    int64_t rss = memory_counts(process) ? memory_rss(memory) : 0;
    int64_t repeats = max64(share->repeats, memory->previous_repeats);

    sums->spike = max64(sums->spike, memory->spike - repeats);
    sums->undated_peak = max64(sums->undated_peak, memory->undated_peak);
    if (memory->previous_rss > 0 || rss > 0)
        sums->spike_excess =
            max64(sums->spike_excess, memory->spike - max64(rss, memory->previous_rss));
    if (!memory_counts(process))
        return;
    bool is_readable = memory_is_readable(tick, process);
    sums->spaces++;
    sums->vss += memory->vss;
    sums->rss += rss - memory->huge;
    sums->swap = add_known(sums->swap, memory->swap);
    sums->pss += share->pss;
    sums->private_bytes += share->private_bytes;
    sums->has_figures |= memory->is_measured || (state_of(tick)->census.spaces == 1 &&
                                                 tick->config->pss == PSS_AUTO && is_readable);
    sums->lacks_figures |= !is_readable && !memory->is_measured;
    sums->lacks_rollup |= !memory->has_rollup;
    sums->added[ANONYMOUS] += share->added[ANONYMOUS];
    sums->added[MAPPED] += share->added[MAPPED];
    sums->unmapped += share->unmapped;
    sums->steady_anonymous += min64(share->added[ANONYMOUS], memory->previous_added);
    sums->largest_mapped = max64(sums->largest_mapped, memory->resident[MAPPED] - share->repeats);
    sums->largest_rss = max64(sums->largest_rss, rss - share->repeats);
}

/* Only one spike stands on what the others held throughout, and not the part of it that may have
 * been a mapping of theirs. */
static int64_t with_spike(const struct footprint *sums, int64_t mapped)
{
    int64_t own = sums->spike_excess - sums->largest_mapped - sums->unmapped;
    return own > 0 ? sums->steady_anonymous + mapped + own : UNKNOWN;
}

static void append_sums(struct store *store, struct entity *entity, const struct footprint *sums,
                        int64_t needed)
{
    bool has_pss = sums->has_figures && !sums->lacks_figures;

    store_set(store, entity, M_MEMORY_VSS, sums->spaces ? sums->vss : UNKNOWN);
    store_set(store, entity, M_MEMORY_RSS, sums->spaces ? sums->rss : UNKNOWN);
    store_set(store, entity, M_MEMORY_SWAP, sums->swap);
    store_set(store, entity, M_MEMORY_PSS, has_pss ? sums->pss : UNKNOWN);
    store_set(store, entity, M_MEMORY_PRIVATE, has_pss ? sums->private_bytes : UNKNOWN);
    store_set(store, entity, M_MEMORY_NEEDED, needed);
    if (entity && sums->undated_peak > max64(0, entity_total(entity, M_MEMORY_NEEDED)) + KIB)
        store_set_number(store, entity, A_UNDATED_PEAK, sums->undated_peak / KIB * KIB);
}

/* True if its figure holds a spike, which the next sample must leave out. */
static bool append_process(struct tick *tick, struct process *process, struct footprint *tree)
{
    struct process_memory *memory = memory_of(process);
    struct share share = memory_counts(process) ? share_of(tick, process) : (struct share){0};
    struct op *owner = operators_owner_of(process);
    struct footprint own = {.swap = UNKNOWN};
    int64_t rss = memory_counts(process) ? memory_rss(memory) : UNKNOWN;
    int64_t needed = memory->spike ? max64(rss, memory->spike) : rss;
    int64_t shared = max64(0, rss - share.added[ANONYMOUS] - share.added[MAPPED]);

    /* Mappings wait for a round before they count. Now none will come, so they are taken on trust,
     * unless the process is known to map pages twice. */
    if ((tick->is_last || process->state != PROCESS_LIVING) && !maps_pages_twice(memory))
        memory->undated_peak =
            max64(memory->undated_peak, memory->previous_rss) - measured_repeats(memory);
    add_process(tick, &own, process, &share);
    add_process(tick, tree, process, &share);
    if (owner) {
        struct footprint *sums = footprint_of(owner);
        struct footprint before = *sums;
        int64_t theirs = max64(shared, memory->previous_shared); /* the older processes' */
        add_process(tick, sums, process, &share);
        sums->spike = max64(before.spike, memory->spike - theirs);
        sums->undated_peak = max64(before.undated_peak, own.undated_peak - theirs);
    }
    if (process->entity && process->entity->last == ALIVE &&
        (process->state == PROCESS_LIVING || process->is_in_sample))
        append_sums(tick->store, process->entity, &own, needed);
    memory->own = own;
    memory->previous_rss = rss;
    memory->previous_added = share.added[ANONYMOUS];
    memory->previous_repeats = share.repeats;
    memory->previous_shared = shared;
    memory->sampled_faults = memory->faults + memory->children_faults;
    memory->spike = memory->undated_peak = 0;
    return needed != rss;
}

static void append_operator(struct store *store, const struct op *op)
{
    const struct footprint *sums = footprint_of(op);
    int64_t mapped = sums->added[MAPPED] + sums->unmapped;
    int64_t needed = sums->spaces ? sums->added[ANONYMOUS] + mapped : UNKNOWN;

    needed =
        max64(needed, max64(sums->spike > 0 ? sums->spike : UNKNOWN, with_spike(sums, mapped)));
    append_sums(store, op->entity, sums, needed);
}

static void append_tree(struct tick *tick, struct footprint *sums)
{
    struct memory *state = state_of(tick);
    struct entity *tree = tick->tree->entity;
    int64_t mapped = max64(sums->added[MAPPED], sums->largest_mapped) + sums->unmapped;
    struct figure needed = {UNKNOWN, FROM_ESTIMATE};

    if (sums->spaces) {
        bool is_plain = sums->spaces == 1 && sums->largest_rss >= sums->rss - sums->rss / 50;
        raise_figure(&needed, sums->largest_rss, is_plain ? FROM_RSS : FROM_ESTIMATE, BY_LARGEST);
        raise_figure(&needed, sums->added[ANONYMOUS] + mapped,
                     sums->lacks_rollup ? FROM_ESTIMATE : FROM_PSS, BY_SUM);
    }
    state->figures.held = needed.bytes;
    if (max64(sums->spike, state->spike) > 0)
        raise_figure(&needed, max64(sums->spike, state->spike), FROM_HIGH_WATER, BY_SPIKE);
    raise_figure(&needed, with_spike(sums, mapped), FROM_HIGH_WATER, BY_SPIKE_ON_SUM);
    state->figures.needed = needed.bytes =
        needed.bytes == UNKNOWN ? UNKNOWN : needed.bytes / KIB * KIB;
    sums->undated_peak = max64(sums->undated_peak, state->undated_peak);
    append_sums(tick->store, tree, sums, needed.bytes);
    store_set(tick->store, tree, M_MEMORY_NEEDED_SOURCE,
              needed.bytes == UNKNOWN ? UNKNOWN : needed.bytes + needed.source);
    parts_append(tick, sums, needed.basis, needed.bytes > state->peak);
    if (needed.bytes > state->peak) {
        state->peak = needed.bytes;
        store_set_number(tick->store, tree, A_PEAK_TIME, tick->now_ns - tick->store->run.start_ns);
    }
}

void footprint_append(struct tick *tick)
{
    struct memory *state = state_of(tick);
    struct footprint tree = {.swap = UNKNOWN};
    bool is_passing = false;

    LIST_EACH (struct process, process, &tick->tree->changed, changed_link) {
        state->has_moved |=
            !process->is_closed && memory_of(process)->owner != operators_owner_of(process);
        memory_of(process)->owner = operators_owner_of(process);
    }
    state->figures.held_before = tick->number == 1 ? UNKNOWN : state->figures.held;
    if (!state->has_moved && !tick->is_last && tick->number > 1)
        return;
    LIST_EACH (struct op, op, operators_all(tick), link)
        *footprint_of(op) = (struct footprint){.swap = UNKNOWN};
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        is_passing |= append_process(tick, process, &tree);
    LIST_EACH (struct op, op, operators_all(tick), link)
        append_operator(tick->store, op);
    append_tree(tick, &tree);
    charges_take_sums(tick);
    state->has_moved = is_passing || state->spike;
    state->spike = state->undated_peak = 0;
}
