#include "cli/launch/mimic.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void suffer(int signal)
{
    sigset_t one, before;

    sigemptyset(&one);
    sigaddset(&one, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &one, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool may_have_job_control(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (terminal < 0)
        return false;
    close(terminal);
    return getsid(0) != getpgrp();
}

void mimic_stop(const struct witness *witness, int signal)
{
    /* With no shell to tell, it is better to go on sampling the rest of the tree. */
    if (signal == SIGSTOP && !may_have_job_control())
        return;
    witness_set_waking(witness, true);
    suffer(signal);
    witness_set_waking(witness, false);
}

void mimic_death(int signal)
{
    suffer(signal);
}
