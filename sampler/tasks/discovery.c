/* Finds the processes that were started since the last tick.
 *
 * Only a thread that ran can have forked, and only if the machine's fork counter moved. So the cost
 * follows the tree's activity, and never the number of processes on the machine. */
#include <errno.h>
#include <limits.h>
#include <signal.h>

#include "sampler/reader/reader.h"
#include "sampler/tasks/internal.h"

#define ANCESTORS_EVERY_NS NS_PER_S
#define SIDE_THREADS_EVERY_NS (5 * NS_PER_S)

/* Whether it was at work outside the tree until now. */
static bool joins_late(const struct tick *tick, int pid, const struct process *parent,
                       const struct task_stat *stat)
{
    if (tasks_of(tick)->roster.take)
        return roster_has_moved_in(tick, pid, stat);
    return !parent && tasks_of(tick)->is_adopting_targets &&
           (!tick->tree->is_open || names_found_it_old(tick, stat));
}

struct process *discovery_adopt(struct tick *tick, int pid, int *status)
{
    struct task_stat stat, parents;

    *status = proc_read_stat(&tick->files, pid, &stat);
    if (*status == 0 && stat.state == 'X')
        *status = -ESRCH;
    if (*status)
        return NULL;
    struct process *parent = tree_find_parent(tick->tree, stat.ppid);
    struct process *process = process_add(tick, pid, parent, stat.flags & TASK_FLAG_FORKED);
    if (!process) {
        *status = -ENOMEM;
        return NULL;
    }
    process->ppid = (int)stat.ppid;
    process->start_ticks = stat.start_ticks;
    if (!parent && proc_read_stat(&tick->files, process->ppid, &parents) == 0)
        memcpy(process->parent_name, parents.name, sizeof process->parent_name);
    int64_t cpu_ns = proc_ticks_to_ns(&tick->files, stat.user_ticks) +
                     proc_ticks_to_ns(&tick->files, stat.system_ticks);
    /* One that joins from outside the tree, and all below it, count from now. */
    process->predates_run =
        (!tick->tree->reaper && tick->number <= 1) || joins_late(tick, pid, parent, &stat) ||
        (parent && parent->is_new && parent->predates_run) ||
        tree_predates_run(tick, stat.start_ticks, cpu_ns / max64(1, stat.threads));
    search_of(process)->scans_all_threads = true;
    search_of(process)->found_ns = tick->now_ns;
    process_read_first(tick, process, &stat);
    return process;
}

bool discovery_may_adopt(struct tick *tick, int pid)
{
    return storm_admits(tick, STORM_OF_PROCESSES, pid) &&
           !(proc_is_in_exec(&tick->files, pid) && reader_is_stuck_in_exec(tick, pid));
}

bool discovery_is_hidden(const struct tick *tick, int pid, int status)
{
    return status == -ENOENT && tick->files.is_ours && (kill(pid, 0) == 0 || errno == EPERM);
}

static void adopt_child(struct tick *tick, struct process *parent, int pid)
{
    struct tree *tree = tick->tree;
    struct process *known = tree_find(tree, pid);
    int status;

    if (known && !known->parent)
        process_reparent(tick, known, parent->pid);
    if (known || pid == tick->files.own_pid || intmap_get(&tasks_of(tick)->strangers, pid))
        return;
    if (!discovery_may_adopt(tick, pid)) {
        /* Look again at the next tick. */
        tasks_of(tick)->forked_tick = tick->number;
        search_of(parent)->scans_all_threads = true;
        return;
    }
    if (discovery_adopt(tick, pid, &status))
        return;
    if (discovery_is_hidden(tick, pid, status))
        status = -EACCES;
    if (status != -ENOMEM)
        process_report_unreadable(tick, parent, "a child's stat", status);
}

static void scan_children_file(struct tick *tick, struct process *process, int tid,
                               struct held *held, enum hold hold)
{
    struct tasks *tasks = tasks_of(tick);
    struct tree *tree = tick->tree;
    struct proc_path path = {process->pid, tid, "children", true};
    struct span text;
    int64_t pid;
    int status = proc_read(&tick->files, path, held, hold, &text);

    if (status == -ENOENT && tid == process->pid &&
        proc_read(&tick->files, (struct proc_path){.pid = tid, .name = "stat"}, NULL, HOLD_NEVER,
                  &text) == 0)
        tasks->lacks_children_files = true;
    if (status)
        return;
    /* Adopting a child reads other files into the same buffer. */
    buffer_reset(&tasks->ids);
    while (span_to_int(span_next_word(&text), &pid) && pid > 0 && pid <= INT_MAX)
        buffer_add(&tasks->ids, &(int){(int)pid}, sizeof(int));
    size_t count = tasks->ids.len / sizeof(int);
    for (size_t i = 0; i < count; i++)
        adopt_child(tick, process, ((const int *)(void *)tasks->ids.data)[i]);
    /* The list can skip an entry while siblings exit. */
    if (count && tasks->forked_tick == tick->number && process != tree->reaper)
        search_of(process)->rescans_threads = true;
}

