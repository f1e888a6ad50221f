/* job SECONDS: computes in a child, sleeps as long, and prints what that took, as JSON.
 * job stuck: says so, once two of its threads are about to wait for each other for ever. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))

enum { HELD_BYTES = 96 << 20 };

static unsigned phase_s;
static char *volatile held;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double cpu_s(int whose)
{
    struct rusage used;

    getrusage(whose, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

static void hold_memory(void)
{
    held = malloc(HELD_BYTES);
    if (!held)
        abort();
    memset(held, 1, HELD_BYTES);
}

NAMED static void crunch(void)
{
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < phase_s)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

NAMED static void nap(void)
{
    if (sleep(phase_s))
        abort();
}

NAMED static void *take_both(void *first)
{
    pthread_mutex_lock(first);
    if (pthread_barrier_wait(&both_hold_one) && write(STDOUT_FILENO, "stuck\n", 6) < 0)
        abort();
    pthread_mutex_lock(first == locks ? locks + 1 : locks);
    abort();
}

int main(int count, char **arguments)
{
    pthread_t other;

    if (count != 2)
        return 2;
    if (strcmp(arguments[1], "stuck") == 0) {
        pthread_barrier_init(&both_hold_one, NULL, 2);
        pthread_create(&other, NULL, take_both, locks + 1);
        take_both(locks);
    }
    phase_s = (unsigned)strtoul(arguments[1], NULL, 10);
    double start_s = seconds(CLOCK_MONOTONIC);
    hold_memory(); /* which the child shares, so that it must count once */
    if (fork() == 0) {
        hold_memory();
        crunch();
        _exit(0);
    }
    wait(NULL);
    double busy_s = seconds(CLOCK_MONOTONIC) - start_s;
    nap();
    printf("{\"cpu_s\": %f, \"peak_bytes\": %d, \"busy_s\": %f, \"asleep_s\": %u}\n",
           cpu_s(RUSAGE_SELF) + cpu_s(RUSAGE_CHILDREN), 2 * HELD_BYTES, busy_s, phase_s);
    return 0;
}
