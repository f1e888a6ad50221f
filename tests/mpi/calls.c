/* calls SCENE: makes calls whose figures test_mpi.py knows, and checks what they deliver. */
#include <mpi.h>
#include <mssample.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __clang__ /* gcc takes MPICH's MPI_STATUSES_IGNORE for an array with no room */
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

#define WORLD MPI_COMM_WORLD
#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__))

enum { MANY = 100, THREADS = 4, THREAD_CALLS = 5000 };

static int rank, size;
static int out[4096], in[4096];

static void fail(int line)
{
    fprintf(stderr, "rank %d: wrong at line %d\n", rank, line);
    MPI_Abort(WORLD, 1);
}

static void many_requests(int next, int previous)
{
    MPI_Request requests[2 * MANY];
    int indices[2 * MANY], count = 0;

    for (int i = 0; i < MANY; i++) {
        MPI_Irecv(&in[8 * (size_t)i], 8, MPI_INT, previous, i, WORLD, &requests[i]);
        MPI_Isend(out, 3, MPI_INT, next, i, WORLD, &requests[MANY + i]);
    }
    MPI_Waitany(2 * MANY, requests, indices, MPI_STATUS_IGNORE);
    while (count != MPI_UNDEFINED)
        MPI_Testsome(2 * MANY, requests, &count, indices, MPI_STATUSES_IGNORE);
}

