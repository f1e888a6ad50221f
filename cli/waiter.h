/* Sleeps until the next tick, a signal, or the end of a process. */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include "cli/neighbours.h"
#include "cli/stall.h"

enum { WAKE_TIME = 0, WAKE_PROCESS_ENDED = -1 };

struct waiter {
    struct live *live;
    struct pollfd fds[2]; /* signals, and a process */
    struct neighbours neighbours;
    struct stall stall;
};

/* The signals must be blocked. Call waiter_close even if it fails. */
int waiter_open(struct waiter *waiter, struct live *live, const struct arguments *arguments,
                sigset_t signals);
void waiter_close(struct waiter *waiter);
/* Call before any thread starts. */
void waiter_make_room_for_descriptors(const struct waiter *waiter);
/* Replaces the process that it watches. -ESRCH if it is gone; other failures mean no pidfd here. */
int waiter_watch(struct waiter *waiter, int pid);
/* Takes the sample that is due, if any. Returns a signal's number, or a WAKE_ value. */
int waiter_wait(struct waiter *waiter);
/* The steps of waiter_wait, for a loop that has work between them. The sleep is true if a signal
 * has come. */
bool waiter_sleep(struct waiter *waiter, int64_t until_ns);
/* False if none is pending. */
bool waiter_take_signal(struct waiter *waiter, struct signalfd_siginfo *signal);
void waiter_advance(struct waiter *waiter, int64_t now_ns);
/* What SIGUSR1 asks for. */
void waiter_dump_now(struct waiter *waiter);
