/* A thread's identity, from its birth to its end. */
#include <stdlib.h>

#include "sampler/tasks/internal.h"

static void announce(struct tick *tick, struct thread *thread, struct news news)
{
    for (int id = 0; id < SOURCE_COUNT; id++)
        if (sources[id]->on_thread)
            sources[id]->on_thread(tick, thread, &news);
}

struct thread *thread_new(struct process *process, int tid)
{
    struct thread *thread = calloc(1, part_offsets[OF_THREAD][SOURCE_COUNT]);

    if (thread)
        *thread = (struct thread){.process = process, .tid = tid};
    return thread;
}

bool thread_add(struct tick *tick, struct thread *thread, struct link *next)
{
    if (!intmap_put(&tick->tree->threads, thread->tid, thread))
        return false;
    list_insert_before(&thread->process->cold, next, &thread->link);
    tick->tree->thread_count++;
    if (thread->tid == thread->process->pid)
        thread->process->main = thread;
    thread->ran_tick = tick->number - 1;
    thread_search_of(thread)->forks_at_scan = UNKNOWN;
    thread_search_of(thread)->found_ns = tick->now_ns;
    thread_mark_changed(thread);
    announce(tick, thread, (struct news){TASK_BORN});
    return true;
}

static struct list *list_of(const struct thread *thread)
{
    return thread->is_warm ? &thread->process->warm : &thread->process->cold;
}

void thread_move(struct tick *tick, struct thread *thread, bool is_warm, struct link *next)
{
    list_remove(list_of(thread), &thread->link);
    thread->is_warm = is_warm;
    list_insert_before(list_of(thread), next, &thread->link);
    if (!is_warm)
        proc_release(&tick->files, &thread_search_of(thread)->children);
}

void thread_rename(struct tick *tick, struct thread *thread, const char *name)
{
    if (strcmp(thread->name, name) == 0)
        return;
    span_copy(span_from(name), thread->name, sizeof thread->name);
    thread->is_renamed = true;
    thread_mark_changed(thread);
    announce(tick, thread, (struct news){TASK_RENAMED});
}

void thread_take_stat(struct tick *tick, struct thread *thread, const struct task_stat *stat)
{
    thread->start_ticks = stat->start_ticks;
    thread->is_zombie = stat->state == 'Z';
    thread_rename(tick, thread, stat->name);
}

void thread_end(struct tick *tick, struct thread *thread)
{
    struct process *process = thread->process;

    announce(tick, thread, (struct news){TASK_ENDED});
    list_remove(list_of(thread), &thread->link);
    if (intmap_get(&tick->tree->threads, thread->tid) == thread)
        intmap_remove(&tick->tree->threads, thread->tid);
    proc_release(&tick->files, &thread_search_of(thread)->children);
    if (process->main == thread)
        process->main = NULL;
    else
        storm_note_end(tick, STORM_OF_THREADS, thread_search_of(thread)->found_ns);
    thread->has_ended = process->lost_thread = true;
    tick->tree->thread_count--;
    thread_mark_changed(thread);
}

void thread_free(struct tick *tick, struct thread *thread)
{
    announce(tick, thread, (struct news){TASK_FREED});
    list_remove(&thread->process->changed_threads, &thread->changed_link);
    free(thread);
}

struct thread *tree_find_thread(struct tick *tick, struct process *process, int tid)
{
    if (process->state == PROCESS_LIVING && !intmap_get(&tick->tree->threads, tid))
        process_announce(tick, process, (struct news){TASK_UNKNOWN_THREAD});
    struct thread *thread = intmap_get(&tick->tree->threads, tid);
    return thread && thread->process == process ? thread : NULL;
}
