/* Marks the process that the OOM killer is likely to have ended. The kernel only counts its kills,
 * but it takes the largest process, which is gone a moment later. */
#include "sampler/cgroup/internal.h"

#define DIES_WITHIN_NS (2 * NS_PER_S)

void victims_append(struct tick *tick)
{
    struct limits *limits = limits_of(tick);
    struct process *largest = NULL;

    if (limits->oom_kills.pending > 0)
        limits->victim_until_ns = tick->now_ns + DIES_WITHIN_NS;
    if (tick->now_ns >= limits->victim_until_ns)
        return;
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (process->state != PROCESS_LIVING && process->entity && !process->is_closed &&
            (!largest || entity_total(process->entity, M_MEMORY_NEEDED) >
                             entity_total(largest->entity, M_MEMORY_NEEDED)))
            largest = process;
    if (largest)
        store_set_number(tick->store, largest->entity, A_ENDED_AT_KILL, 1);
}
