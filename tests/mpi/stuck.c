/* stuck SCENE...: rank r plays the r-th scene, which never ends. Its peer is the next rank, in a
 * communicator whose order is the world's backwards. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef __clang__ /* gcc takes MPICH's MPI_STATUSES_IGNORE for an array with no room */
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

enum { TAG = 7, OTHER_TAG = 8, UNSENT_TAG = 9 };

static MPI_Comm comm;
static int self, next, previous; /* in `comm` */
static int data, flag, at;

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): nothing here completes */
static MPI_Request ask(int source, int tag)
{
    MPI_Request request;

    MPI_Irecv(&data, 1, MPI_INT, source, tag, comm, &request);
    return request;
}

static void receive(void)
{
    MPI_Recv(&data, 1, MPI_INT, next, TAG, comm, MPI_STATUS_IGNORE);
}

static void receive_any(void)
{
    MPI_Recv(&data, 1, MPI_INT, MPI_ANY_SOURCE, UNSENT_TAG, comm, MPI_STATUS_IGNORE);
}

static void send(void)
{
    MPI_Ssend(&data, 1, MPI_INT, next, OTHER_TAG, comm);
}

static void probe(void)
{
    MPI_Probe(next, TAG, comm, MPI_STATUS_IGNORE);
}

static void shift(void)
{
    MPI_Sendrecv(&at, 1, MPI_INT, previous, OTHER_TAG, &data, 1, MPI_INT, next, TAG, comm,
                 MPI_STATUS_IGNORE);
}

/* The others are null, for nobody, never started, and completed. */
static void wait_for_one(void)
{
    MPI_Request requests[5] = {MPI_REQUEST_NULL, ask(MPI_PROC_NULL, TAG), ask(next, TAG)};

    MPI_Recv_init(&data, 1, MPI_INT, previous, TAG, comm, &requests[3]);
    MPI_Recv_init(&flag, 1, MPI_INT, self, TAG, comm, &requests[4]);
    MPI_Start(&requests[4]);
    MPI_Send(&at, 1, MPI_INT, self, TAG, comm);
    MPI_Wait(&requests[4], MPI_STATUS_IGNORE);
    MPI_Waitall(5, requests, MPI_STATUSES_IGNORE);
}

static void wait_for_two(void)
{
    MPI_Waitany(2, (MPI_Request[]){ask(next, TAG), ask(previous, TAG)}, &at, MPI_STATUS_IGNORE);
}

static void wait_for_barrier_too(void)
{
    MPI_Request requests[2] = {ask(next, TAG)};

    MPI_Ibarrier(comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void spin(void)
{
    MPI_Request request = ask(next, TAG), done = MPI_REQUEST_NULL;

    for (;;) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Test(&done, &flag, MPI_STATUS_IGNORE);
    }
}

static void poll_slowly(void)
{
    for (;;) {
        MPI_Iprobe(next, TAG, comm, &flag, MPI_STATUS_IGNORE);
        usleep(1000);
    }
}

static void poll_once(void)
{
    MPI_Iprobe(next, TAG, comm, &flag, MPI_STATUS_IGNORE);
}

static void *receive_from_self(void *unused)
{
    MPI_Recv(&flag, 1, MPI_INT, self, TAG, comm, MPI_STATUS_IGNORE);
    return unused;
}

static void *receive_from_next(void *unused)
{
    receive();
    return unused;
}

/* The thread that was in the call first leaves it. */
static void threads(void)
{
    pthread_t first, second;

    pthread_create(&first, NULL, receive_from_self, NULL);
    usleep(20000);
    pthread_create(&second, NULL, receive_from_next, NULL);
    usleep(20000);
    MPI_Send(&at, 1, MPI_INT, self, TAG, comm);
    pthread_join(first, NULL);
}

static void finalize(void)
{
    MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
#define SCENE(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        SCENE(receive), SCENE(receive_any),  SCENE(send),         SCENE(probe),
        SCENE(shift),   SCENE(wait_for_one), SCENE(wait_for_two), SCENE(wait_for_barrier_too),
        SCENE(barrier), SCENE(spin),         SCENE(poll_slowly),  SCENE(poll_once),
        SCENE(threads), SCENE(finalize)};
    int wanted = argc > 1 && !strcmp(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int rank, size, level;

    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    self = size - 1 - rank;
    next = (self + size - 1) % size;
    previous = (self + 1) % size;
    printf("{\"label\": \"stuck\", \"rank\": %d, \"pid\": %d}\n", rank, (int)getpid());
    fflush(stdout);
    for (size_t i = 0; rank + 1 < argc && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[rank + 1], scenes[i].name) == 0)
            scenes[i].play();
    pause();
    return 1;
}
