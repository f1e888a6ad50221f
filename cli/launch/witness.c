#include "cli/launch/witness.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/apart.h"

#define NAME "signal-witness"
#define PATIENCE_NS (50 * NS_PER_MS) /* a batch system signals a job's processes one by one */

struct order {
    int pid, signal;
};

/* `pkill -f mssample` must miss the witness, and `pkill -f train.py` must hit it. */
static void take_name(char **argv, char **command)
{
    size_t room = (size_t)(command[0] - argv[0]);

    prctl(PR_SET_NAME, NAME);
    memset(argv[0], 0, room);
    memcpy(argv[0], NAME, room > strlen(NAME) ? strlen(NAME) : room - 1);
}

static _Noreturn void watch(void)
{
    const struct timespec patience = clock_timespec(PATIENCE_NS);
    struct order order;
    sigset_t one;

    while (read(STDIN_FILENO, &order, sizeof order) == sizeof order) {
        sigemptyset(&one);
        sigaddset(&one, order.signal);
        if (sigtimedwait(&one, NULL, &patience) != order.signal || getpgid(order.pid) != getpgrp())
            kill(order.pid, order.signal);
    }
    _exit(0);
}

void witness_start(struct witness *witness, char **argv, char **command)
{
    int ends[2];

    *witness = (struct witness){0};
    if (pipe2(ends, O_CLOEXEC))
        return;
    int pid = fork();
    if (pid == 0) {
        take_name(argv, command);
        dup2(ends[0], STDIN_FILENO);
        apart_close_from(STDOUT_FILENO, ends[1]);
        watch();
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return;
    }
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *witness = (struct witness){pid, ends[1]};
}

void witness_forward(const struct witness *witness, int command_pid, int signal)
{
    struct order order = {command_pid, signal};

    if (!witness->pid || write(witness->pipe, &order, sizeof order) != sizeof order)
        kill(command_pid, signal);
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    close(witness->pipe);
    witness->pid = 0;
}
