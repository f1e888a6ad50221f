/* The thread that carries CUPTI's records to the samplers, so that the program's threads don't. */
#include <errno.h>
#include <mssample.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S (1000 * NS_PER_MS)
#define FLUSH_EVERY_NS (100 * NS_PER_MS)
/* A sampler with a long interval takes over a second to notice a new queue. */
#define PATIENCE_NS (2 * NS_PER_S)
/* At exit: how long the courier may still wait for room, and how long it is waited for. */
#define EXIT_PATIENCE_NS NS_PER_S
#define EXIT_LIMIT_NS (3 * NS_PER_S)

static struct {
    pthread_t thread;
    pid_t pid;
    void (*give_up)(void);
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic int64_t exit_ns; /* when the process began to exit, or 0 */
    bool is_done;
    bool is_stalled; /* a sampler has stopped draining, and is not waited for */
} courier = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_out_of_time(int64_t waiting_since_ns)
{
    int64_t now_ns = mss_now_ns(), exit_ns = courier.exit_ns;

    return now_ns - waiting_since_ns > PATIENCE_NS ||
           (exit_ns && now_ns - exit_ns > EXIT_PATIENCE_NS);
}

static void await_room(void)
{
    for (int64_t since_ns = 0; !mss_events_have_room();) {
        since_ns = since_ns ? since_ns : mss_now_ns();
        courier.is_stalled = courier.is_stalled || is_out_of_time(since_ns);
        if (courier.is_stalled)
            return;
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    }
    courier.is_stalled = false;
}

static void read_buffer(uint8_t *buffer, size_t len)
{
    records_take(buffer, len, await_room);
}

static void deliver(void)
{
    size_t dropped = 0;

    buffers_read(read_buffer);
    if (cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS)
        mss_events_count_dropped((int64_t)dropped);
}

/* Hold the lock. False once the time has come. */
static bool wait_until(int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};

    return pthread_cond_timedwait(&courier.changed, &courier.lock, &deadline) != ETIMEDOUT;
}

/* False if the process is exiting. */
static bool rest_until(int64_t deadline_ns)
{
    pthread_mutex_lock(&courier.lock);
    while (!courier.exit_ns && wait_until(deadline_ns))
        continue;
    pthread_mutex_unlock(&courier.lock);
    return !courier.exit_ns;
}

static void *run(void *unused)
{
    int64_t flushed_ns = mss_now_ns();

    pthread_setname_np(pthread_self(), "mssample-cuda");
    while (rest_until(flushed_ns + FLUSH_EVERY_NS) && mss_is_listening()) {
        flushed_ns = mss_now_ns();
        if (buffers_are_lent())
            cupti.cuptiActivityFlushAll(0);
        deliver();
    }
    if (!courier.exit_ns)
        courier.give_up();
    CUptiResult result = cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    deliver();
    if (result != CUPTI_SUCCESS && buffers_are_lent() && mss_is_listening())
        complain("CUPTI's last flush gave %s", cupti_result_text(result));
    pthread_mutex_lock(&courier.lock);
    courier.is_done = true;
    pthread_cond_broadcast(&courier.changed);
    pthread_mutex_unlock(&courier.lock);
    return unused;
}

/* The courier makes the last flush, so that a driver that hangs in it can't keep the program. */
static void finish(void)
{
    if (getpid() != courier.pid) /* a forked child has neither the thread nor the records */
        return;
    pthread_mutex_lock(&courier.lock);
    courier.exit_ns = mss_now_ns();
    pthread_cond_broadcast(&courier.changed);
    while (!courier.is_done && wait_until(courier.exit_ns + EXIT_LIMIT_NS))
        continue;
    bool is_done = courier.is_done;
    pthread_mutex_unlock(&courier.lock);
    if (is_done)
        pthread_join(courier.thread, NULL);
    else
        complain("the last ones did not arrive within %d s of the exit",
                 (int)(EXIT_LIMIT_NS / NS_PER_S));
}

int courier_start(void (*give_up)(void))
{
    pthread_condattr_t attributes;
    sigset_t all, before;

    courier.pid = getpid();
    courier.give_up = give_up;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&courier.changed, &attributes);
    pthread_condattr_destroy(&attributes);
    /* The program's signals are for its own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&courier.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? error : atexit(finish) ? ENOMEM : 0;
}
