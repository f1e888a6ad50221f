/* The table of calls. Whoever includes it defines what a row becomes:
 *
 *     CALL(name, before, after, parameters...)  a call of MPI 3.1
 *     CALL4(name, before, after, parameters...) one that came with MPI 4.0
 *     POLL(name, before, after, count, requests, statuses, is_empty, ...)
 *                                               one of 3.1 that may go untimed; see wrappers.c
 *     COUNTED(name, before, after, ...)         one of 3.1 that has a twin for large counts, NAME_c
 *     COUNTED4(name, before, after, ...)        one of 4.0 that has
 *
 * `before` runs first, and may replace an argument. `after` runs if the call succeeded. Both have
 * the parameters and `call`; notes.h has what they use. COUNT and DISPLACEMENT are the types that
 * differ in a twin. */
/* clang-format off */

#define COMM (MPI_Comm, comm)
#define WIN (MPI_Win, win)
#define FILE_ (MPI_File, file)
#define INFO (MPI_Info, info)
#define OP (MPI_Op, op)
#define ROOT (int, root)
#define FLAG (int *, flag)
#define STATUS (MPI_Status *, status)
#define REQUEST (MPI_Request *, request)
#define NEW_COMM (MPI_Comm *, made)
#define SOURCE (int, source), (int, source_tag)
#define DEST (int, dest), (int, tag)
#define OUT (const void *, out), (COUNT, out_count), (MPI_Datatype, out_type)
#define IN (void *, in), (COUNT, in_count), (MPI_Datatype, in_type)
#define OUT_BYTES bytes_of(out_count, out_type)
#define IN_BYTES bytes_of(in_count, in_type)
#define KEEP_STATUS status = keep_status(call, status)
#define TO peers_of(call, comm, MPI_PROC_NULL, 0, dest, tag)
#define FROM peers_of(call, comm, source, source_tag, MPI_PROC_NULL, 0)
#define FROM_AND_TO peers_of(call, comm, source, source_tag, dest, tag)
#define FROM_ANY ((struct mpi_awaited){.source = AWAITS_MANY, .tag = AWAITS_MANY})

/* ---- Point to point ---- */

