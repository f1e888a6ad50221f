#include "cli/waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/hurry.h"

enum { AT_SIGNALS, AT_PROCESS };

int waiter_open(struct waiter *waiter, struct live *live, const struct arguments *arguments,
                sigset_t signals)
{
    *waiter = (struct waiter){.live = live, .fds = {{-1, POLLIN}, {-1, POLLIN}}};
    waiter->fds[AT_SIGNALS].fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return waiter->fds[AT_SIGNALS].fd < 0 ? error_system(error_from_errno(), "can't take signals")
                                          : stall_parse(&waiter->stall, arguments, &live->config);
}

void waiter_close(struct waiter *waiter)
{
    for (size_t i = 0; i < COUNT_OF(waiter->fds); i++)
        if (waiter->fds[i].fd >= 0)
            close(waiter->fds[i].fd);
    neighbours_close(&waiter->neighbours);
}

/* Once a process has threads, each doubling of its table sleeps for tens of milliseconds. */
void waiter_make_room_for_descriptors(const struct waiter *waiter)
{
    int highest = fcntl(waiter->fds[AT_SIGNALS].fd, F_DUPFD_CLOEXEC,
                        live_facts(waiter->live).descriptors - 1);
    if (highest >= 0)
        close(highest);
}

int waiter_watch(struct waiter *waiter, int pid)
{
    struct pollfd *process = &waiter->fds[AT_PROCESS];

    if (process->fd >= 0)
        close(process->fd);
    process->fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return process->fd < 0 ? error_from_errno() : 0;
}

bool waiter_sleep(struct waiter *waiter, int64_t until_ns)
{
    live_sleep(waiter->live, waiter->fds, COUNT_OF(waiter->fds), until_ns);
    return waiter->fds[AT_SIGNALS].revents;
}

bool waiter_take_signal(struct waiter *waiter, struct signalfd_siginfo *signal)
{
    if (read(waiter->fds[AT_SIGNALS].fd, signal, sizeof *signal) != sizeof *signal)
        return false;
    hurry_note_signal((int)signal->ssi_signo);
    return true;
}

void waiter_advance(struct waiter *waiter, int64_t now_ns)
{
    live_advance(waiter->live, now_ns);
    neighbours_watch(&waiter->neighbours, waiter->live);
    stall_watch(&waiter->stall, waiter->live);
}

int waiter_wait(struct waiter *waiter)
{
    struct signalfd_siginfo signal;

    bool has_signal = waiter_sleep(waiter, INT64_MAX);
    waiter_advance(waiter, clock_now_ns());
    if (has_signal && waiter_take_signal(waiter, &signal))
        return (int)signal.ssi_signo;
    return waiter->fds[AT_PROCESS].revents ? WAKE_PROCESS_ENDED : WAKE_TIME;
}

void waiter_dump_now(struct waiter *waiter)
{
    struct live *live = waiter->live;
    int64_t now_ns = clock_now_ns();

    /* With a long interval, there might otherwise be nothing recent to write. */
    if (live->is_sampling && now_ns - live->sampled_ns > NS_PER_S)
        live_sample(live, now_ns);
    outputs_flush(&live->outputs);
}
