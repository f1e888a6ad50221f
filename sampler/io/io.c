/* Each process's bytes read and written, told apart from those of children that it waited for. */
#include <errno.h>

#include "sampler/accounts/accounts.h"

enum { OWN_IO_THREADS_MAX = 64 };

struct process_io {
    struct held file;
    bool is_known, is_denied;
    bool is_moving; /* it had grown at the last read */
    int64_t cpu_at_read_ns;
};

DEFINE_STATE(tree_is_known, bool, SOURCE_IO)
DEFINE_PART(io_of, struct process_io, process, OF_PROCESS, SOURCE_IO)

static int read_io_file(struct tick *tick, struct proc_path path, struct held *held,
                        struct task_io *io)
{
    struct span text;
    int status = proc_read(&tick->files, path, held, HOLD_IF_ANY, &text);
    if (status == 0 && (status = procfs_parse_io(text, io)) == 0)
        for (int i = 0; i < IO_COUNT; i++)
            io->bytes[i] = min64(io->bytes[i], INT64_MAX / 1024);
    return status;
}

static bool sum_threads(struct tick *tick, struct process *process, struct task_io *sum)
{
    if (!process->main || process_thread_count(process) > OWN_IO_THREADS_MAX)
        return false;
    *sum = (struct task_io){0};
    EACH_THREAD (thread, process) {
        struct task_io io;
        if (read_io_file(tick, (struct proc_path){process->pid, thread->tid, "io", false}, NULL,
                         &io))
            return false;
        for (int i = 0; i < IO_COUNT; i++)
            sum->bytes[i] += io.bytes[i];
    }
    return true;
}

/* PID/io holds the process's own bytes and its waited-for children's in one figure. Where a child
 * may have been added, the threads' files tell the two apart. */
static void read_io(struct tick *tick, struct process *process, bool is_zombie)
{
    const struct accounts *accounts = accounts_of(process);
    struct process_io *io = io_of(process);
    struct task_io whole, threads;
    int64_t grown[IO_COUNT];
    int status = read_io_file(tick, (struct proc_path){.pid = process->pid, .name = "io"},
                              &io->file, &whole);

    if (status) {
        /* An exiting process's files become root's. Its parent will have its bytes. */
        if (status == -ESRCH || is_zombie ||
            (status == -EACCES && !process_has_memory(tick, process)))
            return;
        io->is_denied = status == -EACCES || status == -EPERM || status == -ENOENT;
        process_mark_changed(process);
        process_report_unreadable(tick, process, "io", status);
        return;
    }
    if (!io->is_known)
        process_mark_changed(process);
    io->is_known = true;
    io->is_moving = false;
    for (int i = 0; i < IO_COUNT; i++) {
        grown[i] = max64(0, whole.bytes[i] - accounts->own[ACCOUNT_IO + i] -
                                accounts->reaped[ACCOUNT_IO + i]);
        io->is_moving |= grown[i] > 0;
    }
    bool may_hold_children = process->children.count || accounts->is_expecting ||
                             (accounts->reaped_tick && accounts->reaped_tick >= tick->number - 1);
    bool is_split = io->is_moving && may_hold_children && sum_threads(tick, process, &threads);
    struct task_stat stat;

    /* Then all depends on whether it has waited for one, which it may have since `stat` was read.
     */
    if (io->is_moving && may_hold_children && !is_split &&
        proc_read_stat(&tick->files, process->pid, &stat) == 0 &&
        stat.start_ticks == process->start_ticks)
        accounts_take_children(tick, process, &stat);
    for (enum account account = ACCOUNT_IO, i = 0; i < (int)IO_COUNT; account++, i++) {
        int64_t own = grown[i];
        if (is_split)
            own = clamp64(threads.bytes[i] - accounts->own[account], 0, grown[i]);
        else if (may_hold_children && accounts->reaped_tick >= tick->number - 1)
            own = 0;
        accounts_raise_reaped(tick, process, account, accounts->reaped[account] + grown[i] - own);
        accounts_raise_own(process, account, accounts->own[account] + own);
    }
}

static bool io_glance(struct tick *tick, struct process *process)
{
    return process->ran_tick == tick->number && process->state == PROCESS_LIVING &&
           io_of(process)->is_moving &&
           accounts_of(process)->own[ACCOUNT_CPU] > io_of(process)->cpu_at_read_ns;
}

static void io_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    if (news->kind == TASK_INSPECTED && !io_of(process)->is_denied) {
        read_io(tick, process, task_stat_is_zombie(news->stat));
        io_of(process)->cpu_at_read_ns = accounts_of(process)->own[ACCOUNT_CPU];
    } else if (news->kind == TASK_EXECED) {
        io_of(process)->is_denied = false;
    } else if (news->kind == TASK_ENDED) {
        proc_release(&tick->files, &io_of(process)->file);
    } else if (news->kind == TASK_REAPED && news->io) {
        *tree_is_known(tick) = true;
    }
}

/* A counter that nothing could be read into is unknown, and not zero. */
static void io_append(struct tick *tick)
{
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link) {
        const struct process_io *io = io_of(process);
        *tree_is_known(tick) |= io->is_known && !process->is_closed;
        for (enum account account = ACCOUNT_IO; account < ACCOUNT_COUNT && !process->is_closed;
             account++) {
            if (io->is_known && !io->is_denied)
                accounts_append(tick, process, account);
            else
                store_set(tick->store, process->entity, account_metrics[account], UNKNOWN);
        }
    }
    for (enum account account = ACCOUNT_IO; account < ACCOUNT_COUNT; account++) {
        if (*tree_is_known(tick))
            store_add(tick->store, tick->tree->entity, account_metrics[account], 0);
        else
            store_set(tick->store, tick->tree->entity, account_metrics[account], UNKNOWN);
    }
}

const struct source io_source = {.state_bytes = sizeof(bool),
                                 .part_bytes = {sizeof(struct process_io)},
                                 .glance = io_glance,
                                 .on_process = io_on_process,
                                 .append = io_append};
