/* Two threads each relax a domain, then lock both to trade edges: own-first|ordered STEPS. */
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SWEEPS = 500000 };

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static double edges[2];
static bool locks_own_first;
static long steps;

static double relax(double value, int sweeps)
{
    for (int i = 0; i < sweeps; i++)
        value = sqrt(value + i);
    return value;
}

static void trade_edges(int own, double value)
{
    int first = locks_own_first ? own : 0;
    pthread_mutex_lock(&locks[first]);
    edges[first] = relax(value, SWEEPS / 50);
    pthread_mutex_lock(&locks[1 - first]);
    edges[1 - first] += edges[first];
    pthread_mutex_unlock(&locks[1 - first]);
    pthread_mutex_unlock(&locks[first]);
}

static void *run_domain(void *number)
{
    /* The first trades follow each other closely, so that the wrong order always hangs. */
    for (long step = 0; step < 2 * steps; step++)
        trade_edges(*(int *)number, relax((double)step, step < steps ? 0 : SWEEPS));
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    locks_own_first = strcmp(argv[1], "own-first") == 0;
    steps = strtol(argv[2], NULL, 10);
    pthread_t threads[2];
    int numbers[2] = {0, 1};
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, run_domain, &numbers[i]))
            return 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%f\n", edges[0]);
    return 0;
}
