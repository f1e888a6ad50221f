#include "cli/launch/relay.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define PATIENCE_NS (50 * NS_PER_MS) /* a batch system signals a job's processes one by one */
#define TWIN_LASTS_NS NS_PER_S

struct caught caught_from(const struct signalfd_siginfo *info)
{
    return (struct caught){.number = (int)info->ssi_signo,
                           .code = info->ssi_code,
                           .sender_pid = (int)info->ssi_pid,
                           .sender_uid = info->ssi_uid,
                           .value = info->ssi_ptr,
                           .read_ns = clock_now_ns()};
}

void caught_send(const struct caught *signal, int pid)
{
    siginfo_t info = {.si_signo = signal->number, .si_code = signal->code};

    info.si_pid = signal->sender_pid;
    info.si_uid = signal->sender_uid;
    memcpy(&info.si_value, &signal->value, sizeof info.si_value);
    /* The kernel lets only a queued signal keep its sender and its value. */
    if (signal->code >= 0 || syscall(SYS_rt_sigqueueinfo, pid, signal->number, &info))
        kill(pid, signal->number);
}

static void remove_at(struct caught_list *list, size_t at)
{
    memmove(&list->items[at], &list->items[at + 1], (--list->count - at) * sizeof *list->items);
}

static bool is_full(const struct caught_list *list)
{
    return list->count == COUNT_OF(list->items);
}

/* Returns where the last one was, or -1. Only real-time signals are counted: several of another
 * may have merged into one on either side. */
static int64_t remove_twins(struct caught_list *list, const struct caught *signal)
{
    int64_t found = -1;

    for (size_t at = 0; at < list->count && (found < 0 || signal->number < SIGRTMIN);) {
        const struct caught *each = &list->items[at];
        if (each->number == signal->number && each->value == signal->value &&
            (each->sender_pid == signal->sender_pid ||
             max64(each->read_ns - signal->read_ns, signal->read_ns - each->read_ns) <
                 PATIENCE_NS)) {
            remove_at(list, at);
            found = (int64_t)at;
        } else {
            at++;
        }
    }
    return found;
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* CONT discards a pending stop, and a stop a pending CONT, so that one's twin may never come. */
static void drop_overruled(struct caught_list *list, size_t count, int number)
{
    while (count-- > 0) {
        int earlier = list->items[count].number;
        if (number == SIGCONT ? is_stop(earlier) : is_stop(number) && earlier == SIGCONT)
            remove_at(list, count);
    }
}

static bool is_from_terminal(const struct caught *signal)
{
    int number = signal->number;

    return signal->code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number));
}

/* For a signal that the whole group got. A command may have made a group of its own, as `timeout`
 * does. In mssample's place as the leader, it would have stayed where the terminal reaches it. */
static void follow_out_of_group(const struct relay *relay, const struct caught *signal)
{
    int pid = relay->command_pid;
    int group = getpgid(pid);

    if (group == getpgrp())
        return;
    if (group == pid && getpgrp() == getppid() &&
        (is_from_terminal(signal) || signal->number == SIGCONT))
        kill(-group, signal->number);
    else
        caught_send(signal, pid);
}

static void send_oldest(struct relay *relay)
{
    caught_send(&relay->waiting.items[0], relay->command_pid);
    remove_at(&relay->waiting, 0);
}

void relay_offer(struct relay *relay, const struct caught *signal, int64_t quiet_ns)
{
    /* These never came to mssample, and must not swallow one that does. */
    while (relay->seen.count && relay->seen.items[0].read_ns < quiet_ns - TWIN_LASTS_NS)
        remove_at(&relay->seen, 0);
    size_t earlier = 0;
    while (earlier < relay->seen.count && relay->seen.items[earlier].read_ns < signal->read_ns)
        earlier++;
    int64_t twin = is_from_terminal(signal) ? -1 : remove_twins(&relay->seen, signal);
    drop_overruled(&relay->seen, twin >= 0 ? (size_t)twin : earlier, signal->number);
    if (twin >= 0 || is_from_terminal(signal)) {
        drop_overruled(&relay->waiting, relay->waiting.count, signal->number);
        follow_out_of_group(relay, signal);
        return;
    }
    if (is_full(&relay->waiting))
        send_oldest(relay);
    relay->waiting.items[relay->waiting.count++] = *signal;
}

void relay_see(struct relay *relay, const struct caught *signal)
{
    if (is_from_terminal(signal)) /* which always signals a whole group */
        return;
    int64_t at = remove_twins(&relay->waiting, signal);
    if (at >= 0) {
        drop_overruled(&relay->waiting, (size_t)at, signal->number);
        follow_out_of_group(relay, signal);
        return;
    }
    if (is_full(&relay->seen))
        remove_at(&relay->seen, 0);
    relay->seen.items[relay->seen.count++] = *signal;
}

int64_t relay_advance(struct relay *relay, int64_t now_ns)
{
    while (relay->waiting.count && now_ns >= relay->waiting.items[0].read_ns + PATIENCE_NS)
        send_oldest(relay);
    return relay->waiting.count ? relay->waiting.items[0].read_ns + PATIENCE_NS : INT64_MAX;
}
