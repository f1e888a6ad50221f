#include "base/thread.h"

#include <signal.h>

#include "base/clock.h"
#include "base/error.h"

enum { STACK_BYTES = 1 << 20 };

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all, before;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(thread, &attributes, run, argument);
    if (status) /* a host with large thread-local data needs a larger stack */
        status = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (status)
        return error_system(-status, "can't start a thread");
    pthread_setname_np(*thread, name);
    return 0;
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    return pthread_cond_timedwait(condition, mutex, &deadline) == 0;
}
