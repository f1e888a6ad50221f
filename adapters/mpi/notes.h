/* What the rows of calls.h do before and after a call. */
#pragma once

#include <mssample.h>

#include "groups.h"
#include "timing.h"

#define NO_BYTES INT64_C(-1)
#define ANY_BYTES INT64_MAX

enum { NO_SEQUENCE = -1, FEW_REQUESTS = 8 };

/* A request, as it was before a wait or a test. */
struct watched {
    uint64_t key, serial; /* the serial is 0 if it is not followed */
    const char *receiver; /* the call that its bytes belong to, if it is a receive */
    bool is_active;
};

/* One call in progress. Only what comes before the room at its end is set at first. */
struct call {
    const char *name;
    struct timing timing;
    struct group *group;
    struct group *released; /* to be freed with the call */
    const char *group_name;
    int64_t sequence;
    struct watched *watched;
    int watched_count;
    void *allocated;
    struct stamps stamps;
    struct group_name name_room;
    struct watched watched_room[FEW_REQUESTS];
    MPI_Status status_room[FEW_REQUESTS];
};

/* ---- notes.c ---- */

void note_comm(struct call *call, MPI_Comm comm);
void note_window(struct call *call, MPI_Win win);
void note_file(struct call *call, MPI_File file);
/* Gives the call the next number in its group. */
void count_collective(struct call *call);
void note_collective(struct call *call, MPI_Comm comm);

void note_send(struct call *call, MPI_Comm comm, int dest, int64_t bytes);
void note_access(struct call *call, MPI_Win win, int kind, int target, int64_t bytes);
void note_share(int64_t bytes);
void note_bytes(int64_t bytes);
/* `receiver` is the call that asked for them, or NULL for this one. */
void note_received(const char *receiver, const MPI_Status *status);
MPI_Status *keep_status(struct call *call, MPI_Status *status);

int64_t bytes_of(int64_t count, MPI_Datatype type);
/* Counts are `width` bytes each. `type_step` is 0 if all have the first type, or else 1. */
int64_t bytes_of_parts(const void *counts, size_t width, int parts, const MPI_Datatype *types,
                       int type_step);
int count_neighbours(MPI_Comm comm);

void name_derived(struct call *call, MPI_Comm made);
void name_like_parent(const struct call *call, enum group_kind kind, uint64_t key);
void name_by_members(struct call *call, MPI_Comm made, int tag);
void release_group(struct call *call, enum group_kind kind, uint64_t key);

static inline void note_group(struct call *call, struct group *group)
{
    call->group = group;
    call->group_name = group ? group->name.text : NULL;
}

static inline unsigned awaited_peer(const struct group *group, int peer)
{
    return peer == MPI_PROC_NULL ? AWAITS_NONE
                                 : mpi_awaited_one(group ? group_world_rank(group, peer) : -1);
}

/* Whom a call of `comm` is about. MPI_PROC_NULL is nobody. */
static inline struct mpi_awaited peers_of(struct call *call, MPI_Comm comm, int source,
                                          int source_tag, int dest, int tag)
{
    if (!call->group)
        note_group(call, group_find_comm(comm));
    struct mpi_awaited awaited = {
        awaited_peer(call->group, source), awaited_peer(call->group, dest),
        mpi_awaited_either(source == MPI_PROC_NULL ? AWAITS_NONE : mpi_awaited_one(source_tag),
                           dest == MPI_PROC_NULL ? AWAITS_NONE : mpi_awaited_one(tag))};
    /* Another thread may free the communicator while this call blocks. */
    if (host.has_threads && call->group) {
        call->name_room = call->group->name;
        call->group_name = call->name_room.text;
        call->group = NULL;
    }
    return awaited;
}

static inline int count_peers(const struct call *call)
{
    return call->group ? call->group->peer_count : 0;
}

static inline int count_members(const struct call *call)
{
    return call->group ? call->group->size : 0;
}

static inline int own_rank(const struct call *call)
{
    return call->group ? call->group->own_rank : 0;
}

static inline bool is_root(const struct call *call, int root)
{
    return root == MPI_ROOT || (call->group && !call->group->is_inter && root == own_rank(call));
}

static inline bool is_in_place(const void *buffer)
{
    return buffer == MPI_IN_PLACE; /* NOLINT(performance-no-int-to-ptr): MPI's own constant */
}

static inline bool are_ignored(const MPI_Status *statuses)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr,misc-redundant-expression): MPI's own constants */
    return statuses == MPI_STATUS_IGNORE || statuses == MPI_STATUSES_IGNORE;
}

static inline bool is_no_op(MPI_Op op)
{
    return op == host.no_op;
}

/* ---- requests.c ---- */

/* So that the wait for it is in the same group. `bytes` is the most that it moves, or ANY_BYTES. */
void follow(struct call *call, MPI_Request request, int64_t bytes);
void follow_message(struct call *call, MPI_Request request, int64_t bytes,
                    struct mpi_awaited peers);
/* Its bytes are counted when it completes. */
void follow_receive(struct call *call, MPI_Request request, int64_t room, struct mpi_awaited peers,
                    bool is_persistent);
/* These two are persistent, so their bytes are counted at each start. */
void plan_send(struct call *call, MPI_Comm comm, int dest, int tag, int64_t bytes,
               MPI_Request request);
void plan_share(struct call *call, int64_t bytes, MPI_Request request);
void note_starts(struct call *call, int count, const MPI_Request *requests);
void forget_request(const MPI_Request *request);

/* Returns the statuses to pass on, which are the adapter's if it needs some and the program has
 * none. */
MPI_Status *watch(struct call *call, int count, const MPI_Request *requests, MPI_Status *statuses,
                  int status_count);
void await_request(MPI_Request handle);
/* The first `count` requests have completed, or those at `indices` if that is given. */
void note_done(struct call *call, int count, const int *indices, const MPI_Status *statuses);
