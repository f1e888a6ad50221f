#include "cli/inheritance.h"

#include "base/base.h"

void inheritance_take_over(struct inheritance *inheritance)
{
    static const int forwarded[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction on_hangup;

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

void inheritance_restore(const struct inheritance *inheritance)
{
    setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}
