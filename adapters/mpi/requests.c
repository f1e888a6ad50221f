/* Follows a request from the call that made it to the one that completes it. */
#include <stdlib.h>
#include <string.h>

#include "notes.h"

/* A poll that moves more may take long, so none goes untimed while such a request is active. */
enum { SMALL_BYTES_MAX = 64 << 10 };

struct plan {
    const char *receiver;
    bool is_persistent, is_large;
    struct mpi_awaited awaited;
    int kind, peer; /* these three are what each start moves */
    int64_t bytes;
};

struct request {
    struct entry entry;
    uint64_t serial;
    bool is_active;
    const char *maker;
    struct plan plan;
    struct group_name group;
};

/* For a request that is no message, or that we did not see made. */
static const struct mpi_awaited unknown_peers = {.tag = AWAITS_MANY};

static struct handles requests_by_handle;
static struct entry *spares;
static uint64_t serials;

static void set_active(struct request *request, bool is_active)
{
    if (request->plan.is_large)
        timing_hold(is_active - request->is_active);
    request->is_active = is_active;
}

static void recycle(struct request *request)
{
    if (request) {
        set_active(request, false);
        request->entry.next = spares;
        spares = &request->entry;
    }
}

/* Inline, so that the plan is written straight into its place. */
__attribute__((always_inline)) static inline void keep(const struct call *call, MPI_Request handle,
                                                       struct plan plan)
{
    host_lock();
    struct request *request = spares ? (struct request *)spares : malloc(sizeof *request);
    spares = spares ? spares->next : NULL;
    if (request) {
        request->serial = ++serials;
        request->is_active = false;
        request->maker = call->name;
        request->plan = plan;
        request->group = call->group ? call->group->name : (struct group_name){""};
        set_active(request, !plan.is_persistent);
        recycle(handles_put(&requests_by_handle, KEY_OF(handle), &request->entry));
    }
    host_unlock();
}

void follow_message(struct call *call, MPI_Request request, int64_t bytes, struct mpi_awaited peers)
{
    keep(call, request, (struct plan){.is_large = bytes > SMALL_BYTES_MAX, .awaited = peers});
}

void follow(struct call *call, MPI_Request request, int64_t bytes)
{
    follow_message(call, request, bytes, unknown_peers);
}

void follow_receive(struct call *call, MPI_Request request, int64_t room, struct mpi_awaited peers,
                    bool is_persistent)
{
    keep(call, request,
         (struct plan){.receiver = call->name,
                       .is_persistent = is_persistent,
                       .is_large = room > SMALL_BYTES_MAX,
                       .awaited = peers,
                       .bytes = NO_BYTES});
}

void plan_send(struct call *call, MPI_Comm comm, int dest, int tag, int64_t bytes,
               MPI_Request request)
{
    note_comm(call, comm);
    keep(call, request,
         (struct plan){.is_persistent = true,
                       .is_large = bytes > SMALL_BYTES_MAX,
                       .awaited = peers_of(call, comm, MPI_PROC_NULL, 0, dest, tag),
                       .kind = MSS_MPI_SENT,
                       .peer = call->group ? group_world_rank(call->group, dest) : -1,
                       .bytes = dest == MPI_PROC_NULL ? NO_BYTES : bytes});
}

void plan_share(struct call *call, int64_t bytes, MPI_Request request)
{
    keep(call, request,
         (struct plan){.is_persistent = true,
                       .is_large = bytes != NO_BYTES,
                       .awaited = unknown_peers,
                       .kind = MSS_MPI_COLLECTIVE,
                       .peer = -1,
                       .bytes = bytes});
}

/* A call on several requests is in the group of the first. */
static void join_group_of(struct call *call, const struct request *request)
{
    if (call->group_name || !request->group.text[0])
        return;
    call->name_room = request->group;
    call->group_name = call->name_room.text;
}

