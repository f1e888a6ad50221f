/* What the files that run a command share. */
#pragma once

#include "cli/follow.h"
#include "cli/launch/witness.h"
#include "cli/waiter.h"

struct launch {
    struct live *live;
    struct waiter waiter;
    struct witness witness;
    struct ending *ending;
    int pid;               /* 0 once it has ended */
    sigset_t early;        /* pending before the command existed, so it has not had them */
    int64_t quiet_ns;      /* when no signal was last pending */
    int64_t continued_ns;  /* when a CONT last ended a stop that was not the command's */
    int64_t looks_paid_ns; /* when the last looks so far are within their rate */
    bool has_child_news, wants_dump, saw_ctrl_c, has_mimicked_stop;
};

/* signals.c */
/* Sleeps until a tick or a signal, and passes on those that are the command's. */
void signals_await(struct launch *launch);
void signals_take(struct launch *launch);

/* children.c */
/* Waits for those that have ended, and stops if the command has. */
void children_attend(struct launch *launch);
/* Once the command has ended, for the orphans that ended before it. */
void children_reap_the_rest(struct launch *launch);
/* Even if it has not been waited for. */
bool command_has_ended(const struct launch *launch);
