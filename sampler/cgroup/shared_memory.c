/* How much shared memory and tmpfs the targets' cgroups have gained. A file there stays charged
 * when no process holds it any more. */
#include <stdlib.h>

#include "base/clock.h"
#include "sampler/cgroup/internal.h"
#include "sampler/host/host.h"

/* memory.stat is slow to make, so it waits for the machine's figure to move this far. */
#define MOVED_BYTES_MIN (4 * MIB)

enum { PART_OF_CORE = 1000 };

static struct span own_folder(const struct home *home)
{
    return own_folder_of(&home->memory);
}

static int64_t read_shared(struct tick *tick)
{
    int64_t total = UNKNOWN;
    struct span text;

    LIST_EACH (struct home, home, &limits_of(tick)->homes, link) {
        if (home_is_inside_another(tick, home, own_folder))
            continue;
        if (!home->memory.is_found ||
            !folder_read(tick, own_folder(home), "memory.stat", NULL, &text))
            return UNKNOWN;
        total = add_known(total,
                          procfs_find_value(text, home->memory.is_v2 ? "shmem " : "total_shmem "));
    }
    return total;
}

void shared_memory_read(struct tick *tick, bool is_due)
{
    struct limits *limits = limits_of(tick);
    struct shared_memory *shared = &limits->shared;
    int64_t on_host = host_of(tick)->memory.shared;
    bool starts_over = limits->has_moved || tick->number == 1;

    /* A cgroup's figure lags, and others may free as much as the job takes. */
    if (!starts_over &&
        (llabs(on_host - shared->on_host) < MOVED_BYTES_MIN ||
         (tick->now_ns < shared->rested_ns && !tick->is_last)) &&
        !(is_due && (on_host != shared->on_host || shared->was_moving)))
        return;
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t bytes = read_shared(tick);
    /* A neighbour may move the machine's figure in every tick. */
    shared->rested_ns =
        tick->now_ns + (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * PART_OF_CORE;
    /* Where the job has no memory cgroup, the machine stands in. */
    int64_t change = bytes != UNKNOWN && shared->bytes != UNKNOWN       ? bytes - shared->bytes
                     : on_host != UNKNOWN && shared->on_host != UNKNOWN ? on_host - shared->on_host
                                                                        : 0;
    if (!starts_over)
        shared->gained = max64(0, add_saturating(shared->gained, change));
    shared->was_moving = !starts_over && on_host != shared->on_host;
    shared->bytes = bytes;
    shared->on_host = on_host;
}

int64_t cgroup_gained_shared_bytes(const struct tick *tick)
{
    return limits_of(tick)->shared.gained;
}