void note_starts(struct call *call, int count, const MPI_Request *requests)
{
    host_lock();
    for (int i = 0; i < count; i++) {
        struct request *request = handles_get(&requests_by_handle, KEY_OF(requests[i]));
        if (!request || !request->plan.is_persistent)
            continue;
        set_active(request, true);
        join_group_of(call, request);
        mss_mpi_add_bytes(request->maker, request->plan.kind, request->plan.peer,
                          request->plan.bytes);
    }
    host_unlock();
}

void forget_request(const MPI_Request *request)
{
    host_lock();
    recycle(request ? handles_take(&requests_by_handle, KEY_OF(*request)) : NULL);
    host_unlock();
}

/* The peers of the requests that a call has not seen complete. */
struct pending {
    struct mpi_awaited peers;
    bool has_unknown;
};

static inline void add_pending(struct pending *pending, const struct request *request,
                               MPI_Request handle)
{
    if (request ? !request->is_active : handle == host.no_request)
        return;
    struct mpi_awaited peers = request ? request->plan.awaited : unknown_peers;

    pending->has_unknown |= !peers.source && !peers.dest && peers.tag;
    pending->peers = mpi_awaited_join(pending->peers, peers);
}

/* Beside a request with unknown peers, no rank is the one that is waited for. */
static inline void await_pending(struct pending pending)
{
    if (pending.has_unknown) {
        pending.peers.source = pending.peers.source ? AWAITS_MANY : AWAITS_NONE;
        pending.peers.dest = pending.peers.dest ? AWAITS_MANY : AWAITS_NONE;
    }
    hooks.await(pending.peers);
}

void await_request(MPI_Request handle)
{
    struct pending pending = {0};

    host_lock();
    add_pending(&pending, handles_get(&requests_by_handle, KEY_OF(handle)), handle);
    host_unlock();
    await_pending(pending);
}

MPI_Status *watch(struct call *call, int count, const MPI_Request *requests, MPI_Status *statuses,
                  int status_count)
{
    MPI_Status *own_statuses = call->status_room;
    struct pending pending = {0};
    bool has_receive = false;

    if (count <= 0 || !requests)
        return statuses;
    call->watched = call->watched_room;
    if (count > FEW_REQUESTS) {
        call->watched = call->allocated = malloc((size_t)count * sizeof(struct watched) +
                                                 (size_t)status_count * sizeof(MPI_Status));
        if (!call->watched)
            return statuses;
        own_statuses = (MPI_Status *)(call->watched + count);
    }
    call->watched_count = count;
    host_lock();
    for (int i = 0; i < count; i++) {
        const struct request *request = handles_get(&requests_by_handle, KEY_OF(requests[i]));
        call->watched[i] = request ? (struct watched){request->entry.key, request->serial,
                                                      request->plan.receiver, request->is_active}
                                   : (struct watched){.is_active = requests[i] != host.no_request};
        add_pending(&pending, request, requests[i]);
        has_receive |= call->watched[i].receiver != NULL;
        if (request)
            join_group_of(call, request);
    }
    host_unlock();
    await_pending(pending);
    if (!has_receive || !are_ignored(statuses))
        return statuses;
    return memset(own_statuses, 0, (size_t)status_count * sizeof(MPI_Status));
}

/* By now, another thread may have been given the same handle. */
static void complete(const struct watched *watched)
{
    host_lock();
    struct request *request = handles_get(&requests_by_handle, watched->key);
    if (request && request->serial == watched->serial) {
        set_active(request, false);
        if (!request->plan.is_persistent)
            recycle(handles_take(&requests_by_handle, watched->key));
    }
    host_unlock();
}

void note_done(struct call *call, int count, const int *indices, const MPI_Status *statuses)
{
    for (int i = 0; i < count; i++) {
        int at = indices ? indices[i] : i;
        int was_cancelled = 0;
        if (at < 0 || at >= call->watched_count)
            continue;
        const struct watched *watched = &call->watched[at];
        call->timing.has_found |= watched->is_active;
        if (!watched->serial)
            continue;
        if (watched->receiver)
            host.Test_cancelled(&statuses[i], &was_cancelled);
        if (watched->receiver && !was_cancelled)
            note_received(watched->receiver, &statuses[i]);
        complete(watched);
    }
}
