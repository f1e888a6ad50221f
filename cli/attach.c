/* Samples processes that were already running, or the machine alone. */
#include <errno.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/console.h"
#include "cli/follow.h"
#include "cli/outbox.h"
#include "cli/settings.h"
#include "cli/waiter.h"

static void reload(struct live *live, const struct arguments *arguments)
{
    struct config config;
    int status = settings_load(arguments, &config);

    if (status == 0) {
        status = live_reconfigure(live, &config, clock_now_ns());
        config_free(&config);
    }
    if (status)
        error_set(status, "%s; the old config goes on", error_message());
    else
        error_set(0, "reread %s", arguments_get(arguments, "config"));
    console_warn(error_message());
}

/* One target at a time is watched, so that the last one's end is seen between ticks. */
static void watch_next_target(struct waiter *waiter)
{
    for (int pid; (pid = live_next_target(waiter->live));)
        if (waiter_watch(waiter, pid) != -ESRCH)
            return;
    live_stop(waiter->live, clock_now_ns());
}

static void take_signal(struct waiter *waiter, const struct arguments *arguments,
                        const struct inheritance *inheritance, int signal)
{
    if (signal == SIGUSR1)
        waiter_dump_now(waiter);
    else if (signal == SIGHUP && arguments_get(arguments, "config"))
        reload(waiter->live, arguments);
    else if (signal != SIGUSR2 && !(signal == SIGHUP && inheritance->ignores_hangup))
        live_stop(waiter->live, clock_now_ns());
}

int follow_targets(struct live *live, struct server *server, const struct arguments *arguments,
                   const struct inheritance *inheritance)
{
    struct waiter waiter;
    int status = waiter_open(&waiter, live, arguments, inheritance->forwarded);

    if (status == 0) {
        waiter_make_room_for_descriptors(&waiter);
        outbox_allow_thread();
        status = live_attach(live);
    }
    if (status == 0 && server_start(server))
        rings_warn(live->rings, "%s", error_message());
    if (live->is_sampling && live_facts(live).has_tree && !live_facts(live).is_open &&
        live_facts(live).own_pid)
        watch_next_target(&waiter);
    while (live->is_sampling) {
        int event = waiter_wait(&waiter);
        if (event == WAKE_PROCESS_ENDED)
            watch_next_target(&waiter);
        else if (event != WAKE_TIME && live->is_sampling)
            take_signal(&waiter, arguments, inheritance, event);
    }
    waiter_close(&waiter);
    return status;
}
