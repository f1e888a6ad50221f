/* The tree as a source: it walks the processes at each tick, and gives each task its entity. */
#include <stdlib.h>

#include "sampler/tasks/internal.h"

struct process *tree_find(const struct tree *tree, int pid)
{
    struct process *process = intmap_get(&tree->by_pid, pid);
    return process && process->state != PROCESS_GONE ? process : NULL;
}

bool tree_started_before(const struct tick *tick, int64_t start_ticks, int64_t time_ns)
{
    return !tick->files.is_ours ||
           proc_ticks_to_ns(&tick->files, start_ticks + 2) < time_ns + tick->files.boot_offset_ns;
}

bool tree_predates_run(const struct tick *tick, int64_t start_ticks, int64_t cpu_ns)
{
    if (tick->tree->reaper)
        return false;
    if (tick->files.is_ours)
        return tree_started_before(tick, start_ticks, tick->first_ns);
    /* Another root's start times may be on any clock, but no thread outruns this one. */
    return cpu_ns > tick->now_ns - tick->first_ns + NS_PER_S;
}

static void walk(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);

    if (tasks->roster.take)
        roster_take(tick);
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        process_read(tick, process, tick->is_last);
    if (tasks->roster.take)
        roster_admit(tick);
    else if (tasks->target_count)
        targets_adopt(tick);
    else
        discovery_scan(tick);
    /* After the scan, so that the targets' own children cost the search nothing. */
    if (tasks->names.globs.len)
        names_search(tick);
    if (tasks->target_count)
        targets_adopt(tick);
    if (tick->tree->is_open)
        roots_settle(tick);
}

void tree_prime(struct tick *tick)
{
    walk(tick);
    tasks_of(tick)->is_primed = true;
}

static void tasks_read(struct tick *tick)
{
    walk(tick);
    if (tasks_of(tick)->is_primed)
        LIST_EACH (struct process, process, &tick->tree->processes, link)
            process_announce(tick, process, (struct news){TASK_PREDATES_RUN});
    tasks_of(tick)->is_primed = false;
}

static void describe(struct store *store, struct entity **entity, struct identity is,
                     bool is_renamed)
{
    if (!*entity)
        *entity = store_add_entity(store, &is, store_newest(store));
    else if (is_renamed)
        store_rename(store, *entity, is.name);
}

static void describe_process(struct store *store, struct process *process)
{
    describe(store, &process->entity,
             (struct identity){0, SCOPE_PROCESS, process->pid, process->ppid, process->name},
             process->is_renamed);
    process->is_in_sample = process->was_zombie || process->is_new;
    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link) {
        describe(store, &thread->entity,
                 (struct identity){0, SCOPE_THREAD, thread->tid, process->pid, thread->name},
                 thread->is_renamed);
        thread->has_changed = thread->is_renamed = false;
        thread->is_in_sample = process->was_zombie;
    }
}

static void tasks_append(struct tick *tick)
{
    struct store *store = tick->store;
    struct tree *tree = tick->tree;
    int64_t living = 0;

    describe(store, &tree->entity, (struct identity){.scope = SCOPE_TREE, .name = "tree"}, false);
    for (struct link *link = tree->processes.last; link; link = link->previous) {
        struct process *process = LIST_ITEM(link, struct process, link);
        bool has_ended = process->state != PROCESS_LIVING;
        living += !has_ended;
        process->is_closed |= has_ended && process->is_new && process->predates_run;
        /* One that has ended by the first sample waits for the second, which has a length. */
        if (!process->has_changed || (has_ended && store->count == 1))
            continue;
        if (process->state == PROCESS_GONE && process->parent)
            process->parent->has_changed = true;
        process->has_changed = store->count == 1;
        list_insert_before(&tree->changed, tree->changed.first, &process->changed_link);
    }
    LIST_EACH (struct process, process, &tree->changed, changed_link)
        if (!process->is_closed)
            describe_process(store, process);
    store_set(store, tree->entity, M_PROCESSES, living);
    store_set(store, tree->entity, M_THREADS, tree->thread_count);
}

static void tasks_finish(struct tick *tick)
{
    struct store *store = tick->store;

    LIST_EACH_SAFE (struct process, process, &tick->tree->changed, changed_link) {
        LIST_EACH_SAFE (struct thread, thread, &process->changed_threads, changed_link) {
            if (thread->has_ended) {
                store_end_entity(store, thread->entity,
                                 store_newest(store) - !thread->is_in_sample);
                thread_free(tick, thread);
            } else if (!thread->has_changed) {
                list_remove(&process->changed_threads, &thread->changed_link);
            }
        }
        if (process->state != PROCESS_LIVING) {
            store_end_entity(store, process->entity, store_newest(store) - !process->is_in_sample);
            process->entity = NULL;
            process->is_closed = true;
            process->has_changed = false;
        }
        process->is_new = process->is_renamed = process->lost_thread = false;
        if (process->state == PROCESS_GONE)
            process_free(tick, process);
    }
    tick->tree->changed = (struct list){0};
    tick->tree->has_lost_process = false;
}

void tree_free_tasks(struct tick *tick)
{
    while (tick->tree->processes.last) {
        struct process *process = LIST_ITEM(tick->tree->processes.last, struct process, link);
        process_end(tick, process, PROCESS_GONE);
        process_free(tick, process);
    }
}

static void tasks_close(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);

    proc_release(&tick->files, &tasks->own_children);
    proc_release(&tick->files, &tasks->loadavg);
    storm_close(tick);
    roster_close(&tasks->roster);
    names_close(&tasks->names);
    intmap_free(&tasks->tree.by_pid);
    intmap_free(&tasks->tree.threads);
    intmap_free(&tasks->strangers);
    buffer_free(&tasks->ids);
    free(tasks->tree.reaper);
    free(tasks->targets);
}

const struct source tasks_source = {
    .state_bytes = sizeof(struct tasks),
    .part_bytes = {sizeof(struct process_search), sizeof(struct thread_search)},
    .close = tasks_close,
    .read = tasks_read,
    .append = tasks_append,
    .finish = tasks_finish};
