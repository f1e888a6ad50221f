#include <signal.h>
#include <unistd.h>

#include "actor.h"

static void report_signal(int signal_number)
{
    char line[] = "{\"label\": \"signal\", \"number\":   }\n";
    char *digits = line + sizeof line - sizeof "NN}\n";

    if (signal_number >= 10)
        digits[0] = (char)('0' + signal_number / 10);
    digits[1] = (char)('0' + signal_number % 10);
    if (write(STDOUT_FILENO, line, sizeof line - 1) < 0)
        _exit(99);
}

void step_catch_signals(struct call call)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_handler = report_signal};

    (void)call;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        check(sigaction(caught[i], &action, NULL) == 0, "sigaction");
}

void step_ignore_children(struct call call)
{
    (void)call;
    check(signal(SIGCHLD, SIG_IGN) != SIG_ERR, "signal");
}

void step_raise(struct call call)
{
    check(kill(getpid(), number(call.words[0])) == 0, "kill");
}
