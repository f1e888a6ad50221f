#include "cluster/occupancy.h"

#include <stdlib.h>

#include "base/buffer.h"

/* Whether it lasts beyond now; if so, nothing may be assumed past its end. */
static bool holds(const struct occupancy *occupancy, int64_t until_ns, int64_t *next_ns)
{
    if (until_ns <= occupancy->now_ns)
        return false;
    *next_ns = min64(*next_ns, until_ns);
    return true;
}

static bool is_any_lane_computing(struct occupancy *occupancy, int64_t *next_ns)
{
    bool is_computing = false;

    for (size_t i = occupancy->lane_count; i-- > 0;) {
        struct lane *lane = &occupancy->lanes[i];
        bool is_busy = holds(occupancy, lane->busy_until_ns, next_ns);
        bool is_blocked = holds(occupancy, lane->blocked_until_ns, next_ns);

        is_computing |= is_busy && !is_blocked;
        if (!is_busy && !is_blocked)
            *lane = occupancy->lanes[--occupancy->lane_count];
    }
    return is_computing;
}

void occupancy_advance(struct occupancy *occupancy, int64_t to_ns)
{
    while (occupancy->now_ns < to_ns) {
        int64_t next_ns = to_ns;
        bool has_kernel = holds(occupancy, occupancy->kernels_until_ns, &next_ns);
        bool computes = is_any_lane_computing(occupancy, &next_ns) || has_kernel;
        bool communicates = holds(occupancy, occupancy->communication_until_ns, &next_ns);

        LIST_EACH_SAFE (struct window, window, &occupancy->windows, link)
            if (!holds(occupancy, window->until_ns, &next_ns))
                list_remove(&occupancy->windows, &window->link);
        int64_t ns = next_ns - occupancy->now_ns;
        LIST_EACH (struct window, window, &occupancy->windows, link) {
            window->times.wall_ns += ns;
            window->times.computing_ns += computes ? ns : 0;
            window->times.communication_ns += communicates ? ns : 0;
            window->times.overlapped_ns += computes && communicates ? ns : 0;
        }
        occupancy->kernel_ns += has_kernel ? ns : 0;
        occupancy->now_ns = next_ns;
    }
}

void occupancy_open(struct occupancy *occupancy, struct window *window, int64_t until_ns)
{
    window->until_ns = max64(window->until_ns, until_ns);
    if (!list_holds(&occupancy->windows, &window->link))
        list_append(&occupancy->windows, &window->link);
}

struct lane *occupancy_lane(struct occupancy *occupancy, int64_t tid)
{
    for (size_t i = 0; i < occupancy->lane_count; i++)
        if (occupancy->lanes[i].tid == tid)
            return &occupancy->lanes[i];
    struct lane lane = {.tid = tid};
    if (!ARRAY_APPEND(occupancy->lanes, occupancy->lane_count, occupancy->lane_capacity, lane))
        return NULL;
    return &occupancy->lanes[occupancy->lane_count - 1];
}

void occupancy_free(struct occupancy *occupancy)
{
    free(occupancy->lanes);
}
