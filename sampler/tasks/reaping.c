/* mssample as the parent of last resort: it waits for the command and its orphans. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "sampler/tasks/internal.h"

enum { IO_TRIES_MAX = 64, IO_TRIES_FOR_READS = 3 };

/* Adds `sign` times the figures of one of our threads, or with tid 0, of our whole process.
 * Returns the length of their text, or -1. */
static int64_t add_own_io(struct tick *tick, int tid, int sign, struct task_io *sum)
{
    struct proc_path path = {.pid = tick->files.own_pid, .tid = tid, .name = "io"};
    struct task_io io;
    struct span text;

    if (proc_read(&tick->files, path, NULL, HOLD_NEVER, &text) || procfs_parse_io(text, &io))
        return -1;
    for (int i = 0; i < IO_COUNT; i++)
        sum->bytes[i] += sign * io.bytes[i];
    return (int64_t)text.len;
}

static struct task_io less_other_threads(struct tick *tick, int self)
{
    struct proc_path path = {.pid = tick->files.own_pid, .name = "task"};
    struct buffer *ids = &tasks_of(tick)->ids;
    struct task_io less = {0};

    proc_list(&tick->files, path, ids);
    for (size_t i = 0; i < ids->len / sizeof(int); i++) {
        int tid = ((const int *)(void *)ids->data)[i];
        if (tid != self)
            add_own_io(tick, tid, -1, &less);
    }
    return less;
}

/* What our process's figures hold beyond its threads'. The writers go on writing meanwhile, so a
 * result counts once theirs are the same before and after it. */
static bool read_reaped_io(struct tick *tick, struct task_io *io)
{
    int self = gettid();
    struct task_io others = less_other_threads(tick, self);

    for (int tries = 0; tries < IO_TRIES_MAX; tries++) {
        struct task_io before = *io = others;
        int64_t text_len = add_own_io(tick, 0, 1, io);
        if (text_len < 0 || add_own_io(tick, self, -1, io) < 0)
            return false;
        io->bytes[IO_READ_ALL] += text_len; /* which the second read held, and not the first */
        others = less_other_threads(tick, self);
        /* A round of page reads never pauses, but puts the result off by only a few of them. */
        if (tries >= IO_TRIES_FOR_READS)
            before.bytes[IO_READ_ALL] = others.bytes[IO_READ_ALL];
        if (memcmp(&before, &others, sizeof others) == 0)
            break;
    }
    return true;
}

static bool read_reaped_io_since(struct tick *tick, const struct task_io *before,
                                 struct task_io *io)
{
    if (!read_reaped_io(tick, io))
        return false;
    for (int i = 0; i < IO_COUNT; i++)
        io->bytes[i] = max64(0, io->bytes[i] - before->bytes[i]);
    return true;
}

static int next_unseen(struct tick *tick, int spared_pid)
{
    siginfo_t child = {0};

    waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL);
    int pid = child.si_pid;
    return !pid || pid == spared_pid || tree_find(tick->tree, pid) ||
                   intmap_get(&tasks_of(tick)->strangers, pid)
               ? 0
               : pid;
}

int sampler_reap_unseen(struct sampler *sampler, int spared_pid, int most)
{
    struct tick *tick = sampler_tick(sampler);
    int pid = next_unseen(tick, spared_pid);
    struct task_io before, io;
    struct rusage usage;
    static const struct rusage no_usage;
    int count = 0;

    if (!pid)
        return 0;
    bool has_io = read_reaped_io(tick, &before);
    for (; pid && count < most && wait4(pid, NULL, __WALL, &usage) == pid; count++) {
        process_announce(tick, NULL, (struct news){TASK_REAPED, NULL, &usage});
        pid = next_unseen(tick, spared_pid);
    }
    if (has_io && read_reaped_io_since(tick, &before, &io))
        process_announce(tick, NULL, (struct news){TASK_REAPED, NULL, &no_usage, &io});
    return count;
}

int sampler_reap(struct sampler *sampler, int pid, int *wait_status)
{
    struct tick *tick = sampler_tick(sampler);
    struct process *process = tree_find(tick->tree, pid);
    struct task_io before, io;
    struct rusage usage;

    if (intmap_get(&tasks_of(tick)->strangers, pid)) {
        intmap_remove(&tasks_of(tick)->strangers, pid);
        waitpid(pid, wait_status, __WALL);
        return 0;
    }
    if (process)
        process_read(tick, process, true);
    if ((process = tree_follow(tick, pid)))
        process_announce(tick, process, (struct news){TASK_REAPING});
    /* The child's own I/O file is closed to its owner once it exits, but ours jumps by its bytes.
     */
    bool has_io = read_reaped_io(tick, &before);
    if (wait4(pid, wait_status, __WALL, &usage) < 0)
        return error_system(error_from_errno(), "can't wait for process %d", pid);
    has_io = has_io && read_reaped_io_since(tick, &before, &io);
    process_announce(tick, process, (struct news){TASK_REAPED, NULL, &usage, has_io ? &io : NULL});
    if (process) {
        process_reparent(tick, process, tick->files.own_pid);
        process_end(tick, process, PROCESS_GONE);
    }
    return 0;
}
