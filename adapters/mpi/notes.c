#include "notes.h"

void note_comm(struct call *call, MPI_Comm comm)
{
    if (!call->group)
        note_group(call, group_of_comm(comm));
}

void note_window(struct call *call, MPI_Win win)
{
    note_group(call, group_find(GROUP_OF_WINDOW, KEY_OF(win)));
}

void note_file(struct call *call, MPI_File file)
{
    note_group(call, group_find(GROUP_OF_FILE, KEY_OF(file)));
}

void count_collective(struct call *call)
{
    if (call->group)
        call->sequence = call->group->collectives++;
}

void note_collective(struct call *call, MPI_Comm comm)
{
    note_comm(call, comm);
    count_collective(call);
}

static void note_message(const struct call *call, int kind, int peer, int64_t bytes)
{
    if (peer != MPI_PROC_NULL)
        mss_mpi_add_bytes(NULL, kind, call->group ? group_world_rank(call->group, peer) : -1,
                          bytes);
}

void note_send(struct call *call, MPI_Comm comm, int dest, int64_t bytes)
{
    note_comm(call, comm);
    note_message(call, MSS_MPI_SENT, dest, bytes);
}

void note_access(struct call *call, MPI_Win win, int kind, int target, int64_t bytes)
{
    note_window(call, win);
    note_message(call, kind, target, bytes);
}

void note_share(int64_t bytes)
{
    mss_mpi_add_bytes(NULL, MSS_MPI_COLLECTIVE, -1, bytes);
}

void note_bytes(int64_t bytes)
{
    mss_mpi_add_bytes(NULL, MSS_MPI_OTHER, -1, bytes);
}

void note_received(const char *receiver, const MPI_Status *status)
{
    MPI_Count bytes = 0;

    host.Get_elements_x(status, host.byte, &bytes);
    mss_mpi_add_bytes(receiver, MSS_MPI_OTHER, -1, bytes);
}

MPI_Status *keep_status(struct call *call, MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE) /* NOLINT(performance-no-int-to-ptr): MPI's own constant */
        return status;
    call->status_room[0] = (MPI_Status){0};
    return call->status_room;
}

int64_t bytes_of(int64_t count, MPI_Datatype type)
{
    MPI_Count size = 0;
    int64_t bytes;

    if (count > 0) /* otherwise the type may be no type at all */
        host.Type_size_x(type, &size);
    return size > 0 && !__builtin_mul_overflow(count, size, &bytes) ? bytes : 0;
}

int64_t bytes_of_parts(const void *counts, size_t width, int parts, const MPI_Datatype *types,
                       int type_step)
{
    int64_t sum = 0;

    for (int i = 0; i < parts; i++) {
        int64_t count =
            width == sizeof(int) ? ((const int *)counts)[i] : ((const MPI_Count *)counts)[i];
        sum += type_step ? bytes_of(count, types[i]) : count;
    }
    return type_step ? sum : bytes_of(sum, *types);
}

int count_neighbours(MPI_Comm comm)
{
    int topology = MPI_UNDEFINED, count = 0, rank, sources, is_weighted;

    host.Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        host.Cartdim_get(comm, &count);
        count *= 2;
    } else if (topology == MPI_GRAPH) {
        host.Comm_rank(comm, &rank);
        host.Graph_neighbors_count(comm, rank, &count);
    } else if (topology == MPI_DIST_GRAPH) {
        host.Dist_graph_neighbors_count(comm, &sources, &count, &is_weighted);
    }
    return count;
}

void name_derived(struct call *call, MPI_Comm made)
{
    if (call->group && made != host.no_comm)
        group_derive(made, call->group, call->sequence);
}

void name_by_members(struct call *call, MPI_Comm made, int tag)
{
    if (made == host.no_comm)
        return;
    note_group(call, group_adopt(made, tag));
    count_collective(call);
}

void name_like_parent(const struct call *call, enum group_kind kind, uint64_t key)
{
    if (call->group)
        group_copy(kind, key, call->group, call->sequence);
}

void release_group(struct call *call, enum group_kind kind, uint64_t key)
{
    call->released = group_take(kind, key);
    note_group(call, call->released);
}