static void persistent_requests(int next, int previous)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];

    MPI_Recv_init(in, 64, MPI_INT, previous, 7, WORLD, &requests[0]);
    MPI_Send_init(out, 16, MPI_INT, next, 7, WORLD, &requests[1]);
    for (int i = 0; i < 5; i++) {
        MPI_Startall(2, requests);
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no persistent requests */
        MPI_Waitall(2, requests, statuses);
        EXPECT(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 7);
    }
    MPI_Waitall(2, requests, statuses); /* inactive, so nothing arrives */
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void messages(void)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Message message;

    MPI_Type_vector(10, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Isend(out, 1, strided, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 4096, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
    EXPECT(in[9] == 18);

    MPI_Issend(out, 0, MPI_INT, next, 1, WORLD, &request);
    MPI_Mprobe(previous, 1, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Sendrecv(out, 256, MPI_INT, next, 2, in, 4096, MPI_INT, previous, 2, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, previous, 9999, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    many_requests(next, previous);
    persistent_requests(next, previous);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EXPECT(MPI_Ssend(out, 1, MPI_DATATYPE_NULL, next, 0, WORLD) != MPI_SUCCESS);
}

/* NOLINTBEGIN(performance-no-int-to-ptr): MPI_IN_PLACE */
/* What means nothing on a rank is null there. */
static void collectives(void)
{
    MPI_Datatype at_root = rank == 0 ? MPI_INT : MPI_DATATYPE_NULL;
    MPI_Datatype elsewhere = rank == 0 ? MPI_DATATYPE_NULL : MPI_INT;
    int counts[] = {1, 2, 3}, places[] = {0, 8, 16}, is_periodic = 1;
    MPI_Request request;
    MPI_Comm ring;

    MPI_Barrier(WORLD);
    MPI_Bcast(out, 5, MPI_INT, 0, WORLD);
    MPI_Gather(rank ? out : MPI_IN_PLACE, 2, elsewhere, in, 2, at_root, 0, WORLD);
    MPI_Scatterv(out, rank ? NULL : counts, rank ? NULL : places, at_root, rank ? in : MPI_IN_PLACE,
                 counts[rank], elsewhere, 0, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD);
    MPI_Alltoall(out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Iallreduce(out, in, 100, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(in[99] == 99 * size);
    MPI_Cart_create(WORLD, 1, &size, &is_periodic, 0, &ring);
    MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, ring);
    MPI_Comm_free(&ring);
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Of three ranks. Each broadcast's size tells which communicator it is. */
static void groups(void)
{
    MPI_Comm reversed, copies[2], side, both, pair;
    MPI_Group all, first_two;
    MPI_Request request;

    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Bcast(out, 1, MPI_CHAR, 0, reversed);
    MPI_Comm_dup(reversed, &copies[0]);
    MPI_Comm_idup(reversed, &copies[1], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    MPI_Comm_free(&reversed);
    MPI_Bcast(out, 2, MPI_CHAR, 0, copies[0]);
    MPI_Bcast(out, 3, MPI_CHAR, 0, copies[1]);
    if (rank == 0)
        MPI_Send(out, 100, MPI_CHAR, 0, 0, copies[1]);
    if (rank == 2)
        MPI_Recv(in, 100, MPI_CHAR, 2, 0, copies[1], MPI_STATUS_IGNORE);

    MPI_Comm_split(WORLD, rank == 1, rank, &side);
    MPI_Bcast(out, 4 + (rank == 1), MPI_CHAR, 0, side);
    MPI_Intercomm_create(side, 0, WORLD, rank != 1, 5, &both);
    MPI_Bcast(out, 6, MPI_CHAR, rank == 1 ? MPI_ROOT : 0, both);
    if (rank == 1)
        MPI_Send(out, 200, MPI_CHAR, 1, 0, both);
    if (rank == 2)
        MPI_Recv(in, 200, MPI_CHAR, 0, 0, both, MPI_STATUS_IGNORE);

    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 2, (int[]){0, 1}, &first_two);
    for (int i = 0; i < 2 && rank < 2; i++) {
        MPI_Comm_create_group(WORLD, first_two, 0, &pair);
        MPI_Bcast(out, 7 + i, MPI_CHAR, 0, pair);
        MPI_Comm_free(&pair);
    }
    MPI_Bcast(out, 9, MPI_CHAR, 0, WORLD);
}

static void windows_and_files(void)
{
    int next = (rank + 1) % size, *shared;
    MPI_File file;
    MPI_Win win;

    MPI_Win_allocate(4096, sizeof(int), MPI_INFO_NULL, WORLD, &shared, &win);
    MPI_Win_fence(0, win);
    MPI_Put(out, 50, MPI_INT, next, 0, 50, MPI_INT, win);
    MPI_Win_fence(0, win);
    EXPECT(shared[49] == 49);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Get(in, 20, MPI_INT, next, 0, 20, MPI_INT, win);
    MPI_Win_flush(next, win);
    MPI_Win_unlock(next, win);
    MPI_Win_free(&win);

    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 400 * (MPI_Offset)rank, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 0, in, 4096, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void *talk_to_self(void *number)
{
    int tag = *(int *)number, sent = tag, got = -1;
    MPI_Request requests[2];

    if (tag == THREADS)
        mss_thread_observer();
    mss_region_begin(tag == THREADS ? "observing" : "talking");
    for (int i = 0; i < THREAD_CALLS; i++) {
        MPI_Irecv(&got, 1, MPI_INT, rank, tag, WORLD, &requests[0]);
        MPI_Isend(&sent, 1, MPI_INT, rank, tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        EXPECT(got == sent);
    }
    return NULL; /* which ends the region */
}

static void threads(void)
{
    pthread_t ids[THREADS + 1];
    int numbers[THREADS + 1];

    for (int i = 0; i <= THREADS; i++) {
        numbers[i] = i;
        pthread_create(&ids[i], NULL, talk_to_self, &numbers[i]);
    }
    for (int i = 0; i <= THREADS; i++)
        pthread_join(ids[i], NULL);
}

static void flood(void)
{
    for (int step = 0; step < 20; step++) {
        mss_step(step);
        for (int i = 0; i < 10000; i++)
            MPI_Barrier(WORLD);
    }
}

static void regions(void)
{
    mss_mpi_region asked = {.size = sizeof asked};
    int status = 1;

    mss_region_begin("outer");
    mss_region_begin("outer");
    MPI_Barrier(WORLD);
    mss_region_end();
    mss_region_begin("undone");
    MPI_Barrier(WORLD);
    mss_region_cancel();
    EXPECT(mss_mpi_get_region("outer", &asked) == 0 && asked.count == 2 && asked.mpi_calls == 2);
    EXPECT(asked.mpi_ns > 0 && asked.useful_ns + asked.mpi_ns == asked.elapsed_ns);
    EXPECT(mss_mpi_get_region("undone", &asked) < 0);
    if (fork() == 0) {
        mss_region_end();
        mss_region_begin("child");
        _exit(mss_mpi_get_region(NULL, &asked) == 0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    mss_region_end();
    mss_region_begin("left open");
    MPI_Barrier(WORLD);
}

static void crowd(void)
{
    char name[32];

    for (int i = 0; i < 5000; i++) {
        snprintf(name, sizeof name, "region %d", i);
        mss_region_begin(name);
        MPI_Barrier(WORLD);
        mss_region_end();
    }
}

static void large_counts(void)
{
#if MPI_VERSION >= 4
    MPI_Count counts[] = {1, 2};

    MPI_Allgatherv_c(out, counts[rank], MPI_INT, in, counts, (MPI_Aint[]){0, 8}, MPI_INT, WORLD);
    MPI_Allgatherv(out, 1, MPI_INT, in, (int[]){1, 1}, (int[]){0, 8}, MPI_INT, WORLD);
#endif
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows none of these */
static void version_4(void)
{
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Request request;

    large_counts();
    MPI_Allreduce_init(out, in, 10, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < 3; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    EXPECT(in[9] == 9 * size);
    MPI_Isendrecv(out, 50, MPI_INT, 1 - rank, 0, in, 50, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(in[49] == 49);
#else
    (void)large_counts;
#endif
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"messages", messages}, {"collectives", collectives},
                  {"groups", groups},     {"windows_and_files", windows_and_files},
                  {"threads", threads},   {"flood", flood},
                  {"regions", regions},   {"version_4", version_4},
                  {"crowd", crowd}};
    int wanted = argc > 1 && !strcmp(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int level;

    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    EXPECT(argc == 2 && level >= wanted);
    for (int i = 0; i < 4096; i++)
        out[i] = i;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    return MPI_Finalize();
}
