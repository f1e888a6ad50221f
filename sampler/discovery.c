/* Only a thread that ran can have forked, and only if the machine's fork counter moved. So the cost
 * here follows the tree's activity, never the number of processes on the machine. */
#include "sampler/discovery.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>

#include "sampler/sampler.h"

#define ANCESTORS_EVERY_NS NS_PER_S
#define SIDE_THREADS_EVERY_NS (5 * NS_PER_S)

int discovery_read_stat(struct sampler *sampler, int pid, struct task_stat *stat)
{
    struct span text;
    int status = proc_read(&sampler->files, (struct proc_path){.pid = pid, .name = "stat"}, NULL,
                           HOLD_NEVER, &text);
    return status ? status : procfs_parse_task_stat(text, stat);
}

static struct process *find_parent(struct tree *tree, int64_t ppid)
{
    return tree->is_reaper && ppid == tree->own_pid ? &tree->reaper : tree_find(tree, (int)ppid);
}

struct process *discovery_adopt(struct sampler *sampler, int pid, int *status)
{
    struct task_stat stat, parents;

    *status = discovery_read_stat(sampler, pid, &stat);
    if (*status == 0 && stat.state == 'X')
        *status = -ESRCH;
    if (*status)
        return NULL;
    struct process *parent = find_parent(&sampler->tree, stat.ppid);
    struct process *process = tree_add_process(sampler, pid, parent);
    if (!process) {
        *status = -ENOMEM;
        return NULL;
    }
    process->ppid = (int)stat.ppid;
    process->start_ticks = stat.start_ticks;
    if (!parent && discovery_read_stat(sampler, process->ppid, &parents) == 0)
        memcpy(process->parent_name, parents.name, sizeof process->parent_name);
    int64_t cpu_ns = sampler_ticks_to_ns(sampler, stat.user_ticks) +
                     sampler_ticks_to_ns(sampler, stat.system_ticks);
    /* One that joins from outside the tree, and all below it, count from now. */
    process->predates_run =
        (!sampler->tree.is_reaper && sampler->tick <= 1) ||
        (!parent && sampler->tree.is_adopting_targets) ||
        (parent && parent->is_new && parent->predates_run) ||
        tree_predates_run(sampler, stat.start_ticks, cpu_ns / max64(1, stat.threads));
    process->scans_all_threads = true;
    process_read_first(sampler, process, &stat);
    return process;
}

static void adopt_child(struct sampler *sampler, struct process *parent, int pid)
{
    struct tree *tree = &sampler->tree;
    struct process *known = tree_find(tree, pid);
    int status;

    if (known && !known->parent)
        tree_reparent(sampler, known, parent->pid);
    if (known || pid == tree->own_pid || intmap_get(&tree->strangers, pid) ||
        discovery_adopt(sampler, pid, &status))
        return;
    /* Under hidepid, a child that we may not trace is listed, yet seems not to exist. */
    if (status == -ENOENT && sampler->files.is_ours && (kill(pid, 0) == 0 || errno == EPERM))
        status = -EACCES;
    if (status != -ENOMEM)
        tree_report_unreadable(sampler, parent, "a child's stat", status);
}

static void scan_children_file(struct sampler *sampler, struct process *process, int tid,
                               struct held *held, enum hold hold)
{
    struct tree *tree = &sampler->tree;
    struct proc_path path = {process->pid, tid, "children", true};
    struct span text;
    int64_t pid;
    int status = proc_read(&sampler->files, path, held, hold, &text);

    if (status == -ENOENT && tid == process->pid &&
        proc_read(&sampler->files, (struct proc_path){.pid = tid, .name = "stat"}, NULL, HOLD_NEVER,
                  &text) == 0)
        tree->lacks_children_files = true;
    if (status)
        return;
    /* Adopting a child reads other files into the same buffer. */
    buffer_reset(&tree->found);
    while (span_to_int(span_next_word(&text), &pid) && pid > 0 && pid <= INT_MAX)
        buffer_add(&tree->found, &(int){(int)pid}, sizeof(int));
    size_t count = tree->found.len / sizeof(int);
    for (size_t i = 0; i < count; i++)
        adopt_child(sampler, process, ((const int *)(void *)tree->found.data)[i]);
    /* The list can skip an entry while siblings exit. */
    if (count && tree->forked_tick == sampler->tick && process != &tree->reaper)
        process->rescans_threads = true;
}

static void scan_thread(struct sampler *sampler, struct thread *thread)
{
    thread->forks_at_scan = sampler->host.forks;
    scan_children_file(sampler, thread->process, thread->tid, &thread->children,
                       thread->is_warm && thread->runs > 1 ? HOLD_IF_PLENTY : HOLD_NEVER);
}

