/* What our own MPI adapter tells the library, beyond the calls of mssample.h.
 *
 * It is private. The adapter gets it from mss_mpi_hooks, and does without it where a job brings an
 * older libmssample, so any change to these types needs a new version. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/mpi_awaited.h"

enum { MPI_HOOKS_VERSION = 1 };

/* Lets the adapter make one kind of poll without timing it, while `made` is below `limit`. Only the
 * adapter raises `made`, from one thread at a time. */
struct mpi_lease {
    _Atomic int64_t made, limit;
};

struct mpi_hooks {
    /* Between enter and leave. */
    void (*await)(struct mpi_awaited awaited);
    /* mss_mpi_enter for a poll. `was_untimed`: it is over, and counted in its lease, but it has
     * something to report. Returns the call's lease, or NULL. */
    struct mpi_lease *(*enter_poll)(const char *call, bool was_untimed);
    /* Before the leave of a poll that completed nothing. */
    void (*find_nothing)(void);
    /* How long the MPI itself took over one poll that could have been untimed. */
    void (*sample_poll)(struct mpi_lease *lease, int64_t ns);
    /* Time that the adapter and the library took from the program. */
    void (*add_cost)(int64_t ns);
    /* Around MPI's own MPI_Finalize, where a rank waits for the others. */
    void (*set_finalizing)(bool is_finalizing);
};