#define SENDS(blocking, immediate) \
    COUNTED(blocking, hooks.await(TO), note_send(call, comm, dest, OUT_BYTES), OUT, DEST, COMM) \
    COUNTED(immediate, , int64_t bytes = OUT_BYTES; note_send(call, comm, dest, bytes); follow_message(call, *request, bytes, TO), OUT, DEST, COMM, REQUEST) \
    COUNTED(blocking##_init, , plan_send(call, comm, dest, tag, OUT_BYTES, *request), OUT, DEST, COMM, REQUEST)

SENDS(Send, Isend)
SENDS(Bsend, Ibsend)
SENDS(Rsend, Irsend)
SENDS(Ssend, Issend)
COUNTED(Recv, KEEP_STATUS; hooks.await(FROM), note_comm(call, comm); note_received(NULL, status), IN, SOURCE, COMM, STATUS)
COUNTED(Irecv, , note_comm(call, comm); follow_receive(call, *request, IN_BYTES, FROM, false), IN, SOURCE, COMM, REQUEST)
COUNTED(Recv_init, , note_comm(call, comm); follow_receive(call, *request, IN_BYTES, FROM, true), IN, SOURCE, COMM, REQUEST)
COUNTED(Mrecv, KEEP_STATUS, note_received(NULL, status), IN, (MPI_Message *, message), STATUS)
COUNTED(Imrecv, , follow_receive(call, *request, IN_BYTES, FROM_ANY, false), IN, (MPI_Message *, message), REQUEST)
COUNTED(Sendrecv, KEEP_STATUS; hooks.await(FROM_AND_TO), note_send(call, comm, dest, OUT_BYTES); note_received(NULL, status), OUT, DEST, IN, SOURCE, COMM, STATUS)
COUNTED(Sendrecv_replace, KEEP_STATUS; hooks.await(FROM_AND_TO), note_send(call, comm, dest, IN_BYTES); note_received(NULL, status), IN, DEST, SOURCE, COMM, STATUS)
/* Not every MPI sets the status of these two, so only what they send is counted. */
COUNTED4(Isendrecv, , note_send(call, comm, dest, OUT_BYTES); follow_message(call, *request, ANY_BYTES, FROM_AND_TO), OUT, DEST, IN, SOURCE, COMM, REQUEST)
COUNTED4(Isendrecv_replace, , note_send(call, comm, dest, IN_BYTES); follow_message(call, *request, IN_BYTES, FROM_AND_TO), IN, DEST, SOURCE, COMM, REQUEST)

/* ---- Probes ---- */

#define FOUND (call->timing.has_found = *flag)
#define LOOK(name, before, after, ...) POLL(name, before, after; FOUND, 0, no_requests, no_statuses, !*flag, __VA_ARGS__)

CALL(Probe, hooks.await(FROM), note_comm(call, comm), SOURCE, COMM, STATUS)
LOOK(Iprobe, hooks.await(FROM), note_comm(call, comm), SOURCE, COMM, FLAG, STATUS)
CALL(Mprobe, hooks.await(FROM), note_comm(call, comm), SOURCE, COMM, (MPI_Message *, message), STATUS)
LOOK(Improbe, hooks.await(FROM), note_comm(call, comm), SOURCE, COMM, FLAG, (MPI_Message *, message), STATUS)

/* ---- Starts, waits and tests ---- */

#define REQUESTS (int, count), (MPI_Request *, requests)
#define STATUSES (MPI_Status *, statuses)
#define SOME (int *, done_count), (int *, indices), STATUSES
#define WATCH_ONE status = watch(call, 1, request, status, 1)
#define WATCH_ANY status = watch(call, count, requests, status, 1)
#define WATCH_ALL statuses = watch(call, count, requests, statuses, count)

CALL(Start, , note_starts(call, 1, request), REQUEST)
CALL(Startall, , note_starts(call, count, requests), REQUESTS)
CALL(Wait, WATCH_ONE, note_done(call, 1, NULL, status), REQUEST, STATUS)
POLL(Test, WATCH_ONE, note_done(call, *flag ? 1 : 0, NULL, status), 1, request, status, !*flag || kept[0] == host.no_request, REQUEST, FLAG, STATUS)
CALL(Waitall, WATCH_ALL, note_done(call, count, NULL, statuses), REQUESTS, STATUSES)
POLL(Testall, WATCH_ALL, note_done(call, *flag ? count : 0, NULL, statuses), count, requests, statuses, !*flag, REQUESTS, FLAG, STATUSES)
CALL(Waitany, WATCH_ANY, note_done(call, 1, index, status), REQUESTS, (int *, index), STATUS)
POLL(Testany, WATCH_ANY, note_done(call, *flag ? 1 : 0, index, status), count, requests, status, !*flag || *index == MPI_UNDEFINED, REQUESTS, (int *, index), FLAG, STATUS)
CALL(Waitsome, WATCH_ALL, note_done(call, *done_count, indices, statuses), REQUESTS, SOME)
POLL(Testsome, WATCH_ALL, note_done(call, *done_count, indices, statuses), count, requests, statuses, *done_count <= 0, REQUESTS, SOME)
LOOK(Request_get_status, await_request(request), , (MPI_Request, request), FLAG, STATUS)
CALL(Request_free, forget_request(request), , REQUEST)
CALL(Cancel, , , REQUEST)
CALL4(Pready, , , (int, partition), (MPI_Request, request))
CALL4(Parrived, , , (MPI_Request, request), (int, partition), FLAG)

/* ---- Collectives. Their bytes are what this rank gives, or if it gives nothing, gets. ---- */

#define COLLECTIVE_AS(ROW, ROW4, blocking, immediate, bytes, ...) \
    ROW(blocking, , note_collective(call, comm); note_share(bytes), __VA_ARGS__) \
    ROW(immediate, , note_collective(call, comm); int64_t share = bytes; note_share(share); follow(call, *request, share == NO_BYTES ? 0 : ANY_BYTES), __VA_ARGS__, REQUEST) \
    ROW4(blocking##_init, , note_collective(call, comm); plan_share(call, bytes, *request), __VA_ARGS__, INFO, REQUEST)
#define COLLECTIVE(...) COLLECTIVE_AS(COUNTED, COUNTED4, __VA_ARGS__)
#define OUT_V (const void *, out), (const COUNT *, out_counts), (const DISPLACEMENT *, out_at), (MPI_Datatype, out_type)
#define IN_V (void *, in), (const COUNT *, in_counts), (const DISPLACEMENT *, in_at), (MPI_Datatype, in_type)
#define OUT_W(AT) (const void *, out), (const COUNT *, out_counts), (const AT *, out_at), (const MPI_Datatype *, out_types)
#define IN_W(AT) (void *, in), (const COUNT *, in_counts), (const AT *, in_at), (const MPI_Datatype *, in_types)
#define BUFFERS (const void *, out), (void *, in)
#define REDUCED BUFFERS, (COUNT, in_count), (MPI_Datatype, in_type), OP
#define SUM(counts, n, types, step) bytes_of_parts(counts, sizeof *(counts), n, types, step)
#define PEERS count_peers(call)
#define NEIGHBOURS count_neighbours(comm)
#define IN_PLACE is_in_place(out)
#define OWN_IN_BYTES bytes_of(in_counts[own_rank(call)], in_type)
/* Most arguments mean nothing on some ranks, and must not be looked at there. */
#define ROOTED(at_root, elsewhere) (root == MPI_PROC_NULL ? 0 : is_root(call, root) ? (at_root) : (elsewhere))
#define GATHERED(in_place) (root == MPI_PROC_NULL || root == MPI_ROOT ? 0 : IN_PLACE ? (in_place) : OUT_BYTES)

COLLECTIVE_AS(CALL, CALL4, Barrier, Ibarrier, NO_BYTES, COMM)
COLLECTIVE(Bcast, Ibcast, root == MPI_PROC_NULL ? 0 : IN_BYTES, IN, ROOT, COMM)
COLLECTIVE(Gather, Igather, GATHERED(IN_BYTES), OUT, IN, ROOT, COMM)
COLLECTIVE(Gatherv, Igatherv, GATHERED(OWN_IN_BYTES), OUT, IN_V, ROOT, COMM)
COLLECTIVE(Scatter, Iscatter, ROOTED(OUT_BYTES * PEERS, IN_BYTES), OUT, IN, ROOT, COMM)
COLLECTIVE(Scatterv, Iscatterv, ROOTED(SUM(out_counts, PEERS, &out_type, 0), IN_BYTES), OUT_V, IN, ROOT, COMM)
COLLECTIVE(Allgather, Iallgather, IN_PLACE ? IN_BYTES : OUT_BYTES, OUT, IN, COMM)
COLLECTIVE(Allgatherv, Iallgatherv, IN_PLACE ? OWN_IN_BYTES : OUT_BYTES, OUT, IN_V, COMM)
COLLECTIVE(Alltoall, Ialltoall, (IN_PLACE ? IN_BYTES : OUT_BYTES) * PEERS, OUT, IN, COMM)
COLLECTIVE(Alltoallv, Ialltoallv, IN_PLACE ? SUM(in_counts, PEERS, &in_type, 0) : SUM(out_counts, PEERS, &out_type, 0), OUT_V, IN_V, COMM)
COLLECTIVE(Alltoallw, Ialltoallw, IN_PLACE ? SUM(in_counts, PEERS, in_types, 1) : SUM(out_counts, PEERS, out_types, 1), OUT_W(DISPLACEMENT), IN_W(DISPLACEMENT), COMM)
COLLECTIVE(Reduce, Ireduce, root == MPI_PROC_NULL ? 0 : IN_BYTES, REDUCED, ROOT, COMM)
COLLECTIVE(Allreduce, Iallreduce, IN_BYTES, REDUCED, COMM)
COLLECTIVE(Scan, Iscan, IN_BYTES, REDUCED, COMM)
COLLECTIVE(Exscan, Iexscan, IN_BYTES, REDUCED, COMM)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, IN_BYTES * count_members(call), REDUCED, COMM)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, SUM(in_counts, count_members(call), &in_type, 0), BUFFERS, (const COUNT *, in_counts), (MPI_Datatype, in_type), OP, COMM)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, NEIGHBOURS ? OUT_BYTES : 0, OUT, IN, COMM)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, NEIGHBOURS ? OUT_BYTES : 0, OUT, IN_V, COMM)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, bytes_of((int64_t)out_count * NEIGHBOURS, out_type), OUT, IN, COMM)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, SUM(out_counts, NEIGHBOURS, &out_type, 0), OUT_V, IN_V, COMM)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, SUM(out_counts, NEIGHBOURS, out_types, 1), OUT_W(MPI_Aint), IN_W(MPI_Aint), COMM)

