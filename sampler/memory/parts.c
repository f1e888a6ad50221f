/* Divides the tree's figure among its processes, in the way that the figure was reached. */
#include "sampler/memory/internal.h"
#include "store/holders.h"

/* Whether its own size or spike is what raised the figure above the sum of the shares. */
static bool sets_figure(const struct footprint *own, const struct footprint *tree,
                        enum needed_basis basis, int64_t needed)
{
    if (basis == BY_SPIKE) /* the mark may be that of a child which no sample saw */
        return own->spike >= needed;
    if (basis == BY_SPIKE_ON_SUM)
        return own->spike_excess == tree->spike_excess;
    return basis == BY_LARGEST && own->largest_rss == tree->largest_rss;
}

/* A spike that stands alone says nothing of what the others held meanwhile. */
static int64_t share_in(const struct footprint *own, enum needed_basis basis)
{
    return basis == BY_SPIKE
               ? 0
               : (basis == BY_SPIKE_ON_SUM ? own->steady_anonymous : own->added[ANONYMOUS]) +
                     own->added[MAPPED] + own->unmapped;
}

/* The process whose spike stands alone, if it was seen. */
static const struct process *find_spiker(const struct tick *tick, int64_t needed)
{
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (memory_of(process)->own.spike >= needed)
            return process;
    return NULL;
}

/* A fork's mark includes the pages that it inherited, and those count for its ancestors. */
static int64_t inherited_from(const struct process *ancestor, const struct process *spiker)
{
    const struct process_memory *memory = memory_of(spiker);
    int64_t left =
        memory_counts(spiker) ? memory->resident[ANONYMOUS] - memory->own.added[ANONYMOUS] : 0;

    for (const struct process *above = spiker->parent; above && left > 0; above = above->parent) {
        int64_t theirs = min64(left, memory_of(above)->own.added[ANONYMOUS]);
        if (above == ancestor)
            return theirs;
        left -= theirs;
    }
    return 0;
}

static void append_part(struct tick *tick, const struct process *process, const char *operator_name,
                        int64_t bytes)
{
    struct entity *entity = process->entity;

    if (!entity || (process->state != PROCESS_LIVING && !process->is_in_sample))
        return;
    const char *known = facts_text(entity->facts, A_MEMORY_OPERATOR);
    store_set(tick->store, entity, M_MEMORY_PART, bytes);
    if (operator_name && (!known || strcmp(known, operator_name) != 0))
        store_set_fact(tick->store, entity, A_MEMORY_OPERATOR, UNKNOWN, span_from(operator_name));
}

void parts_append(struct tick *tick, const struct footprint *tree, enum needed_basis basis,
                  bool is_peak)
{
    int64_t needed = state_of(tick)->figures.needed;
    /* What a round has not measured yet of the largest mapping. */
    int64_t unmeasured = basis == BY_SUM || basis == BY_SPIKE_ON_SUM
                             ? max64(0, tree->largest_mapped - tree->added[MAPPED])
                             : 0;
    int64_t excess = max64(0, needed - share_in(tree, basis) - unmeasured);
    const struct process *spiker = basis == BY_SPIKE ? find_spiker(tick, needed) : NULL;
    struct holders holders = {0};

    for (const struct process *above = spiker ? spiker->parent : NULL; above; above = above->parent)
        excess -= inherited_from(above, spiker);
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        const struct footprint *own = &memory_of(process)->own;
        const struct op *owner = operators_owner_of(process);
        const char *operator_name = owner && owner->entity ? owner->entity->is.name : NULL;
        int64_t bytes = spiker ? inherited_from(process, spiker) : share_in(own, basis);
        if (own->largest_mapped == tree->largest_mapped) {
            bytes += unmeasured;
            unmeasured = 0;
        }
        if (sets_figure(own, tree, basis, needed)) {
            bytes += excess;
            excess = 0;
        }
        bytes = bytes / KIB * KIB;
        append_part(tick, process, operator_name, own->spaces || bytes ? bytes : UNKNOWN);
        if (is_peak)
            holders_offer(&holders,
                          &(struct identity){process->entity ? process->entity->is.uid : 0,
                                             .id = process->pid, .name = process->name},
                          operator_name, bytes);
    }
    if (is_peak)
        holders_store(&holders, tick->store, tick->tree->entity);
}
