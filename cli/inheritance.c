#include "cli/inheritance.h"

#include <sys/prctl.h>

#include "base/base.h"

static const unsigned timer_kinds[] = {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF};

void inheritance_take_over(struct inheritance *inheritance)
{
    static const int forwarded[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction on_hangup;

    *inheritance = (struct inheritance){0};
    sigemptyset(&inheritance->forwarded);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        sigaddset(&inheritance->forwarded, forwarded[i]);
    /* With these blocked, a write fails instead of ending or stopping mssample. */
    sigset_t blocked = inheritance->forwarded;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGTTOU);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &inheritance->mask);
    /* If it were ignored, the command's exit status would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
    sigaction(SIGHUP, NULL, &on_hangup);
    inheritance->ignores_hangup = on_hangup.sa_handler == SIG_IGN;

    getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){inheritance->descriptors.rlim_max,
                                              inheritance->descriptors.rlim_max});
}

void inheritance_take_the_rest(struct inheritance *inheritance)
{
    sigfillset(&inheritance->forwarded);
    sigprocmask(SIG_BLOCK, &inheritance->forwarded, NULL); /* a fault of ours still ends us */
    for (size_t i = 0; i < COUNT_OF(timer_kinds); i++)
        setitimer(timer_kinds[i], &(struct itimerval){0}, &inheritance->timers[i]);
    prctl(PR_GET_PDEATHSIG, &inheritance->parent_death_signal);
}

void inheritance_restore(const struct inheritance *inheritance)
{
    setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    for (size_t i = 0; i < COUNT_OF(timer_kinds); i++)
        setitimer(timer_kinds[i], &inheritance->timers[i], NULL);
    if (inheritance->parent_death_signal == SIGKILL) /* any other is passed on */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}