/* ---- Communicators ---- */

#define DERIVED note_collective(call, comm); name_derived(call, *made)
#define COPIED note_collective(call, comm); name_like_parent(call, GROUP_OF_COMM, KEY_OF(*made))
#define INTS(name) (const int *, name)
#define LABELLED (const char *, label), INFO, (MPI_Errhandler, handler), NEW_COMM
#define PORT (const char *, port), INFO, ROOT, COMM, NEW_COMM

CALL(Comm_dup, , COPIED, COMM, NEW_COMM)
CALL(Comm_dup_with_info, , COPIED, COMM, INFO, NEW_COMM)
CALL(Comm_idup, , COPIED; follow(call, *request, ANY_BYTES), COMM, NEW_COMM, REQUEST)
CALL4(Comm_idup_with_info, , COPIED; follow(call, *request, ANY_BYTES), COMM, INFO, NEW_COMM, REQUEST)
CALL(Comm_create, , DERIVED, COMM, (MPI_Group, group), NEW_COMM)
CALL(Comm_split, , DERIVED, COMM, (int, colour), (int, key), NEW_COMM)
CALL(Comm_split_type, , DERIVED, COMM, (int, kind), (int, key), INFO, NEW_COMM)
CALL(Cart_create, , DERIVED, COMM, (int, count), INTS(sizes), INTS(periods), (int, reorder), NEW_COMM)
CALL(Cart_sub, , DERIVED, COMM, INTS(kept), NEW_COMM)
CALL(Graph_create, , DERIVED, COMM, (int, count), INTS(index), INTS(edges), (int, reorder), NEW_COMM)
CALL(Dist_graph_create, , DERIVED, COMM, (int, count), INTS(sources), INTS(degrees), INTS(dests), INTS(weights), INFO, (int, reorder), NEW_COMM)
CALL(Dist_graph_create_adjacent, , DERIVED, COMM, (int, source_count), INTS(sources), INTS(source_weights), (int, dest_count), INTS(dests), INTS(dest_weights), INFO, (int, reorder), NEW_COMM)
CALL(Intercomm_merge, , DERIVED, COMM, (int, high), NEW_COMM)
/* The members of these share no parent to count from. */
CALL(Comm_create_group, , name_by_members(call, *made, tag), COMM, (MPI_Group, group), (int, tag), NEW_COMM)
CALL(Intercomm_create, , name_by_members(call, *made, tag), COMM, (int, leader), (MPI_Comm, bridge), (int, other_leader), (int, tag), NEW_COMM)
CALL(Comm_accept, , name_by_members(call, *made, 0), PORT)
CALL(Comm_connect, , name_by_members(call, *made, 0), PORT)
CALL(Comm_spawn, , name_by_members(call, *made, 0), (const char *, program), (char **, arguments), (int, count), INFO, ROOT, COMM, NEW_COMM, (int *, errors))
CALL(Comm_spawn_multiple, , name_by_members(call, *made, 0), (int, count), (char **, programs), (char ***, arguments), INTS(counts), (const MPI_Info *, infos), ROOT, COMM, NEW_COMM, (int *, errors))
CALL(Comm_join, , name_by_members(call, *made, 0), (int, socket), NEW_COMM)
CALL4(Comm_create_from_group, , name_by_members(call, *made, 0), (MPI_Group, group), LABELLED)
CALL4(Intercomm_create_from_groups, , name_by_members(call, *made, 0), (MPI_Group, group), (int, leader), (MPI_Group, others), (int, other_leader), LABELLED)
#define RELEASE(kind, handle) if (handle) release_group(call, kind, KEY_OF(*(handle)))
CALL(Comm_free, RELEASE(GROUP_OF_COMM, comm), , (MPI_Comm *, comm))
CALL(Comm_disconnect, RELEASE(GROUP_OF_COMM, comm), , (MPI_Comm *, comm))

