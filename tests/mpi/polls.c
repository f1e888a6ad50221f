/* polls small|large|observed: one rank polls as fast as it can, in every way, for messages that it
 * sends itself now and then. It prints what it counted. With `large`, a large receive is pending
 * all along, and with `observed`, a thread that is an observer has polled first. */
#include <mpi.h>
#include <mssample.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef __clang__ /* gcc takes MPICH's MPI_STATUSES_IGNORE for an array with no room */
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

#define WORLD MPI_COMM_WORLD

enum { TEST, TESTANY, TESTALL, TESTSOME, IPROBE, KINDS };
enum { STEPS = 4, MESSAGES = 5, POLLS = 1500, INTS = 25, LARGE_TAG = 1 };

static long counts[KINDS];
static int out[INTS], in[2 * INTS];

/* The request is the second of two. True once the message has come. */
static int poll(int kind, MPI_Request *requests)
{
    int found = 0, indices[2];

    counts[kind]++;
    if (kind == TEST)
        MPI_Test(&requests[1], &found, MPI_STATUS_IGNORE);
    else if (kind == TESTANY)
        MPI_Testany(2, requests, indices, &found, MPI_STATUS_IGNORE);
    else if (kind == TESTALL)
        MPI_Testall(2, requests, &found, MPI_STATUSES_IGNORE);
    else if (kind == TESTSOME)
        MPI_Testsome(2, requests, &found, indices, MPI_STATUSES_IGNORE);
    else
        MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    return found;
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no polls */
static void pass_message(int kind)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}, send;

    if (kind != IPROBE)
        MPI_Irecv(in, 2 * INTS, MPI_INT, 0, 0, WORLD, &requests[1]);
    for (int i = 0; i < POLLS; i++)
        if (poll(kind, requests))
            MPI_Abort(WORLD, 1);
    in[1] = 0;
    MPI_Isend(out, INTS, MPI_INT, 0, 0, WORLD, &send);
    while (!poll(kind, requests))
        continue;
    if (kind == IPROBE)
        MPI_Recv(in, 2 * INTS, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    if (in[1] != out[1] || requests[1] != MPI_REQUEST_NULL)
        MPI_Abort(WORLD, 2);
}

static void *observe(void *unused)
{
    int found;

    mss_thread_observer();
    for (int i = 0; i < POLLS; i++)
        MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    return unused;
}

static void play_step(const char *scene)
{
    pthread_t observer;

    mss_region_begin("polling");
    for (int i = 0; i < KINDS * MESSAGES; i++)
        pass_message(i % KINDS);
    for (int i = 0; i < POLLS; i++) /* only the region's end can book the last of these */
        poll(IPROBE, NULL);
    mss_region_end();
    mss_region_begin("resting");
    if (strcmp(scene, "observed") == 0 && pthread_create(&observer, NULL, observe, NULL) == 0)
        pthread_join(observer, NULL);
    usleep(1000);
    mss_region_end();
}

int main(int argc, char **argv)
{
    static char room[1 << 20];
    MPI_Request large;
    int level;

    if (argc != 2)
        return 2;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    out[1] = 7;
    MPI_Irecv(room, strcmp(argv[1], "large") ? 1 : sizeof room, MPI_CHAR, 0, LARGE_TAG, WORLD,
              &large);
    for (int step = 0; step < STEPS; step++) {
        mss_step(step);
        play_step(argv[1]);
    }
    mss_step_end();
    MPI_Cancel(&large);
    MPI_Wait(&large, MPI_STATUS_IGNORE);
    printf("{\"label\": \"polls\", \"Test\": %ld, \"Testany\": %ld, \"Testall\": %ld, "
           "\"Testsome\": %ld, \"Iprobe\": %ld}\n",
           counts[TEST], counts[TESTANY], counts[TESTALL], counts[TESTSOME], counts[IPROBE]);
    return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
