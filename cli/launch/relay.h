/* Decides which signals are passed on to the command, and sends them.
 *
 * A signal sent to the process group or the cgroup reaches the command by itself, and one sent to
 * mssample alone does not, but the two look alike. So each of mssample's waits a little for a
 * twin at the witness. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/signalfd.h>

struct caught {
    int number, code, sender_pid;
    unsigned sender_uid;
    uint64_t value;
    int64_t read_ns;
};

struct caught_list {
    size_t count;
    struct caught items[4096];
};

struct relay {
    int command_pid;
    struct caught_list waiting; /* mssample's */
    struct caught_list seen;    /* the witness's */
};

struct caught caught_from(const struct signalfd_siginfo *info);
void caught_send(const struct caught *signal, int pid);

/* mssample got a signal, some time after `quiet_ns`. */
void relay_offer(struct relay *relay, const struct caught *signal, int64_t quiet_ns);
/* The witness got one. */
void relay_see(struct relay *relay, const struct caught *signal);
/* Sends those whose twin has not come. Returns when to call again. */
int64_t relay_advance(struct relay *relay, int64_t now_ns);