/* ---- One-sided ---- */

#define NEW_WIN note_collective(call, comm); name_like_parent(call, GROUP_OF_WINDOW, KEY_OF(*made))
#define ALLOCATED (MPI_Aint, size), (DISPLACEMENT, unit), INFO, COMM, (void *, base), (MPI_Win *, made)
#define TARGET (int, target), (MPI_Aint, at), (COUNT, target_count), (MPI_Datatype, target_type)
#define PUT(bytes) note_access(call, win, MSS_MPI_SENT, target, bytes)
#define GOT(bytes) note_access(call, win, MSS_MPI_FETCHED, target, bytes)
#define UPDATED(given, got) if (!is_no_op(op)) PUT(given); GOT(got)
#define ACCESS(plain, requested, after, ...) \
    COUNTED(plain, , after, __VA_ARGS__) \
    COUNTED(requested, , after; follow(call, *request, ANY_BYTES), __VA_ARGS__, REQUEST)
#define SYNC(name, ...) CALL(name, , note_window(call, win), __VA_ARGS__)

COUNTED(Win_create, , NEW_WIN, (void *, base), (MPI_Aint, size), (DISPLACEMENT, unit), INFO, COMM, (MPI_Win *, made))
COUNTED(Win_allocate, , NEW_WIN, ALLOCATED)
COUNTED(Win_allocate_shared, , NEW_WIN, ALLOCATED)
CALL(Win_create_dynamic, , NEW_WIN, INFO, COMM, (MPI_Win *, made))
CALL(Win_free, RELEASE(GROUP_OF_WINDOW, win), count_collective(call), (MPI_Win *, win))
ACCESS(Put, Rput, PUT(OUT_BYTES), OUT, TARGET, WIN)
ACCESS(Get, Rget, GOT(IN_BYTES), IN, TARGET, WIN)
ACCESS(Accumulate, Raccumulate, PUT(OUT_BYTES), OUT, TARGET, OP, WIN)
ACCESS(Get_accumulate, Rget_accumulate, UPDATED(OUT_BYTES, IN_BYTES), OUT, IN, TARGET, OP, WIN)
CALL(Fetch_and_op, , UPDATED(bytes_of(1, type), bytes_of(1, type)), BUFFERS, (MPI_Datatype, type), (int, target), (MPI_Aint, at), OP, WIN)
CALL(Compare_and_swap, , PUT(bytes_of(1, type)); GOT(bytes_of(1, type)), (const void *, out), (const void *, expected), (void *, in), (MPI_Datatype, type), (int, target), (MPI_Aint, at), WIN)
CALL(Win_fence, , note_window(call, win); count_collective(call), (int, hints), WIN)
SYNC(Win_post, (MPI_Group, group), (int, hints), WIN)
SYNC(Win_start, (MPI_Group, group), (int, hints), WIN)
SYNC(Win_complete, WIN)
SYNC(Win_wait, WIN)
SYNC(Win_test, WIN, FLAG)
SYNC(Win_lock, (int, kind), (int, target), (int, hints), WIN)
SYNC(Win_unlock, (int, target), WIN)
SYNC(Win_lock_all, (int, hints), WIN)
SYNC(Win_unlock_all, WIN)
SYNC(Win_flush, (int, target), WIN)
SYNC(Win_flush_local, (int, target), WIN)
SYNC(Win_flush_all, WIN)
SYNC(Win_flush_local_all, WIN)
SYNC(Win_sync, WIN)