void process_note_late_thread(struct process *process)
{
    search_of(process)->scans_all_threads = true;
}

static void scan_thread(struct tick *tick, struct thread *thread)
{
    thread_search_of(thread)->forks_at_scan = host_of(tick)->forks;
    scan_children_file(tick, thread->process, thread->tid, &thread_search_of(thread)->children,
                       thread->is_warm && thread->runs > 1 ? HOLD_IF_PLENTY : HOLD_NEVER);
}

static void scan_process(struct tick *tick, struct process *process)
{
    struct process_search *search = search_of(process);
    struct tasks *tasks = tasks_of(tick);
    /* The children of a thread that exits pass to the first one left. */
    bool scans_main =
        process->lost_thread ||
        (search->wants_scan &&
         (tick->is_last || tick->now_ns - search->scanned_at_ns >= ANCESTORS_EVERY_NS));
    bool rescans = search->rescans_threads;
    bool may_have_forked = false;

    search->rescans_threads = false;
    if (search->scans_all_threads || !tick->files.is_procfs ||
        (process->lost_thread && process->main && process->main->is_zombie)) {
        tasks->lacks_children_files |= !process->main && !tick->files.is_procfs;
        search->scans_all_threads = false;
        EACH_THREAD (each, process)
            scan_thread(tick, each);
        return;
    }
    if (process->ran_tick < tick->number - 1 && !scans_main)
        return;
    /* It may have forked just after the counter was read, so it gets a second look. */
    LIST_EACH (struct thread, thread, &process->warm, link) {
        if (thread->ran_tick < tick->number - 1 ||
            !(rescans || host_forked_since(tick, thread_search_of(thread)->forks_at_scan)))
            continue;
        may_have_forked = true;
        if (thread == process->main)
            scans_main = true;
        else if (rescans || tick->tree->may_have_newborn)
            scan_thread(tick, thread);
    }
    if (process->main && (scans_main || (may_have_forked && tick->tree->may_have_newborn))) {
        scan_thread(tick, process->main);
        search->wants_scan = false;
        search->scanned_at_ns = tick->now_ns;
    }
    /* An ancestor that is a subreaper gains orphans without running. */
    for (struct process *above = process->parent; may_have_forked && above; above = above->parent)
        search_of(above)->wants_scan = true;
}

/* For kernels built without `children`. A child may have a lower pid than its parent. */
static void scan_every_process(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);
    struct tree *tree = tick->tree;
    size_t known;

    do {
        known = tree->processes.count;
        proc_list(&tick->files, (struct proc_path){.name = "."}, &tasks->ids);
        for (size_t i = 0; i < tasks->ids.len / sizeof(int); i++) {
            int pid = ((const int *)(void *)tasks->ids.data)[i];
            struct task_stat stat;
            struct process *parent;
            if (!tree_find(tree, pid) && !proc_is_in_exec(&tick->files, pid) &&
                proc_read_stat(&tick->files, pid, &stat) == 0 &&
                (parent = tree_find_parent(tree, stat.ppid)))
                adopt_child(tick, parent, pid);
        }
    } while (tree->processes.count > known && (tick->number <= 1 || !tick->files.is_procfs));
}

/* A pid can also be chosen, as a restored checkpoint's is, so now and then they are scanned anyway.
 */
static bool must_scan_side_threads(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);
    enum { FEW = 4, PROBES_PER_THREAD = 4 };
    struct tree *tree = tick->tree;
    bool must = tick->is_last || tick->now_ns - tasks->side_scan_ns >= SIDE_THREADS_EVERY_NS;
    int64_t count = 0;

    if (tasks->forked_tick >= tick->number - 1) {
        LIST_EACH (struct process, process, &tree->processes, link)
            count += (int64_t)process->warm.count - (process->main && process->main->is_warm);
        must |= newborns_may_be_ours(tick, count > FEW ? PROBES_PER_THREAD * count : 0);
    }
    if (must)
        tasks->side_scan_ns = tick->now_ns;
    return must;
}

void discovery_scan(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);
    struct tree *tree = tick->tree;

    if (host_forked_since(tick, tasks->forks_at_scan))
        tasks->forked_tick = tick->number;
    tasks->forks_at_scan = host_of(tick)->forks;
    bool is_stirring =
        tasks->forked_tick >= tick->number - 1 || tree->has_lost_process || tick->is_last;

    tick->tree->may_have_newborn = must_scan_side_threads(tick);
    if (tree->reaper && is_stirring && !tasks->lacks_children_files)
        scan_children_file(tick, tree->reaper, tick->files.own_pid, &tasks->own_children,
                           HOLD_IF_ANY);
    LIST_EACH (struct process, process, &tree->processes, link) {
        if (tasks->lacks_children_files)
            break;
        if (process->state == PROCESS_LIVING)
            scan_process(tick, process);
        else if (process->has_changed)
            for (struct process *above = process->parent; above; above = above->parent)
                search_of(above)->wants_scan = true;
    }
    if (tasks->lacks_children_files && is_stirring)
        scan_every_process(tick);
}
