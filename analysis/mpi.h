/* The MPI figures of a run, over the ranks that it holds. */
#pragma once

#include "store/counters.h"

enum { MPI_CALLS_MAX = 256 }; /* more than the adapter has */

struct mpi_call_total {
    char name[40];
    int64_t count, ns, bytes;
    int64_t untimed; /* of `count`. Their time is an estimate. */
};

struct mpi_totals {
    int64_t ranks;              /* 0 if no MPI was measured */
    int64_t elapsed_ns, mpi_ns; /* of the region Global, summed over those */
    int64_t sampled_ns;         /* the part of mpi_ns that is an estimate */
    int64_t untimed;            /* the polls that it stands for */
    int64_t cost_ns;            /* the adapter's own, or UNKNOWN */
    size_t call_count;
    struct mpi_call_total calls[MPI_CALLS_MAX]; /* the most time first */
};

void mpi_totals_make(struct mpi_totals *totals, const struct counters *counters);

/* Ranks are those of MPI_COMM_WORLD. Each is UNKNOWN for a collective, any source or several. */
struct mpi_open_call {
    char name[40];
    int64_t peer; /* the one rank that it receives from, sends to, or both */
    int64_t open_ns;
    bool receives, sends; /* a wait may do both, and a collective does neither */
    int64_t source, dest; /* known also where they differ, as in MPI_Sendrecv */
    int64_t tag;
    /* It has made only polls such as `name` for open_ns, none of which completed anything, and it
     * still does. It may compute between them. */
    bool is_polling;
};

/* The call that has been open longest in that process, by the counters' latest values. */
bool mpi_find_open_call(const struct counters *counters, int pid, struct mpi_open_call *out);
