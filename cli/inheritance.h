/* What mssample changes of the state that it was started with, and a command must get back. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
    struct rlimit descriptors;
    sigset_t forwarded;
    bool ignores_hangup;
};

/* Blocks the signals that the loops read from a descriptor, and raises the descriptor limit. */
void inheritance_take_over(struct inheritance *inheritance);
/* Safe between fork and exec. */
void inheritance_restore(const struct inheritance *inheritance);