/* ---- Files. A blocking call's bytes are those it moved, and another's those it asked for. ---- */

#define AT (MPI_Offset, at)
#define ALONE note_file(call, file)
#define TOGETHER note_file(call, file); count_collective(call)
#define FILE_NOW(name, who, ...) COUNTED(File_##name, KEEP_STATUS, who; note_received(NULL, status), FILE_, __VA_ARGS__, STATUS)
#define FILE_LATER(name, who, bytes, ...) COUNTED(File_##name, , who; note_bytes(bytes); follow(call, *request, ANY_BYTES), FILE_, __VA_ARGS__, REQUEST)
#define FILE_SPLIT(name, BUFFER, bytes, ...) \
    COUNTED(File_##name##_begin, , TOGETHER; note_bytes(bytes), FILE_, __VA_ARGS__) \
    CALL(File_##name##_end, , TOGETHER, FILE_, (BUFFER, buffer), STATUS)
#define FILE_ACCESS(verb, BUFFER, bytes, ...) \
    FILE_NOW(verb, ALONE, __VA_ARGS__) \
    FILE_NOW(verb##_at, ALONE, AT, __VA_ARGS__) \
    FILE_NOW(verb##_shared, ALONE, __VA_ARGS__) \
    FILE_NOW(verb##_all, TOGETHER, __VA_ARGS__) \
    FILE_NOW(verb##_at_all, TOGETHER, AT, __VA_ARGS__) \
    FILE_NOW(verb##_ordered, TOGETHER, __VA_ARGS__) \
    FILE_LATER(i##verb, ALONE, bytes, __VA_ARGS__) \
    FILE_LATER(i##verb##_at, ALONE, bytes, AT, __VA_ARGS__) \
    FILE_LATER(i##verb##_shared, ALONE, bytes, __VA_ARGS__) \
    FILE_LATER(i##verb##_all, TOGETHER, bytes, __VA_ARGS__) \
    FILE_LATER(i##verb##_at_all, TOGETHER, bytes, AT, __VA_ARGS__) \
    FILE_SPLIT(verb##_all, BUFFER, bytes, __VA_ARGS__) \
    FILE_SPLIT(verb##_at_all, BUFFER, bytes, AT, __VA_ARGS__) \
    FILE_SPLIT(verb##_ordered, BUFFER, bytes, __VA_ARGS__)

FILE_ACCESS(read, void *, IN_BYTES, IN)
FILE_ACCESS(write, const void *, OUT_BYTES, OUT)
CALL(File_open, , note_collective(call, comm); name_like_parent(call, GROUP_OF_FILE, KEY_OF(*made)), COMM, (const char *, path), (int, mode), INFO, (MPI_File *, made))
CALL(File_close, RELEASE(GROUP_OF_FILE, file), count_collective(call), (MPI_File *, file))
CALL(File_delete, , , (const char *, path), INFO)
CALL(File_sync, , TOGETHER, FILE_)
CALL(File_set_size, , TOGETHER, FILE_, AT)
CALL(File_preallocate, , TOGETHER, FILE_, AT)
CALL(File_set_info, , TOGETHER, FILE_, INFO)
CALL(File_set_atomicity, , TOGETHER, FILE_, (int, flag))
CALL(File_set_view, , TOGETHER, FILE_, AT, (MPI_Datatype, unit), (MPI_Datatype, layout), (const char *, encoding), INFO)
CALL(File_seek, , ALONE, FILE_, AT, (int, whence))
CALL(File_seek_shared, , TOGETHER, FILE_, AT, (int, whence))
/* clang-format on */
