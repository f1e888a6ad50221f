/* Passes signals on to the command, once.
 *
 * A signal sent to the process group or the cgroup reaches the command by itself, and one sent to
 * mssample alone does not, but the two look alike. The witness is a sleeping child beside the
 * command: if it got the signal too, so did the command. */
#pragma once

struct witness {
    int pid, pipe; /* pid is 0 if there is none, and then every signal is passed on */
};

/* The signals must be blocked. `argv` is the program's own, and `command` the part of it after the
 * dashes. */
void witness_start(struct witness *witness, char **argv, char **command);
/* Never waits. */
void witness_forward(const struct witness *witness, int command_pid, int signal);
void witness_stop(struct witness *witness);
