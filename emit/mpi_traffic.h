/* A rank's messages by peer and by size. The caller lets in one thread at a time. */
#pragma once

#include "api/mssample.h"
#include "base/intmap.h"
#include "emit/shared_counter.h"

/* Each holds shared counters. Zeroed memory holds none. */
struct mpi_traffic {
    struct intmap sent, fetched;                   /* by peer */
    struct intmap message_sizes, collective_sizes; /* by the power of two */
};

static inline void mpi_traffic_count(struct intmap *map, const char *domain, const char *name,
                                     int64_t id, int64_t ns, int64_t bytes)
{
    struct shared_counter *counter = intmap_get(map, id);

    if (!counter && (counter = intmap_add_new(map, id, sizeof *counter)))
        shared_counter_make(counter, domain, name, id);
    if (counter)
        shared_counter_add(counter, 1, ns, bytes);
    else
        shared_counters_refuse();
}

static inline int64_t mpi_size_class(int64_t bytes)
{
    return bytes <= 1 ? bytes : INT64_C(1) << min64(60, 64 - __builtin_clzll((uint64_t)bytes - 1));
}

/* `kind` and `peer` are as for mss_mpi_add_bytes. */
static inline void mpi_traffic_add(struct mpi_traffic *traffic, int kind, int peer, int64_t ns,
                                   int64_t bytes)
{
    int64_t size = mpi_size_class(bytes);

    if (kind == MSS_MPI_SENT && peer >= 0)
        mpi_traffic_count(&traffic->sent, "mpi.peer", "", peer, ns, bytes);
    if (kind == MSS_MPI_FETCHED && peer >= 0)
        mpi_traffic_count(&traffic->fetched, "mpi.fetched", "", peer, ns, bytes);
    if (kind == MSS_MPI_SENT || kind == MSS_MPI_FETCHED)
        mpi_traffic_count(&traffic->message_sizes, "mpi.size", "", size, 0, bytes);
    if (kind == MSS_MPI_COLLECTIVE)
        mpi_traffic_count(&traffic->collective_sizes, "mpi.size", "collective", size, 0, bytes);
}
