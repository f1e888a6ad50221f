/* mssample as the parent of the command, its orphans and the witness. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/launch/launch.h"
#include "cli/launch/mimic.h"

/* The rate and the burst of last looks at orphans that no sample has seen. */
#define LOOK_EVERY_NS (10 * NS_PER_MS)
#define LOOKS_AT_ONCE 16

/* So that a flood can't stop the ticks, or the exit. */
enum { REAPS_AT_ONCE = 64, LAST_ROUNDS_MAX = 1024 };

static void note_end(struct launch *launch, int wait_status)
{
    struct ending *ending = launch->ending;

    ending->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : UNKNOWN;
    ending->exit_code =
        WIFSIGNALED(wait_status) ? EXIT_SIGNALLED + ending->signal : WEXITSTATUS(wait_status);
    launch->pid = 0;
}

/* The child that has news of this kind, or 0. `pid` may be 0, for any. */
static int child_with(int pid, int options, int *status)
{
    siginfo_t child = {0};

    waitid(pid ? P_PID : P_ALL, (id_t)pid, &child, options | WNOHANG | __WALL);
    /* It asked its parent to trace it. Every wait reports that, and it is neither end nor stop. */
    if (child.si_pid && child.si_code == CLD_TRAPPED) {
        syscall(SYS_ptrace, PTRACE_DETACH, child.si_pid, 0L,
                child.si_status == SIGTRAP ? 0L : child.si_status);
        raise(SIGCHLD); /* for the news behind it */
        return 0;
    }
    if (status)
        *status = child.si_status;
    return child.si_pid;
}

/* A last look costs more than a fork, so in a storm of orphans their pids would run out. */
static bool is_stormy(const struct launch *launch)
{
    return launch->looks_paid_ns - clock_now_ns() > LOOKS_AT_ONCE * LOOK_EVERY_NS;
}

static void count_look(struct launch *launch)
{
    int64_t now_ns = clock_now_ns();

    if (!is_stormy(launch))
        launch->looks_paid_ns = max64(launch->looks_paid_ns, now_ns) + LOOK_EVERY_NS;
}

/* At once, since a job may wait for an orphan's pid to go, or need it for a fork. True if there
 * may be more. */
static bool reap(struct launch *launch)
{
    for (int count = 0; count < REAPS_AT_ONCE; count++) {
        if (is_stormy(launch) && live_reap_unseen(launch->live, launch->pid, REAPS_AT_ONCE))
            return true;
        int pid = child_with(0, WEXITED | WNOWAIT, NULL);
        if (!pid)
            return false;
        count_look(launch);
        if (pid == launch->witness.pid)
            witness_stop(&launch->witness);
        else if (pid == launch->pid)
            note_end(launch, live_reap(launch->live, pid));
        else
            live_reap(launch->live, pid);
    }
    return true;
}

static void follow_stops(struct launch *launch)
{
    int signal;

    /* It was stopped with the group, and mssample alone was continued. */
    if (launch->witness.pid && child_with(launch->witness.pid, WSTOPPED, NULL))
        kill(launch->witness.pid, SIGCONT);
    if (launch->pid && child_with(launch->pid, WSTOPPED, &signal)) {
        signals_take(launch); /* a CONT would discard the stop signals among them */
        mimic_stop(&launch->witness, signal);
        launch->has_mimicked_stop = true;
    }
}

void children_attend(struct launch *launch)
{
    launch->has_child_news = reap(launch);
    follow_stops(launch);
}

void children_reap_the_rest(struct launch *launch)
{
    for (int round = 0; round < LAST_ROUNDS_MAX && reap(launch); round++)
        continue;
}

bool command_has_ended(const struct launch *launch)
{
    return !launch->pid || child_with(launch->pid, WEXITED | WNOWAIT, NULL);
}