static void scan_process(struct sampler *sampler, struct process *process)
{
    /* The children of a thread that exits pass to the first one left. */
    bool scans_main =
        process->lost_thread ||
        (process->wants_scan &&
         (sampler->is_last || sampler->now_ns - process->scanned_at_ns >= ANCESTORS_EVERY_NS));
    bool rescans = process->rescans_threads;
    bool may_have_forked = false;

    process->rescans_threads = false;
    if (process->scans_all_threads || !sampler->files.is_procfs ||
        (process->lost_thread && process->main && process->main->is_zombie)) {
        sampler->tree.lacks_children_files |= !process->main && !sampler->files.is_procfs;
        for (struct thread *each = process_first_thread(process); each; each = thread_next(each))
            scan_thread(sampler, each);
        process->scans_all_threads = false;
        return;
    }
    if (process->ran_tick < sampler->tick - 1 && !scans_main)
        return;
    /* It may have forked just after the counter was read, so it gets a second look. */
    LIST_EACH (struct thread, thread, &process->warm, link) {
        if (thread->ran_tick < sampler->tick - 1 ||
            !(rescans || sampler_forked_since(sampler, thread->forks_at_scan)))
            continue;
        may_have_forked = true;
        if (thread == process->main)
            scans_main = true;
        else if (rescans || sampler->tree.scans_side_threads)
            scan_thread(sampler, thread);
    }
    if (process->main && (scans_main || (may_have_forked && sampler->tree.scans_side_threads))) {
        scan_thread(sampler, process->main);
        process->wants_scan = false;
        process->scanned_at_ns = sampler->now_ns;
    }
    /* An ancestor that is a subreaper gains orphans without running. */
    for (struct process *above = process->parent; may_have_forked && above; above = above->parent)
        above->wants_scan = true;
}

/* For kernels built without `children`. A child may have a lower pid than its parent. */
static void scan_every_process(struct sampler *sampler)
{
    struct tree *tree = &sampler->tree;
    size_t known;

    do {
        known = tree->processes.count;
        proc_list(&sampler->files, (struct proc_path){.name = "."}, &tree->found);
        for (size_t i = 0; i < tree->found.len / sizeof(int); i++) {
            int pid = ((const int *)(void *)tree->found.data)[i];
            struct task_stat stat;
            struct process *parent;
            if (!tree_find(tree, pid) && discovery_read_stat(sampler, pid, &stat) == 0 &&
                (parent = find_parent(tree, stat.ppid)))
                adopt_child(sampler, parent, pid);
        }
    } while (tree->processes.count > known && (sampler->tick <= 1 || !sampler->files.is_procfs));
}

/* A pid can also be chosen, as a restored checkpoint's is, so now and then they are scanned anyway.
 */
static bool must_scan_side_threads(struct sampler *sampler)
{
    enum { FEW = 4, PROBES_PER_THREAD = 4 };
    struct tree *tree = &sampler->tree;
    bool must = sampler->is_last || sampler->now_ns - tree->side_scan_ns >= SIDE_THREADS_EVERY_NS;
    int64_t count = 0;

    if (tree->forked_tick >= sampler->tick - 1) {
        LIST_EACH (struct process, process, &tree->processes, link)
            count += (int64_t)process->warm.count - (process->main && process->main->is_warm);
        must |= newborns_may_be_ours(sampler, count > FEW ? PROBES_PER_THREAD * count : 0);
    }
    if (must)
        tree->side_scan_ns = sampler->now_ns;
    return must;
}

void discovery_scan(struct sampler *sampler)
{
    struct tree *tree = &sampler->tree;

    if (sampler_forked_since(sampler, tree->forks_at_scan))
        tree->forked_tick = sampler->tick;
    tree->forks_at_scan = sampler->host.forks;
    bool is_stirring =
        tree->forked_tick >= sampler->tick - 1 || tree->has_lost_process || sampler->is_last;

    tree->scans_side_threads = must_scan_side_threads(sampler);
    if (tree->is_reaper && is_stirring && !tree->lacks_children_files)
        scan_children_file(sampler, &tree->reaper, tree->own_pid, &tree->own_children, HOLD_IF_ANY);
    LIST_EACH (struct process, process, &tree->processes, link) {
        if (tree->lacks_children_files)
            break;
        if (process->state == PROCESS_LIVING)
            scan_process(sampler, process);
        else if (process->is_touched)
            for (struct process *above = process->parent; above; above = above->parent)
                above->wants_scan = true;
    }
    if (tree->lacks_children_files && is_stirring)
        scan_every_process(sampler);
}
