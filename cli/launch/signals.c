/* Takes the signals that come while a command runs. */
#include <unistd.h>

#include "base/clock.h"
#include "cli/launch/launch.h"

enum { SIGNALS_AT_ONCE = 256 }; /* so that a flood can't stop the ticks */

/* A broken pipe or a limit of mssample's, or the witness waking it. */
static bool is_own(const struct launch *launch, const struct caught *signal)
{
    if ((signal->code == SI_USER || signal->code == SI_TKILL) && signal->sender_pid)
        return signal->sender_pid == getpid() || signal->sender_pid == launch->witness.pid;
    return signal->code > 0 && (signal->number == SIGCHLD || signal->number == SIGXCPU);
}

static void take_signal(struct launch *launch, struct caught signal)
{
    launch->has_child_news |= signal.number == SIGCHLD;
    launch->wants_dump |= signal.number == SIGUSR1;
    launch->saw_ctrl_c |= signal.number == SIGINT && signal.code == SI_KERNEL;
    if (signal.number == SIGCONT && !launch->has_mimicked_stop)
        launch->continued_ns = signal.read_ns;
    if (!launch->pid || is_own(launch, &signal))
        return;
    if (sigismember(&launch->early, signal.number))
        caught_send(&signal, launch->pid);
    else
        witness_forward(&launch->witness, launch->pid, &signal, launch->quiet_ns);
}

void signals_take(struct launch *launch)
{
    int64_t now_ns = clock_now_ns();
    struct signalfd_siginfo info;

    for (int count = 0; count < SIGNALS_AT_ONCE; count++) {
        if (!waiter_take_signal(&launch->waiter, &info)) {
            sigemptyset(&launch->early);
            launch->quiet_ns = now_ns;
            launch->has_mimicked_stop = false;
            return;
        }
        take_signal(launch, caught_from(&info));
    }
}

static bool was_continued(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

void signals_await(struct launch *launch)
{
    int64_t before_ns = clock_now_ns();

    if (!waiter_sleep(&launch->waiter, launch->has_child_news ? 0 : INT64_MAX)) {
        launch->quiet_ns = clock_now_ns();
        return;
    }
    /* A signal ends the sleep at once, unless mssample is stopped. */
    if (!was_continued())
        launch->quiet_ns += clock_now_ns() - before_ns;
    signals_take(launch);
}
