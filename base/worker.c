#include "base/worker.h"

#include "base/clock.h"
#include "base/thread.h"

void worker_init(struct worker *worker, void (*work)(struct worker *, struct request),
                 void (*destroy)(struct worker *))
{
    *worker = (struct worker){.work = work, .destroy = destroy};
    pthread_mutex_init(&worker->mutex, NULL);
    condition_init(&worker->changed);
}

static void destroy(struct worker *worker)
{
    pthread_mutex_destroy(&worker->mutex);
    pthread_cond_destroy(&worker->changed);
    if (worker->destroy)
        worker->destroy(worker);
}

static void *serve(void *argument)
{
    struct worker *worker = argument;

    pthread_mutex_lock(&worker->mutex);
    while (worker->has_request || !worker->must_stop) {
        if (!worker->has_request) {
            pthread_cond_wait(&worker->changed, &worker->mutex);
            continue;
        }
        struct request request = worker->request;
        worker->request = (struct request){0};
        worker->has_request = false;
        worker->is_busy = true;
        pthread_mutex_unlock(&worker->mutex);
        worker->work(worker, request);
        pthread_mutex_lock(&worker->mutex);
        worker->is_busy = false;
        pthread_cond_broadcast(&worker->changed);
    }
    bool is_abandoned = worker->is_abandoned;
    pthread_mutex_unlock(&worker->mutex);
    if (is_abandoned)
        destroy(worker);
    return NULL;
}

int worker_start(struct worker *worker)
{
    if (worker->has_thread)
        return 0;
    pthread_mutex_lock(&worker->mutex);
    int status = thread_start(&worker->thread, "mssample", serve, worker);
    worker->has_thread = status == 0;
    pthread_mutex_unlock(&worker->mutex);
    return status;
}

void worker_request(struct worker *worker, struct request request)
{
    if (!worker->has_thread) {
        worker->work(worker, request);
        return;
    }
    pthread_mutex_lock(&worker->mutex);
    worker->request.until_ns = max64(worker->request.until_ns, request.until_ns);
    worker->request.is_urgent |= request.is_urgent;
    worker->request.is_last |= request.is_last;
    worker->has_request = true;
    pthread_mutex_unlock(&worker->mutex);
    pthread_cond_broadcast(&worker->changed);
}

bool worker_is_idle(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    bool is_idle = !worker->has_request && !worker->is_busy;
    pthread_mutex_unlock(&worker->mutex);
    return is_idle;
}

bool worker_wait_until(struct worker *worker, int64_t deadline_ns)
{
    pthread_mutex_lock(&worker->mutex);
    while ((worker->has_request || worker->is_busy) &&
           condition_wait_until(&worker->changed, &worker->mutex, deadline_ns))
        continue;
    pthread_mutex_unlock(&worker->mutex);
    return worker_is_idle(worker);
}

bool worker_wait(struct worker *worker, int64_t patience_ns)
{
    return worker_wait_unless(worker, patience_ns, NULL);
}

bool worker_wait_unless(struct worker *worker, int64_t patience_ns, bool (*is_hurried)(void))
{
    int64_t cpu_ns = UNKNOWN;
    int64_t progress_ns = 0;
    clockid_t clock;

    pthread_mutex_lock(&worker->mutex);
    while ((worker->has_request || worker->is_busy) &&
           pthread_getcpuclockid(worker->thread, &clock) == 0) {
        int64_t before = cpu_ns;
        cpu_ns = clock_read_ns(clock);
        int64_t now_ns = clock_now_ns();
        if (cpu_ns != before)
            progress_ns = now_ns;
        else if (now_ns - progress_ns >= patience_ns ||
                 (now_ns - progress_ns >= NS_PER_S && is_hurried && is_hurried()))
            break;
        condition_wait_until(&worker->changed, &worker->mutex,
                             now_ns + min64(patience_ns, NS_PER_S) / 8);
    }
    bool is_idle = !worker->has_request && !worker->is_busy;
    pthread_mutex_unlock(&worker->mutex);
    return is_idle;
}

void worker_close(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    pthread_t thread = worker->thread;
    bool is_abandoned = worker->is_abandoned =
        worker->destroy && (worker->has_request || worker->is_busy);
    worker->must_stop = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->mutex);
    if (is_abandoned) {
        pthread_detach(thread);
        return;
    }
    if (worker->has_thread)
        pthread_join(thread, NULL);
    destroy(worker);
}
