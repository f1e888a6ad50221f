/* Runs a command, and samples its tree until it ends. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/mssample.h"
#include "base/clock.h"
#include "base/error.h"
#include "cli/console.h"
#include "cli/follow.h"
#include "cli/launch/witness.h"
#include "cli/waiter.h"

struct launch {
    struct live *live;
    struct waiter waiter;
    struct witness witness;
    struct ending *ending;
    int pid; /* 0 once it has ended */
};

/* With vfork, the command's ru_maxrss would start at all of ours. */
static int spawn(struct launch *launch, char **command, const struct inheritance *inheritance)
{
    int report[2];
    int cause = 0;

    if (pipe2(report, O_CLOEXEC))
        return error_system(error_from_errno(), "can't start %s", command[0]);
    launch->pid = fork();
    if (launch->pid == 0) {
        inheritance_restore(inheritance);
        execvp(command[0], command);
        cause = errno;
        _exit(write(report[1], &cause, sizeof cause) > 0 && cause == ENOENT ? EXIT_NOT_FOUND
                                                                            : EXIT_CANNOT_RUN);
    }
    int status =
        launch->pid < 0 ? error_system(error_from_errno(), "can't start %s", command[0]) : 0;
    close(report[1]);
    launch->ending->never_ran = read(report[0], &cause, sizeof cause) > 0;
    close(report[0]);
    if (launch->ending->never_ran) {
        error_system(-cause, "can't run %s", command[0]);
        rings_warn(launch->live->rings, "%s", error_message());
    }
    return status;
}

/* The other end of a pipe must see the command close it. */
static void let_go_of_pipes(const struct config *config)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    if (!config->summary) /* which may be /dev/stdout */
        dup2(null, STDOUT_FILENO);
    close(null);
}

static void note_end(struct launch *launch, int wait_status)
{
    struct ending *ending = launch->ending;

    ending->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : UNKNOWN;
    ending->exit_code =
        WIFSIGNALED(wait_status) ? EXIT_SIGNALLED + ending->signal : WEXITSTATUS(wait_status);
    launch->pid = 0;
}

/* At once, since a job may wait for an orphan's pid to go. Each gets a last look first. */
static void reap(struct launch *launch)
{
    for (siginfo_t child = {0};
         waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && child.si_pid;
         child.si_pid = 0) {
        int wait_status = 0;
        if (child.si_pid == launch->witness.pid)
            witness_stop(&launch->witness);
        else
            wait_status = live_reap(launch->live, child.si_pid);
        if (child.si_pid == launch->pid)
            note_end(launch, wait_status);
        live_advance(launch->live, launch->pid ? clock_now_ns() : 0);
    }
}

static void report_survivors(struct live *live)
{
    enum { LISTED = 5 };
    struct buffer list = {0};
    size_t count = 0;

    const struct store *store = rings_read(live->rings);
    LIST_EACH (struct entity, process, &store->living, link)
        if (process->is.scope == SCOPE_PROCESS && ++count <= LISTED)
            buffer_printf(&list, "%s%s (%d)", count > 1 ? ", " : "", process->is.name,
                          process->is.id);
    rings_unlock(live->rings);
    if (count)
        rings_warn(live->rings,
                   "the command left %zu process%s still running, counted up to now: %s%s", count,
                   count == 1 ? "" : "es", buffer_text(&list), count > LISTED ? ", …" : "");
    buffer_free(&list);
}

static void wait_for_command(struct launch *launch)
{
    struct live *live = launch->live;
    bool was_sampling = live->is_sampling;

    while (launch->pid) {
        int event = waiter_wait(&launch->waiter);
        if (event == SIGCHLD)
            reap(launch);
        else if (event > 0)
            witness_forward(&launch->witness, launch->pid, event);
        if (event == SIGUSR1)
            waiter_dump_now(&launch->waiter);
        if (was_sampling && !live->is_sampling)
            live_leave_job(live);
        was_sampling = live->is_sampling;
    }
    witness_stop(&launch->witness);
    live_stop(live, clock_now_ns());
    if (was_sampling)
        report_survivors(live);
}

int follow_command(struct live *live, struct server *server, const struct arguments *arguments,
                   const struct inheritance *inheritance, struct ending *ending)
{
    struct launch launch = {.live = live, .ending = ending};
    struct buffer folders = {0};
    sigset_t signals = inheritance->forwarded;

    sigaddset(&signals, SIGCHLD);
    int status = waiter_open(&launch.waiter, live, signals);
    if (status) {
        waiter_close(&launch.waiter);
        return status;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    witness_start(&launch.witness, arguments->all, arguments->after_dashes);
    live_prepare_launch(live, launch.witness.pid, &folders);
    if (folders.len && !folders.failed)
        setenv(MSS_EVENTS_ENV, buffer_text(&folders), 1);
    buffer_free(&folders);

    int64_t start_ns = clock_now_ns();
    status = spawn(&launch, arguments->after_dashes, inheritance);
    if (status == 0) {
        let_go_of_pipes(&live->config);
        waiter_make_room_for_descriptors(&launch.waiter);
        if (live_start_launched(live, launch.pid, start_ns))
            rings_warn(live->rings, "%s; the command runs on, unsampled", error_message());
        if (server_start(server))
            rings_warn(live->rings, "%s", error_message());
        wait_for_command(&launch);
    }
    witness_stop(&launch.witness);
    waiter_close(&launch.waiter);
    return status;
}
