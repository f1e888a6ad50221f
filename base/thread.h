#pragma once

#include <pthread.h>

#include "base/base.h"

/* Starts a thread that blocks every signal, so that the host's handlers never run on it and a
 * write past a limit fails rather than kills. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
/* A condition whose deadlines are on CLOCK_MONOTONIC. */
void condition_init(pthread_cond_t *condition);
/* False once the deadline has passed. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns);
