#include "sampler/gpus/poller.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/span.h"
#include "base/thread.h"

#define PERIOD_MIN_NS (100 * NS_PER_MS)
#define PERIOD_MAX_NS NS_PER_S
#define HOST_WAITS_NS (100 * NS_PER_MS)

struct poller {
    pthread_mutex_t mutex; /* of `published` */
    struct survey published;
    _Atomic int64_t asked_ns, interval_ns;
    _Atomic uint32_t jobs_devices; /* a bit for each */
    atomic_int users;
    bool is_guest;
    struct surveyor surveyor;
};

/* A guest's, held while it is inside NVML. A child that was forked then would find NVML's own locks
 * taken for ever, and an exit would take NVML apart beneath it. */
static pthread_mutex_t inside_nvml = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_nvml;

static void wait_for_nvml(void)
{
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + HOST_WAITS_NS);

    holds_nvml = pthread_mutex_timedlock(&inside_nvml, &deadline) == 0;
}

static void let_nvml_go(void)
{
    if (holds_nvml)
        pthread_mutex_unlock(&inside_nvml);
    holds_nvml = false;
}

static void forget_nvml(void)
{
    pthread_mutex_init(&inside_nvml, NULL);
}

static void guard_forks(void)
{
    pthread_atfork(wait_for_nvml, let_nvml_go, forget_nvml);
}

static void guard_exit(void)
{
    atexit(wait_for_nvml);
}

static void copy_survey(struct survey *to, const struct survey *from)
{
    memcpy(to, from, offsetof(struct survey, gpus));
    for (unsigned i = 0; i < from->count; i++)
        memcpy(&to->gpus[i], &from->gpus[i],
               offsetof(struct gpu_reading, processes) +
                   (from->gpus[i].knows_pids ? (size_t)from->gpus[i].process_count : 0) *
                       sizeof(struct gpu_process));
}

static void publish(struct poller *poller)
{
    struct survey *survey = &poller->surveyor.survey;

    survey->number++;
    survey->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    pthread_mutex_lock(&poller->mutex);
    copy_survey(&poller->published, survey);
    pthread_mutex_unlock(&poller->mutex);
}

static void release(struct poller *poller)
{
    bool has_own_mapping = !poller->is_guest; /* read first, since the other user may unmap it */

    if (--poller->users == 0 || has_own_mapping)
        munmap(poller, sizeof *poller);
}

static void poll_until_stopped(struct poller *poller)
{
    for (int64_t next_ns = clock_now_ns(); poller->users > 1;) {
        if (next_ns - poller->asked_ns <= poller->interval_ns + POLLER_RESTS_AFTER_NS) {
            for (unsigned i = 0; i < poller->surveyor.survey.count; i++) {
                pthread_mutex_lock(&inside_nvml);
                survey_gpu(&poller->surveyor, i, poller->jobs_devices >> i & 1);
                pthread_mutex_unlock(&inside_nvml);
            }
            publish(poller);
        }
        int64_t period_ns = clamp64(poller->interval_ns, PERIOD_MIN_NS, PERIOD_MAX_NS);
        next_ns = max64(next_ns + period_ns, clock_now_ns() + period_ns / 2);
        struct timespec until = clock_timespec(next_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
}

static void *run(void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct poller *poller = argument;

    pthread_mutex_lock(&inside_nvml);
    bool is_open = survey_open(&poller->surveyor);
    pthread_mutex_unlock(&inside_nvml);
    if (is_open) {
        if (poller->is_guest) /* only now, so that it runs before the handlers that NVML added */
            pthread_once(&once, guard_exit);
        poll_until_stopped(poller);
        pthread_mutex_lock(&inside_nvml);
        survey_close();
        pthread_mutex_unlock(&inside_nvml);
    } else {
        publish(poller);
    }
    release(poller);
    return NULL;
}

static bool start_thread(struct poller *poller)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_t thread;

    pthread_once(&once, guard_forks);
    return thread_start(&thread, "mssample", run, poller) == 0 && pthread_detach(thread) == 0;
}

/* Only a look at file names, since even loading NVML takes milliseconds. /dev/dxg is WSL's. */
static bool may_have_driver(void)
{
    const char *folders = getenv("LD_LIBRARY_PATH");
    char path[PATH_MAX];
    struct span folder;

    for (struct span rest = span_from(folders ? folders : "");
         span_next_field(&rest, ':', &folder);)
        if (folder.len &&
            snprintf(path, sizeof path, "%.*s/" NVML_LIBRARY, (int)folder.len, folder.at) > 0 &&
            access(path, F_OK) == 0)
            return true;
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

struct poller *poller_start(process_starter *start_process, int64_t interval_ns)
{
    bool is_guest = !start_process;
    pthread_mutexattr_t attributes;

    if (!may_have_driver())
        return NULL;
    struct poller *poller = mmap(NULL, sizeof *poller, PROT_READ | PROT_WRITE,
                                 MAP_ANONYMOUS | (is_guest ? MAP_PRIVATE : MAP_SHARED), -1, 0);
    if (poller == MAP_FAILED)
        return NULL;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&poller->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    poller->asked_ns = clock_now_ns();
    poller->interval_ns = interval_ns;
    poller->users = 2;
    poller->is_guest = is_guest;
    if (is_guest ? start_thread(poller) : start_process("mssample-gpus", run, poller))
        return poller;
    munmap(poller, sizeof *poller);
    return NULL;
}

bool poller_take(struct poller *poller, int64_t now_ns, int64_t interval_ns, uint32_t jobs_devices,
                 struct survey *survey)
{
    poller->asked_ns = now_ns;
    poller->interval_ns = interval_ns;
    poller->jobs_devices = jobs_devices;
    if (pthread_mutex_trylock(&poller->mutex))
        return false;
    bool is_new = poller->published.number > survey->number;
    if (is_new)
        copy_survey(survey, &poller->published);
    pthread_mutex_unlock(&poller->mutex);
    return is_new;
}

void poller_stop(struct poller *poller)
{
    if (poller)
        release(poller);
}
