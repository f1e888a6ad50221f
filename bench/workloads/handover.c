/* Threads that take turns through a condition, and work under two mutexes, for SECONDS. No wait
 * has a timeout, and some last for seconds. If crossed, two threads take the mutexes in opposite
 * orders, and never end. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "workload.h"

#define SYNOPSIS "ordered|crossed SECONDS"
#define LONG_HOLD_NS (2 * NS_PER_S)

enum { THREADS = 6, TURNS_PER_LONG_HOLD = 1000 };

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t turn_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold_one;
static int turns;
static int64_t end_ns;

/* Gives the turn's number, or 0 once the time is up. */
static int take_turn(int seat)
{
    pthread_mutex_lock(&turn_mutex);
    while (turns % THREADS != seat && now_ns() < end_ns)
        pthread_cond_wait(&turn_changed, &turn_mutex);
    int turn = now_ns() < end_ns ? ++turns : 0;
    pthread_cond_broadcast(&turn_changed);
    pthread_mutex_unlock(&turn_mutex);
    return turn;
}

static void *work_in_order(void *seat)
{
    for (int turn; (turn = take_turn(*(int *)seat));) {
        pthread_mutex_lock(&outer);
        pthread_mutex_lock(&inner);
        bool is_long = turn % TURNS_PER_LONG_HOLD == 0;
        int64_t until_ns = now_ns() + (is_long ? LONG_HOLD_NS : NS_PER_MS);
        if (turn % (2 * TURNS_PER_LONG_HOLD) == TURNS_PER_LONG_HOLD)
            sleep_until(until_ns);
        while (now_ns() < until_ns)
            continue;
        pthread_mutex_unlock(&outer);
        pthread_mutex_unlock(&inner);
    }
    return NULL;
}

static void *cross(void *seat)
{
    bool is_first = *(int *)seat == 0;

    pthread_mutex_lock(is_first ? &outer : &inner);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(is_first ? &inner : &outer);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    int seats[THREADS] = {0};

    if (argc != 3 || (strcmp(argv[1], "ordered") != 0 && strcmp(argv[1], "crossed") != 0))
        usage(SYNOPSIS);
    bool is_crossed = strcmp(argv[1], "crossed") == 0;
    int count = is_crossed ? 2 : THREADS;
    void *(*run)(void *) = is_crossed ? cross : work_in_order;
    end_ns = now_ns() + parse_count(argv[2]) * NS_PER_S;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    for (int i = 1; i < count; i++) {
        seats[i] = i;
        threads[i] = start_thread(run, &seats[i]);
    }
    run(&seats[0]);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
