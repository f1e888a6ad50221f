/* A process tree to sample. Each process holds MIB of memory and has THREADS threads, of which
 * ACTIVE wake every 5 ms. With PERIOD_MS, each other thread wakes that often too: exactly
 * (periodic), or on average (random). Each process prints "ready". */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "workload.h"

#define SYNOPSIS "PROCESSES THREADS MIB ACTIVE [PERIOD_MS periodic|random]"

enum { ACTIVE_SLEEP_US = 5000 };

static int64_t period_ns;

/* Uniform in (0, 1]. */
static double random_fraction(void)
{
    uint32_t bits;

    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        die("getrandom");
    return (bits + 1.0) / (UINT32_MAX + 1.0);
}

static void *wake_often(void *unused)
{
    for (;;)
        usleep(ACTIVE_SLEEP_US);
    return unused;
}

static void *wake_never(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *wake_periodically(void *unused)
{
    int64_t phase_ns = (int64_t)(random_fraction() * (double)period_ns);

    for (int64_t wake_ns = now_ns() + phase_ns;; wake_ns += period_ns)
        sleep_until(wake_ns);
    return unused;
}

/* Exponential sleeps have no memory, so a thread's past says nothing of its next wake. */
static void *wake_at_random(void *unused)
{
    for (;;)
        sleep_until(now_ns() + (int64_t)(-log(random_fraction()) * (double)period_ns));
    return unused;
}

int main(int argc, char **argv)
{
    void *(*idle)(void *) = wake_never;

    if (argc != 5 && argc != 7)
        usage(SYNOPSIS);
    int processes = parse_count(argv[1]);
    int threads = parse_count(argv[2]);
    size_t bytes = (size_t)parse_count(argv[3]) << 20;
    int active = parse_count(argv[4]);
    if (argc == 7) {
        period_ns = parse_count(argv[5]) * NS_PER_MS;
        if (period_ns > 0 && strcmp(argv[6], "periodic") == 0)
            idle = wake_periodically;
        else if (period_ns > 0 && strcmp(argv[6], "random") == 0)
            idle = wake_at_random;
        else
            usage(SYNOPSIS);
    }

    for (int process = 1; process < processes; process++)
        if (fork_dependent() == 0)
            break;
    map_resident(bytes);
    for (int thread = 1; thread < threads; thread++)
        start_thread(thread <= active ? wake_often : idle, NULL);
    announce_ready();
    linger();
    return 0;
}
