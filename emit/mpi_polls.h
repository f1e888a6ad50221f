/* Polls that come too fast to time. They are counted under a lease, and their time is estimated
 * from the few that are timed. The caller lets in one thread at a time. */
#pragma once

#include "emit/mpi_hooks.h"
#include "emit/mpi_regions.h"

/* One kind, such as MPI_Test. */
struct mpi_poll {
    struct mpi_lease lease; /* first, since the adapter knows the poll by it */
    struct mpi_poll *next;  /* of those that have had a lease */
    const char *call;
    struct shared_counter *total, sampled;
    int64_t booked, booked_at_ns; /* of the untimed ones */
    double mean_ns;               /* of recent samples, or 0 before the first */
    int64_t window_polls, window_start_ns;
};

/* Zeroed memory holds none. */
struct mpi_polls {
    struct mpi_poll *leased;
    int64_t useful_ns; /* the process's, when a region or step last began or ended */
    bool are_all_timed;
};

void mpi_poll_sample(struct mpi_poll *poll, int64_t ns);
/* At each timed poll: books the untimed ones before it, and leases more if they come fast. */
void mpi_polls_renew(struct mpi_polls *polls, struct mpi_poll *poll, struct mpi_regions *regions,
                     int64_t now_ns);
/* Books them all, so that each falls in its own regions and step. */
void mpi_polls_settle(struct mpi_polls *polls, struct mpi_regions *regions, int64_t now_ns);
/* No more are leased. */
void mpi_polls_stop(struct mpi_polls *polls);
