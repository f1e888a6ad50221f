/* What mssample changes of the state that it was started with, and a command must get back. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/time.h>

struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
    struct rlimit descriptors;
    struct itimerval timers[3]; /* these and the next pass through exec, but not through fork */
    int parent_death_signal;
    sigset_t forwarded; /* what the loop reads from a descriptor */
    bool ignores_hangup;
};

/* Blocks the signals that the loop takes, and raises the descriptor limit. */
void inheritance_take_over(struct inheritance *inheritance);
/* Then, to launch a command: takes every other signal, and the timers that were meant for it. */
void inheritance_take_the_rest(struct inheritance *inheritance);
/* Safe between fork and exec. */
void inheritance_restore(const struct inheritance *inheritance);
