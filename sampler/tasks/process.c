/* A process's identity, from its birth to its end, and when the sources get to look at it. */
#include <errno.h>
#include <stdlib.h>

#include "base/files.h"
#include "sampler/reader/reader.h"
#include "sampler/tasks/internal.h"

void process_announce(struct tick *tick, struct process *process, struct news news)
{
    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->on_process)
            sources[id]->on_process(tick, process, &news);
}

struct process *tree_find_parent(const struct tree *tree, int64_t ppid)
{
    struct process *parent =
        tree->reaper && ppid == tree->reaper->pid ? tree->reaper : tree_find(tree, (int)ppid);
    return parent && !parent->has_left ? parent : NULL;
}

static void set_parent(struct process *process, struct process *parent)
{
    if (process->parent)
        list_remove(&process->parent->children, &process->sibling_link);
    process->parent = parent;
    if (parent)
        list_append(&parent->children, &process->sibling_link);
}

void process_reparent(struct tick *tick, struct process *process, int ppid)
{
    struct process *parent = tree_find_parent(tick->tree, ppid);

    for (const struct process *above = parent; above; above = above->parent)
        if (above == process) /* only a copied or torn view of /proc can say so */
            parent = NULL;
    process->ppid = ppid;
    set_parent(process, parent);
}

struct process *process_add(struct tick *tick, int pid, struct process *parent, bool is_forked)
{
    struct process *process = calloc(1, part_offsets[OF_PROCESS][SOURCE_COUNT]);

    if (!process || !intmap_put(&tick->tree->by_pid, pid, process)) {
        free(process);
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return NULL;
    }
    process->pid = pid;
    process->is_forked = is_forked;
    process->is_new = process->has_changed = true;
    if (parent) {
        process->ppid = parent->pid;
        process->depth = parent->depth + 1;
        memcpy(process->parent_name, parent->name, sizeof process->parent_name);
    }
    set_parent(process, parent);
    list_append(&tick->tree->processes, &process->link);
    search_of(process)->place = ++tasks_of(tick)->places;
    tick->tree->grew_tick = tick->number;
    process_announce(tick, process, (struct news){TASK_BORN});
    return process;
}

void process_end(struct tick *tick, struct process *process, enum process_state state)
{
    if (process->state == PROCESS_LIVING) {
        for (struct thread *thread; (thread = process_first_thread(process));)
            thread_end(tick, thread);
        LIST_EACH (struct process, child, &process->children, sibling_link)
            child->wants_stat = true; /* it has a new parent */
        tick->tree->has_lost_process = true;
        if (search_of(process)->found_ns)
            storm_note_end(tick, STORM_OF_PROCESSES, search_of(process)->found_ns);
        proc_release(&tick->files, &search_of(process)->statm_file);
        process_announce(tick, process, (struct news){TASK_ENDED});
    }
    if (state == PROCESS_GONE)
        proc_release(&tick->files, &search_of(process)->stat);
    process->was_zombie |= state == PROCESS_ZOMBIE;
    process->state = state;
    process->has_changed = true;
}

void process_leave(struct tick *tick, struct process *process)
{
    process->has_left = true;
    process_end(tick, process, PROCESS_ZOMBIE);
    LIST_EACH_SAFE (struct process, child, &process->children, sibling_link)
        set_parent(child, NULL);
}

void process_forget_leaver(struct tick *tick, struct process *process)
{
    set_parent(process, NULL);
    process_end(tick, process, PROCESS_GONE);
}

void process_disown_cpu(struct tick *tick, struct process *process)
{
    process_announce(tick, process, (struct news){TASK_CPU_DISOWNED});
}

void process_free(struct tick *tick, struct process *process)
{
    LIST_EACH_SAFE (struct process, child, &process->children, sibling_link) {
        set_parent(child, process->parent);
        child->wants_stat = true;
    }
    set_parent(process, NULL);
    if (intmap_get(&tick->tree->by_pid, process->pid) == process)
        intmap_remove(&tick->tree->by_pid, process->pid);
    list_remove(&tick->tree->processes, &process->link);
    LIST_EACH_SAFE (struct thread, thread, &process->changed_threads, changed_link)
        thread_free(tick, thread);
    process_announce(tick, process, (struct news){TASK_FREED});
    free(process);
}

void process_read_program(const struct tick *tick, const struct process *process,
                          char out[NAME_MAX + 1])
{
    char path[PATH_MAX];

    proc_read_program(&tick->files, process->pid, path);
    span_copy(span_from(path + files_folder_len(path)), out, NAME_MAX + 1);
}

void process_rename(struct tick *tick, struct process *process, const char *name)
{
    if (strcmp(process->name, name) == 0)
        return;
    span_copy(span_from(name), process->name, sizeof process->name);
    process->has_own_name =
        process->depth > 0 &&
        (strcmp(name, process->parent_name) != 0 ||
         (process->parent && process->parent->has_own_name && process->parent->is_forked));
    if (process->main)
        thread_rename(tick, process->main, name);
    process->is_renamed = process->has_changed = true;
    process_announce(tick, process, (struct news){TASK_RENAMED});
    LIST_EACH (struct process, child, &process->children, sibling_link) {
        memcpy(child->parent_name, process->name, sizeof child->parent_name);
        child->has_changed = true;
        process_announce(tick, child, (struct news){TASK_RENAMED});
    }
}

