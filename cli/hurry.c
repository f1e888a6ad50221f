#include "cli/hurry.h"

#include <signal.h>

static bool was_asked;

static bool asks_to_end(int signal)
{
    struct sigaction action;

    if (signal == SIGHUP) /* but not under nohup */
        return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT;
}

void hurry_note_signal(int signal)
{
    was_asked |= asks_to_end(signal);
}

bool hurry_is_asked_now(void)
{
    sigset_t pending;

    sigpending(&pending);
    for (int signal = 1; signal < SIGRTMIN; signal++)
        if (sigismember(&pending, signal) == 1 && asks_to_end(signal))
            return true;
    return false;
}

bool hurry_was_ever_asked(void)
{
    return was_asked || hurry_is_asked_now();
}
