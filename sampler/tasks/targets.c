/* The roots of the tree: processes that the user named, or the command that was launched. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "sampler/reader/reader.h"
#include "sampler/tasks/internal.h"

static int explain_unreadable_target(struct tick *tick, int pid, int status)
{
    if (!proc_means_gone(status))
        return error_system(status, "can't read process %d", pid);
    if (tick->files.is_ours && (kill(pid, 0) == 0 || errno == EPERM))
        return error_set(-EACCES, "process %d is hidden from this user (/proc has hidepid)", pid);
    return error_set(-ESRCH, "no such process: pid %d", pid);
}

static bool stays_in_exec(struct tick *tick, int pid)
{
    for (int looks = 0; looks < 100; looks++) {
        if (!proc_is_in_exec(&tick->files, pid) || !reader_is_stuck_in_exec(tick, pid))
            return false;
        usleep(10000);
    }
    return true;
}

int sampler_add_target(struct sampler *sampler, int pid)
{
    struct tick *tick = sampler_tick(sampler);
    struct task_status details;
    struct task_stat stat;
    struct span text;

    if (tick->files.own_pid && stays_in_exec(tick, pid))
        return error_set(-EAGAIN,
                         "process %d is stuck in an exec, as on a mount that doesn't answer", pid);
    int status = proc_read_stat(&tick->files, pid, &stat);
    if (status)
        return explain_unreadable_target(tick, pid, status);
    if (proc_read(&tick->files, (struct proc_path){.pid = pid, .name = "status"}, NULL, HOLD_NEVER,
                  &text) == 0 &&
        procfs_parse_status(text, &details) == 0 && details.tgid > 0 && details.tgid != pid)
        return error_set(-EINVAL, "%d is a thread; its process is %d", pid, (int)details.tgid);
    if (!targets_queue(tick, pid))
        return error_no_memory();
    tick->tree->is_wanted = true;
    return 0;
}

bool targets_queue(struct tick *tick, int pid)
{
    struct tasks *tasks = tasks_of(tick);
    return ARRAY_APPEND(tasks->targets, tasks->target_count, tasks->target_capacity, pid);
}

bool targets_is_own_helper(const struct tick *tick, const struct task_stat *stat)
{
    return tick->files.own_pid && stat->ppid == tick->files.own_pid &&
           span_starts_with(span_from(stat->name), "mssample");
}

int tree_first_added_pid(const struct tick *tick)
{
    return tasks_of(tick)->target_count ? tasks_of(tick)->targets[0] : 0;
}

/* A shell that execs mssample hands it its background jobs. */
void tree_exclude_own_children(struct tick *tick, int helper_pid)
{
    struct tasks *tasks = tasks_of(tick);
    struct proc_path path = {tick->files.own_pid, tick->files.own_pid, "children", true};
    struct span text;
    int64_t pid = helper_pid;

    if (proc_read(&tick->files, path, &tasks->own_children, HOLD_IF_ANY, &text))
        text.len = 0;
    do
        tick->counts[M_FAILED_ALLOCATIONS] += !intmap_put(&tasks->strangers, pid, tasks);
    while (span_to_int(span_next_word(&text), &pid));
}

int sampler_add_launched(struct sampler *sampler, int pid)
{
    struct tick *tick = sampler_tick(sampler);

    if (!(tick->tree->reaper = calloc(1, part_offsets[OF_PROCESS][SOURCE_COUNT])))
        return error_no_memory();
    *tick->tree->reaper = (struct process){.pid = tick->files.own_pid, .name = "mssample"};
    return sampler_add_target(sampler, pid);
}

struct process *tree_follow(struct tick *tick, int pid)
{
    struct process *process = tree_find(tick->tree, pid);
    int status;

    if (!process) {
        tasks_of(tick)->is_adopting_targets = true;
        process = discovery_adopt(tick, pid, &status);
        tasks_of(tick)->is_adopting_targets = false;
    }
    return process;
}

static bool has_target_above(struct tick *tick, int pid)
{
    enum { DEPTH_MAX = 64 };
    struct tasks *tasks = tasks_of(tick);
    struct task_stat stat;

    for (int depth = 0; depth < DEPTH_MAX && proc_read_stat(&tick->files, pid, &stat) == 0;
         depth++) {
        pid = (int)stat.ppid;
        for (size_t i = 0; i < tasks->target_count; i++)
            if (tasks->targets[i] == pid)
                return true;
    }
    return false;
}

/* A target below another is left to be found through it, which keeps parents before children. */
void targets_adopt(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);

    for (size_t i = 0; i < tasks->target_count; i++) {
        struct process *process = NULL;
        if (tasks->target_count == 1 || !has_target_above(tick, tasks->targets[i]))
            process = tree_follow(tick, tasks->targets[i]);
        if (process && !(tick->tree->is_open && process->parent))
            process->depth = 0;
    }
    discovery_scan(tick);
    for (size_t i = 0; i < tasks->target_count; i++) {
        struct process *process = tree_follow(tick, tasks->targets[i]);
        if (process && !tick->tree->is_open) /* there, each root is one */
            process->is_target = true;
    }
    tasks->target_count = 0;
}

const struct process *tree_first_target(const struct tree *tree)
{
    const struct process *ended = NULL;

    LIST_EACH (struct process, process, &tree->processes, link) {
        if (process->is_target && process->state == PROCESS_LIVING)
            return process;
        if (process->is_target && process->state == PROCESS_ZOMBIE)
            ended = process;
    }
    return ended;
}

bool tree_has_ended(const struct tree *tree)
{
    const struct process *target = tree_first_target(tree);
    return tree->is_wanted && !tree->reaper && !tree->is_open &&
           !(target && target->state == PROCESS_LIVING);
}

int sampler_next_target(struct sampler *sampler)
{
    LIST_EACH (struct process, process, &sampler_tick(sampler)->tree->processes, link) {
        if (process->is_target && process->state == PROCESS_LIVING &&
            !search_of(process)->was_handed_out) {
            search_of(process)->was_handed_out = true;
            return process->pid;
        }
    }
    return 0;
}

int sampler_list_processes(struct sampler *sampler,
                           int (*visit)(void *context, int pid, char state, const char *name),
                           void *context)
{
    struct tick *tick = sampler_tick(sampler);
    struct buffer *pids = &tasks_of(tick)->ids;
    struct task_stat stat;
    int status = proc_list(&tick->files, (struct proc_path){.name = "."}, pids);

    status = status ? error_system(status, "can't list processes") : 0;
    for (size_t i = 0; i < pids->len / sizeof(int) && !status; i++) {
        int pid = ((const int *)(void *)pids->data)[i];
        if (proc_read_stat(&tick->files, pid, &stat) == 0)
            status = visit(context, pid, stat.state, stat.name);
    }
    return status;
}