void process_take_stat(struct tick *tick, struct process *process, const struct task_stat *stat)
{
    bool is_forked = stat->flags & TASK_FLAG_FORKED;

    process_rename(tick, process, stat->name);
    if (is_forked != process->is_forked ||
        (stat->stack_start && stat->stack_start != search_of(process)->stack_start)) {
        process->has_changed = true;
        process_announce(tick, process, (struct news){TASK_EXECED});
    }
    process->is_forked = is_forked;
    search_of(process)->stack_start = stat->stack_start;
    if (stat->ppid != process->ppid)
        process_reparent(tick, process, (int)stat->ppid);
    process->wants_stat = false;
}

void process_report_unreadable(struct tick *tick, struct process *process, const char *file,
                               int status)
{
    char scratch[128];

    if (status == 0 || proc_means_gone(status) || search_of(process)->counts_as_unreadable)
        return;
    search_of(process)->counts_as_unreadable = true;
    tick->counts[M_UNREADABLE_TASKS]++;
    tick_warn(tick, "can't read %s of process %d (%s): %s; what can't be read is null", file,
              process->pid, process->name, strerror_r(-status, scratch, sizeof scratch));
}

/* Once the main thread has exited, only another shows the process's memory. */
static bool read_statm_of_any_thread(struct tick *tick, struct process *process)
{
    struct process_search *search = search_of(process);
    int tries = 2;

    if (proc_read_statm(&tick->files, process->pid, process->living_tid, &search->statm_file,
                        &search->statm))
        return true;
    EACH_THREAD (thread, process) {
        if (thread->tid == (process->living_tid ? process->living_tid : process->pid))
            continue;
        if (proc_read_statm(&tick->files, process->pid, thread->tid, NULL, &search->statm)) {
            proc_release(&tick->files, &search->statm_file);
            process->living_tid = thread->tid;
            return true;
        }
        if (--tries == 0)
            break;
    }
    return false;
}

const struct statm *process_read_statm(struct tick *tick, struct process *process)
{
    struct process_search *search = search_of(process);

    if (!search->has_statm &&
        (process->state != PROCESS_LIVING || !read_statm_of_any_thread(tick, process)))
        search->statm.size_pages = 0;
    search->has_statm = search->is_being_read;
    return search->statm.size_pages ? &search->statm : NULL;
}

bool process_is_stuck_in_exec(struct tick *tick, struct process *process)
{
    const struct statm *statm = process_read_statm(tick, process);

    process->is_stuck_in_exec =
        statm && statm->is_in_exec && reader_is_stuck_in_exec(tick, process->pid);
    process->wants_stat |= process->is_stuck_in_exec;
    return process->is_stuck_in_exec;
}

/* Ends the process if it is gone. In state X, its parent is taking its totals over. */
static bool read_stat(struct tick *tick, struct process *process, struct task_stat *stat)
{
    struct span text;

    if (process->has_left ? proc_is_in_exec(&tick->files, process->pid)
                          : tick->files.is_procfs && process_is_stuck_in_exec(tick, process))
        return false;
    int status = proc_read(&tick->files, (struct proc_path){.pid = process->pid, .name = "stat"},
                           &search_of(process)->stat, HOLD_IF_ANY, &text);

    if (status == 0)
        status = procfs_parse_task_stat(text, stat);
    if (status == 0 && (stat->state == 'X' || stat->start_ticks != process->start_ticks))
        status = -ESRCH;
    if (proc_means_gone(status))
        process_end(tick, process, PROCESS_GONE);
    else
        process_report_unreadable(tick, process, "stat", status);
    return status == 0;
}

bool process_confirm(struct tick *tick, struct process *process)
{
    return read_stat(tick, process, &(struct task_stat){0});
}

bool process_has_memory(struct tick *tick, const struct process *process)
{
    return !tick->files.is_procfs || proc_read_statm(&tick->files, process->pid,
                                                     process->living_tid, NULL, &(struct statm){0});
}

/* PID/stat and its like walk every thread, so they are read only once a glance has shown a reason.
 * Glances rest on CPU clocks, which only this machine's own processes have. */
static void look_at(struct tick *tick, struct process *process, bool in_full)
{
    bool wants_stat = !tick->files.is_ours || process->wants_stat ||
                      (in_full && process->state == PROCESS_LIVING);
    struct task_stat stat;

    for (int id = 0; id < SOURCE_COUNT && tick->files.is_ours && process->state != PROCESS_GONE;
         id++)
        wants_stat |= sources[id]->glance && sources[id]->glance(tick, process);
    if (!wants_stat || process->state == PROCESS_GONE || !read_stat(tick, process, &stat))
        return;
    if (process->state == PROCESS_ZOMBIE) {
        process->wants_stat = false;
        if (stat.ppid != process->ppid)
            process_reparent(tick, process, (int)stat.ppid);
        return;
    }
    process_take_stat(tick, process, &stat);
    process_announce(tick, process, (struct news){TASK_INSPECTED, &stat});
    if (task_stat_is_zombie(&stat))
        process_end(tick, process, PROCESS_ZOMBIE);
}

void process_read(struct tick *tick, struct process *process, bool in_full)
{
    struct process_search *search = search_of(process);

    if (process->ran_tick == tick->number - 1) {
        prefetch(process, part_offsets[OF_PROCESS][SOURCE_COUNT]);
        prefetch(process->entity, entity_size(SCOPE_PROCESS));
    }
    search->is_being_read = true;
    look_at(tick, process, in_full);
    search->is_being_read = search->has_statm = false;
}

void process_read_first(struct tick *tick, struct process *process, const struct task_stat *stat)
{
    search_of(process)->stack_start = stat->stack_start;
    process_take_stat(tick, process, stat);
    process_announce(tick, process, (struct news){TASK_FOUND, stat});
    process_read(tick, process, true);
    if (process->predates_run)
        process_announce(tick, process, (struct news){TASK_PREDATES_RUN});
}
