/* Surveys the GPUs beside the tick, which never waits for it.
 *
 * The command gives it a process, since a thread that is stuck in the driver would hold up its
 * exit. A guest in another program may not have children, so there it is a thread. */
#pragma once

#include "sampler/gpus/survey.h"
#include "sampler/sampler.h"

/* It rests once nobody has asked for this long, beyond the interval. */
#define POLLER_RESTS_AFTER_NS (2 * NS_PER_S)

struct poller;

/* NULL where there is no sign of a driver. With no way to start a process, it is a guest. */
struct poller *poller_start(process_starter *start_process, int64_t interval_ns);
/* Copies the latest survey, if it is newer than *survey. */
bool poller_take(struct poller *poller, int64_t now_ns, int64_t interval_ns, uint32_t jobs_devices,
                 struct survey *survey);
/* Doesn't wait. NULL is fine. */
void poller_stop(struct poller *poller);
