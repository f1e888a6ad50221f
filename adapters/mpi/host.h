/* The process's MPI. It is not linked, since that could bring in a second copy, so everything in
 * it is found by name. */
#pragma once

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "adapter.h"

/* Those after the first three are local, so the adapter adds no communication. */
/* clang-format off */
#define HOST_CALLS(X) \
    X(Init) X(Init_thread) X(Finalize) \
    X(Query_thread) X(Comm_rank) X(Comm_size) X(Comm_group) X(Comm_test_inter) \
    X(Comm_remote_group) X(Group_size) X(Group_free) X(Group_translate_ranks) \
    X(Type_size_x) X(Get_elements_x) X(Test_cancelled) \
    X(Topo_test) X(Cartdim_get) X(Graph_neighbors_count) X(Dist_graph_neighbors_count)
/* clang-format on */
#define HOST_POINTER(name) __typeof__(PMPI_##name) *(name);

extern struct host {
    HOST_CALLS(HOST_POINTER)
    MPI_Comm world, no_comm;
    MPI_Datatype byte;
    MPI_Op no_op;
    MPI_Request no_request;
    char version[128];
    _Atomic bool is_measured; /* between MPI_Init and MPI_Finalize, if a sampler listens */
    bool has_threads;         /* MPI_THREAD_MULTIPLE */
    atomic_bool is_locked;
} host;

/* Returns the name of a symbol that it lacks, or NULL. */
const char *host_load(void *handle, const char *version);
void host_wait_for_lock(void);

/* For the adapter's own tables, where MPI lets in several threads at a time. */
static inline void host_lock(void)
{
    if (host.has_threads && atomic_exchange_explicit(&host.is_locked, true, memory_order_acquire))
        host_wait_for_lock();
}

static inline void host_unlock(void)
{
    atomic_store_explicit(&host.is_locked, false, memory_order_release);
}

/* `replacement_for` gives what to call instead of a symbol, or NULL. */
void redirect_imports(any_function (*replacement_for)(const char *name));
