/* The library's sampling thread, and the calls that steer it. */
#include <errno.h>

#include "api/handle.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

static void *tick(void *argument)
{
    cpu_sampler *sampler = argument;
    struct live *live = sampler->live;

    pthread_mutex_lock(&sampler->mutex);
    int64_t earlier_cpu_ns = live->ticker_cpu_ns;
    while (live->is_sampling) {
        if (!sampler->must_stop)
            condition_wait_until(&sampler->wake, &sampler->mutex, live_due_ns(live));
        live->ticker_cpu_ns = earlier_cpu_ns + clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        if (sampler->must_stop)
            live_stop(live, clock_now_ns());
        else
            live_advance(live, clock_now_ns());
    }
    live_finish(live, UNKNOWN, UNKNOWN);
    pthread_mutex_unlock(&sampler->mutex);
    return NULL;
}

static void join_ticker(cpu_sampler *sampler)
{
    if (!sampler->has_ticker)
        return;
    pthread_mutex_lock(&sampler->mutex);
    sampler->must_stop = true;
    pthread_mutex_unlock(&sampler->mutex);
    pthread_cond_signal(&sampler->wake);
    pthread_join(sampler->ticker, NULL);
    sampler->has_ticker = false;
}

static int start_ticker(cpu_sampler *sampler)
{
    join_ticker(sampler);
    pthread_mutex_lock(&sampler->mutex);
    sampler->must_stop = false;
    sampler_resume_events(sampler->live->sampler);
    int status = live_attach(sampler->live);
    if (status == 0 && (status = thread_start(&sampler->ticker, "mssample", tick, sampler)))
        sampler->live->is_sampling = false;
    sampler->has_ticker = status == 0;
    pthread_mutex_unlock(&sampler->mutex);
    return status;
}

int cpu_sampler_start(cpu_sampler *sampler)
{
    int status = handle_check_live(sampler);

    if (status)
        return status;
    pthread_mutex_lock(&sampler->control);
    pthread_mutex_lock(&sampler->mutex);
    bool is_sampling = sampler->live->is_sampling;
    pthread_mutex_unlock(&sampler->mutex);
    if (!is_sampling && (status = handle_check_live(sampler)) == 0)
        status = start_ticker(sampler);
    pthread_mutex_unlock(&sampler->control);
    return status;
}

static void let_go(cpu_sampler *sampler)
{
    struct live *live = sampler->live;

    sampler->is_finished = true;
    sampler_close_events(live->sampler);
    outputs_close(&live->outputs);
}

static int stop(cpu_sampler *sampler, bool is_for_good)
{
    pthread_mutex_lock(&sampler->control);
    join_ticker(sampler);
    pthread_mutex_lock(&sampler->mutex);
    bool is_whole = live_finish(sampler->live, UNKNOWN, UNKNOWN);
    if (is_for_good)
        let_go(sampler);
    pthread_mutex_unlock(&sampler->mutex);
    pthread_mutex_unlock(&sampler->control);
    return is_whole ? 0
                    : error_set(-EIO, "a file could not be finished; the summary's notes say why");
}

int cpu_sampler_stop(cpu_sampler *sampler)
{
    int status = handle_check_live(sampler);
    return status ? status : stop(sampler, false);
}

int cpu_sampler_finish(cpu_sampler *sampler)
{
    if (!sampler || !sampler->live)
        return handle_check_live(sampler);
    int status = handle_check(sampler);
    return status ? status : stop(sampler, true);
}

int cpu_sampler_sample_now(cpu_sampler *sampler)
{
    int status = handle_check_live(sampler);

    if (status)
        return status;
    pthread_mutex_lock(&sampler->mutex);
    if ((status = handle_check_live(sampler)) == 0) {
        sampler_resume_events(sampler->live->sampler);
        status = live_sample(sampler->live, clock_now_ns());
    }
    pthread_mutex_unlock(&sampler->mutex);
    return status;
}

int cpu_sampler_set_interval(cpu_sampler *sampler, int64_t interval_ns)
{
    int status = handle_check_live(sampler);

    if (status)
        return status;
    if (interval_ns < INTERVAL_MIN_NS || interval_ns > INTERVAL_MAX_NS)
        return error_set(-EINVAL, "an interval of %lld ns is not from 1ms to 1h",
                         (long long)interval_ns);
    pthread_mutex_lock(&sampler->mutex);
    live_set_interval(sampler->live, interval_ns, clock_now_ns());
    pthread_mutex_unlock(&sampler->mutex);
    pthread_cond_signal(&sampler->wake);
    return 0;
}

/* Needs only `control`, since nothing but finishing changes which outputs a handle has. */
static void wait_for_writers(const struct outputs *outputs)
{
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        worker_wait(&dump->worker, outputs->patience_ns);
    if (outputs->recording)
        worker_wait(&outputs->recording->worker, outputs->patience_ns);
}

int cpu_sampler_clear(cpu_sampler *sampler)
{
    int status = handle_check_live(sampler);

    if (status)
        return status;
    struct live *live = sampler->live;
    pthread_mutex_lock(&sampler->control);
    pthread_mutex_lock(&sampler->mutex);
    int64_t end = live->rings->store.count;
    outputs_flush(&live->outputs);
    pthread_mutex_unlock(&sampler->mutex);

    /* Ticks go on meanwhile, and their samples stay. */
    wait_for_writers(&live->outputs);
    pthread_mutex_lock(&sampler->mutex);
    struct store *store = rings_write(live->rings);
    store_drop_before(store, end);
    store_trim(store);
    rings_unlock(live->rings);
    pthread_mutex_unlock(&sampler->mutex);
    pthread_mutex_unlock(&sampler->control);
    return 0;
}
