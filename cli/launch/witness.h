/* A sleeping child beside the command, for what mssample can't see by itself: whether a signal
 * also reached the command, and what the command does while mssample is stopped. */
#pragma once

#include "cli/launch/relay.h"

struct witness {
    int pid, pipe; /* pid is 0 if there is none, and then every signal is passed on */
    struct testimony *testimony;
};

/* The signals must be blocked. `argv` is the program's own, and `command` the part of it after the
 * dashes. */
void witness_start(struct witness *witness, char **argv, char **command);
void witness_stop(struct witness *witness);

/* None of these waits. */

void witness_watch(const struct witness *witness, int command_pid);
/* Passes on a signal that came after `quiet_ns`, unless the command got it too. */
void witness_forward(const struct witness *witness, int command_pid, const struct caught *signal,
                     int64_t quiet_ns);
/* While this is on, the witness sends mssample CONT whenever the command is not stopped. */
void witness_set_waking(const struct witness *witness, bool is_on);
/* When the command ended, or UNKNOWN. */
int64_t witness_end_ns(const struct witness *witness);
