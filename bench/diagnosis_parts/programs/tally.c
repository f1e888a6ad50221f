/* Threads add random walks to one sum, walking inside or outside its lock: inside|outside WALKS. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2, STEPS = 200000 };

static pthread_mutex_t sum_lock = PTHREAD_MUTEX_INITIALIZER;
static long sum, walks_left;
static bool walks_inside;

static long walk(unsigned seed)
{
    long place = 0;
    for (int step = 0; step < STEPS; step++)
        place += rand_r(&seed) % 3 - 1;
    return place;
}

static void *add_walks(void *unused)
{
    long number;
    while ((number = __atomic_fetch_sub(&walks_left, 1, __ATOMIC_RELAXED)) > 0) {
        long place = walks_inside ? 0 : walk((unsigned)number);
        pthread_mutex_lock(&sum_lock);
        sum += walks_inside ? walk((unsigned)number) : place;
        pthread_mutex_unlock(&sum_lock);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    walks_inside = strcmp(argv[1], "inside") == 0;
    walks_left = strtol(argv[2], NULL, 10);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, add_walks, NULL))
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", sum);
    return 0;
}
