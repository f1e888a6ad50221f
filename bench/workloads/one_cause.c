/* Jobs whose cause is known, as in one_cause.py. Each has a decoy: a lesser cause of the same kind.
 * `split` prints the share of its time that `larger` really took. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define SYNOPSIS "split|sleep|wait|allocate SECONDS"
#define OWN_FRAME __attribute__((noinline))

enum { MIB = 1 << 20, CHURNED_MIB = 40, LOADED_MIB = 1000, STEPS = 10000 };

/* Each function writes its own, so that none is merged with another or ends in a tail call. */
static volatile int64_t larger_work, smaller_work, decoys, naps, waits;

static OWN_FRAME void larger(int64_t deadline_ns)
{
    while (now_ns() < deadline_ns)
        for (int step = 0; step < STEPS; step++)
            larger_work += step;
}

static OWN_FRAME void smaller(int64_t deadline_ns)
{
    while (now_ns() < deadline_ns)
        for (int step = 0; step < STEPS; step++)
            smaller_work += step;
}

static void split(int64_t length_ns)
{
    int64_t first_ns = now_ns(), start_ns = first_ns, larger_ns = 0;

    while (start_ns < first_ns + length_ns) {
        int64_t period_ns = (int64_t)((20 + 40 * drand48()) * NS_PER_MS);
        larger(start_ns + period_ns * 7 / 10);
        int64_t middle_ns = now_ns();
        smaller(middle_ns + period_ns * 3 / 10);
        larger_ns += middle_ns - start_ns;
        start_ns = now_ns();
    }
    printf("%f\n", (double)larger_ns / (double)(start_ns - first_ns));
}

static OWN_FRAME void decoy(int milliseconds)
{
    decoys += usleep((useconds_t)milliseconds * 1000);
}

static OWN_FRAME void nap(int milliseconds)
{
    naps += usleep((useconds_t)milliseconds * 250);
    naps += usleep((useconds_t)milliseconds * 750); /* cause: sleep */
}

static OWN_FRAME void await_pipe(int milliseconds)
{
    int ends[2];

    if (pipe(ends))
        die("pipe");
    struct pollfd reader = {ends[0], POLLIN, 0};
    waits += poll(&reader, 1, milliseconds / 4);
    waits += poll(&reader, 1, milliseconds * 3 / 4); /* cause: wait */
}

static OWN_FRAME void churn(int64_t deadline_ns)
{
    while (now_ns() < deadline_ns)
        munmap(map_resident((size_t)CHURNED_MIB * MIB), (size_t)CHURNED_MIB * MIB);
}

static OWN_FRAME void load(void)
{
    static char *volatile blocks[LOADED_MIB];

    for (int i = 0; i < LOADED_MIB; i++) {
        if (!(blocks[i] = malloc(MIB)))
            die("malloc");
        memset(blocks[i], 1, MIB); /* cause: allocate */
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage(SYNOPSIS);
    int milliseconds = parse_count(argv[2]) * 1000;

    if (strcmp(argv[1], "split") == 0) {
        split(milliseconds * NS_PER_MS);
    } else if (strcmp(argv[1], "allocate") == 0) {
        churn(now_ns() + milliseconds * NS_PER_MS / 2);
        load();
        churn(now_ns() + milliseconds * NS_PER_MS / 2);
    } else if (strcmp(argv[1], "sleep") == 0) {
        decoy(milliseconds / 5);
        nap(milliseconds * 4 / 5);
    } else if (strcmp(argv[1], "wait") == 0) {
        decoy(milliseconds / 5);
        await_pipe(milliseconds * 4 / 5);
    } else {
        usage(SYNOPSIS);
    }
    return 0;
}
