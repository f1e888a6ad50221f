/* A thread that reads the target's files, and tells being blocked from being slow. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "sampler/reader/reader.h"

#define LOOK_EVERY_NS (4 * NS_PER_MS)

enum { BLOCKED_LOOKS = 5 };

static void time_work(struct worker *worker, struct request request)
{
    struct errand *errand = (struct errand *)worker;
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    (void)request;
    errand->tid = gettid();
    errand->work(errand);
    errand->tid = 0;
    errand->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void destroy(struct worker *worker)
{
    struct errand *errand = (struct errand *)worker;

    if (errand->release)
        errand->release(errand);
    buffer_free(&errand->files.text);
    free(errand);
}

void *errand_open(const struct tick *tick, size_t bytes, void (*work)(struct errand *),
                  void (*release)(struct errand *))
{
    struct errand *errand = calloc(1, bytes);

    if (!errand)
        return NULL;
    worker_init(&errand->worker, time_work, destroy);
    errand->work = work;
    errand->release = release;
    errand->files = proc_files_share(&tick->files);
    return errand;
}

bool errand_run(const struct tick *tick, struct errand *errand, bool reads_only_host)
{
    /* Nothing blocks in a copy of /proc or in a test's kernel, so those are read at once. */
    if (tick->files.is_procfs && !tick->options.kernel && !reads_only_host &&
        worker_start(&errand->worker))
        return false;
    worker_request(&errand->worker, (struct request){0});
    return true;
}

bool errand_is_blocked(struct errand *errand)
{
    char path[64], text[128];
    int tid = errand->tid;

    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    int fd = tid ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return tid != 0;
    ssize_t len = read(fd, text, sizeof text);
    close(fd);
    return len > 0 && !memmem(text, (size_t)len, ") R ", 4);
}

bool errand_wait(struct errand *errand)
{
    for (int looks = 0; looks < BLOCKED_LOOKS; looks = errand_is_blocked(errand) ? looks + 1 : 0)
        if (worker_wait_until(&errand->worker, clock_now_ns() + LOOK_EVERY_NS))
            return true;
    return false;
}

void errand_count_cost(struct tick *tick, const struct errand *errand)
{
    if (tick->options.is_guest && errand->worker.has_thread)
        tick->helpers_ns += errand->cost_ns;
}

void errand_close(struct tick *tick, struct errand *errand)
{
    if (!errand)
        return;
    if (!atomic_exchange(&errand->is_cancelled, true))
        errand_wait(errand);
    tick->files.is_root_lent |= !worker_is_idle(&errand->worker);
    worker_close(&errand->worker);
}
