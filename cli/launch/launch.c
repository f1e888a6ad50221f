/* Runs a command, and samples its tree until it ends. */
#include "cli/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "api/mssample.h"
#include "base/clock.h"
#include "base/error.h"
#include "cli/console.h"
#include "cli/launch/descriptors.h"
#include "cli/outbox.h"

#define LATE_NS (200 * NS_PER_MS) /* more than a busy machine's delays */

/* With vfork, the command's ru_maxrss would start at all of ours. */
static int spawn(struct launch *launch, char **command, const struct inheritance *inheritance)
{
    int report[2];
    int cause = 0;

    if (pipe2(report, O_CLOEXEC))
        return error_system(error_from_errno(), "can't start %s", command[0]);
    sigpending(&launch->early);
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
    witness_watch(&launch->witness, launch->pid);
    close(report[1]);
    launch->ending->never_ran = read(report[0], &cause, sizeof cause) > 0;
    close(report[0]);
    if (launch->ending->never_ran) {
        error_system(-cause, "can't run %s", command[0]);
        rings_warn(launch->live->rings, "%s", error_message());
    }
    return status;
}

/* mssample may have been stopped when the command ended, and the witness not. */
static int64_t find_end_ns(struct launch *launch)
{
    struct live *live = launch->live;
    int64_t end_ns = witness_end_ns(&launch->witness);
    int64_t now_ns = clock_now_ns();

    if (end_ns != UNKNOWN)
        return now_ns - end_ns < LATE_NS ? now_ns : max64(end_ns, live->sampled_ns + NS_PER_US);
    if (live->is_sampling && launch->continued_ns - live->sampled_ns > LATE_NS &&
        now_ns - launch->continued_ns < LATE_NS)
        rings_warn(live->rings,
                   "mssample was stopped, so the command may have ended up to %s s earlier than "
                   "its wall time says",
                   text_fixed((now_ns - live->sampled_ns) / NS_PER_S + 1, 0).text);
    return now_ns;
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

static void sample_if_due(struct launch *launch)
{
    struct live *live = launch->live;
    bool was_sampling = live->is_sampling;
    int64_t now_ns = clock_now_ns();

    /* After the clock is read, so that no sample is later than the command's end. */
    if (command_has_ended(launch))
        return;
    waiter_advance(&launch->waiter, now_ns);
    if (launch->wants_dump)
        waiter_dump_now(&launch->waiter);
    launch->wants_dump = false;
    if (was_sampling && !live->is_sampling)
        live_leave_job(live);
}

static void wait_for_command(struct launch *launch)
{
    struct live *live = launch->live;

    while (launch->pid) {
        signals_await(launch);
        if (launch->has_child_news)
            children_attend(launch);
        sample_if_due(launch);
    }
    children_reap_the_rest(launch);
    signals_take(launch);
    launch->ending->is_by_ctrl_c = launch->saw_ctrl_c && launch->ending->signal == SIGINT;
    bool was_sampling = live->is_sampling;
    int64_t end_ns = find_end_ns(launch);
    witness_stop(&launch->witness);
    live_stop(live, end_ns);
    if (was_sampling)
        report_survivors(live);
}

int follow_command(struct live *live, struct server *server, const struct arguments *arguments,
                   const struct inheritance *inheritance, struct ending *ending)
{
    struct launch launch = {.live = live, .ending = ending};
    struct buffer folders = {0};
    int status = waiter_open(&launch.waiter, live, arguments, inheritance->forwarded);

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
        descriptors_let_go(&live->config);
        waiter_make_room_for_descriptors(&launch.waiter);
        outbox_allow_thread();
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
