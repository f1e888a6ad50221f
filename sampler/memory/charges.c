/* What a cgroup would charge for the tree besides its pages, and could not reclaim. */
#include "sampler/cgroup/cgroup.h"
#include "sampler/memory/internal.h"

/* The two counts of shared memory are not taken at one moment. */
#define STRAY_BYTES_MIN (4 * MIB)

void charges_take_sums(struct tick *tick)
{
    struct charges *charges = &state_of(tick)->charges;
    int64_t largest = 0; /* needs no round to count */

    *charges = (struct charges){.page_tables = UNKNOWN};
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        const struct process_memory *memory = memory_of(process);
        if (!memory_counts(process))
            continue;
        charges->page_tables = add_known(charges->page_tables, memory->page_tables);
        charges->swap = add_known(charges->swap, memory->swap);
        charges->shared += min64(memory->shared, memory->own.added[MAPPED]) + memory->own.unmapped;
        largest = max64(largest, memory->shared);
    }
    charges->shared = max64(charges->shared, largest);
}

/* Others may share its cgroup, so no more is taken for the job's own files than it has written. */
void charges_append(struct tick *tick)
{
    struct memory *state = state_of(tick);
    const struct charges *charges = &state->charges;
    struct entity *tree = tick->tree->entity;
    int64_t stray = cgroup_gained_shared_bytes(tick) - charges->shared;

    if (!tree)
        return;
    stray = stray < STRAY_BYTES_MIN ? 0 : stray;
    int64_t left = clamp64(entity_total(tree, M_IO_WRITE_ALL), 0, stray) / MIB * MIB;
    int64_t extra = add_known(add_known(left, charges->swap), charges->page_tables);
    store_set(tick->store, tree, M_MEMORY_PAGE_TABLES, charges->page_tables);
    store_set(tick->store, tree, M_MEMORY_SHARED, add_saturating(charges->shared, left));
    store_set(tick->store, tree, M_MEMORY_LEFT, left);
    /* Pages are freed a moment after their last process has let go of them. */
    store_set(tick->store, tree, M_MEMORY_STRAY, min64(stray, state->stray_before) / MIB * MIB);
    state->stray_before = stray;
    store_set(tick->store, tree, M_MEMORY_CHARGED,
              state->figures.needed == UNKNOWN ? UNKNOWN
                                               : add_saturating(state->figures.needed, extra));
}
