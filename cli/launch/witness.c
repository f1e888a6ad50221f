#include "cli/launch/witness.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/apart.h"

#define NAME "signal-witness"
#define LOOK_EVERY_NS (50 * NS_PER_MS) /* only a parent is told that a process has continued */

/* In memory that both processes share. */
struct testimony {
    _Atomic int64_t end_ns;
};

struct order {
    enum { ORDER_WATCH, ORDER_FORWARD, ORDER_START_WAKING, ORDER_STOP_WAKING } kind;
    int pid;
    struct caught signal;
    int64_t quiet_ns;
};

enum { AT_ORDERS, AT_SIGNALS, AT_COMMAND, AT_COUNT };

struct watch {
    struct pollfd fds[AT_COUNT];
    int parent;
    bool is_waking;
    struct relay relay;
};

/* `pkill -f mssample` must miss the witness, and `pkill -f train.py` must hit it. */
static void take_name(char **argv, char **command)
{
    size_t room = (size_t)(command[0] - argv[0]);

    prctl(PR_SET_NAME, NAME);
    memset(argv[0], 0, room);
    memcpy(argv[0], NAME, room > strlen(NAME) ? strlen(NAME) : room - 1);
}

/* One that can't be read counts as stopped, so the shell's `fg` is waited for. */
static bool is_stopped(int pid)
{
    char text[128];

    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    ssize_t len = read(fd, text, sizeof text - 1);
    close(fd);
    text[max64(0, len)] = '\0';
    const char *name_end = strrchr(text, ')');
    return !name_end || strncasecmp(name_end, ") T", 3) == 0;
}

static void take_orders(struct watch *watch)
{
    struct order order;
    ssize_t len;

    while ((len = read(watch->fds[AT_ORDERS].fd, &order, sizeof order)) == sizeof order) {
        if (order.kind == ORDER_WATCH) {
            watch->relay.command_pid = order.pid;
            watch->fds[AT_COMMAND].fd = (int)syscall(SYS_pidfd_open, order.pid, 0);
        } else if (order.kind == ORDER_FORWARD) {
            relay_offer(&watch->relay, &order.signal, order.quiet_ns);
        } else {
            watch->is_waking = order.kind == ORDER_START_WAKING;
        }
    }
    if (len == 0)
        _exit(0);
}

/* True if the witness may itself have been stopped until now. */
static bool take_signals(struct watch *watch)
{
    struct signalfd_siginfo info;
    bool was_continued = false;

    while (read(watch->fds[AT_SIGNALS].fd, &info, sizeof info) == sizeof info) {
        struct caught signal = caught_from(&info);
        was_continued |= signal.number == SIGCONT;
        if (signal.sender_pid != watch->parent)
            relay_see(&watch->relay, &signal);
    }
    return was_continued;
}

static _Noreturn void keep_watch(int parent, struct testimony *testimony)
{
    static struct watch watch;
    int64_t due_ns = INT64_MAX;
    sigset_t all;

    sigfillset(&all);
    watch.parent = parent;
    watch.fds[AT_ORDERS] = (struct pollfd){STDIN_FILENO, POLLIN};
    watch.fds[AT_SIGNALS] = (struct pollfd){signalfd(-1, &all, SFD_NONBLOCK), POLLIN};
    watch.fds[AT_COMMAND] = (struct pollfd){-1, POLLIN};
    for (;;) {
        struct timespec timeout = clock_timespec(max64(0, due_ns - clock_now_ns()));
        ppoll(watch.fds, AT_COUNT, due_ns == INT64_MAX ? NULL : &timeout, NULL);
        int64_t now_ns = clock_now_ns();
        take_orders(&watch);
        bool was_continued = take_signals(&watch);
        if (watch.fds[AT_COMMAND].revents) {
            testimony->end_ns = was_continued ? UNKNOWN : now_ns;
            watch.fds[AT_COMMAND].fd = -1;
        }
        due_ns = relay_advance(&watch.relay, now_ns);
        if (watch.is_waking && !is_stopped(watch.relay.command_pid))
            kill(parent, SIGCONT);
        if (watch.is_waking)
            due_ns = min64(due_ns, now_ns + LOOK_EVERY_NS);
    }
}

void witness_start(struct witness *witness, char **argv, char **command)
{
    struct testimony *testimony =
        mmap(NULL, sizeof *testimony, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_SHARED, -1, 0);
    int parent = getpid();
    int ends[2];

    *witness = (struct witness){0};
    if (testimony == MAP_FAILED)
        return;
    testimony->end_ns = UNKNOWN;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        int pid = fork();
        if (pid == 0) {
            take_name(argv, command);
            dup2(ends[0], STDIN_FILENO);
            apart_close_from(STDOUT_FILENO, ends[1]);
            keep_watch(parent, testimony);
        }
        close(ends[0]);
        if (pid > 0) {
            *witness = (struct witness){pid, ends[1], testimony};
            return;
        }
        close(ends[1]);
    }
    munmap(testimony, sizeof *testimony);
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    close(witness->pipe);
    munmap(witness->testimony, sizeof *witness->testimony);
    witness->pid = 0;
}

static bool give(const struct witness *witness, struct order order)
{
    return witness->pid && write(witness->pipe, &order, sizeof order) == sizeof order;
}

void witness_watch(const struct witness *witness, int command_pid)
{
    give(witness, (struct order){ORDER_WATCH, command_pid});
}

void witness_forward(const struct witness *witness, int command_pid, const struct caught *signal,
                     int64_t quiet_ns)
{
    if (!give(witness, (struct order){ORDER_FORWARD, .signal = *signal, .quiet_ns = quiet_ns}))
        caught_send(signal, command_pid);
}

void witness_set_waking(const struct witness *witness, bool is_on)
{
    give(witness, (struct order){is_on ? ORDER_START_WAKING : ORDER_STOP_WAKING});
}

int64_t witness_end_ns(const struct witness *witness)
{
    return witness->pid ? witness->testimony->end_ns : UNKNOWN;
}
