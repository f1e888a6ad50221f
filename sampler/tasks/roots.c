/* Keeps an open tree in shape. Its processes come in any order, and each root is a target. */
#include "sampler/tasks/internal.h"

/* One whose parent has come later moves behind it, and so in turn do its children. */
static void put_parents_first(struct tick *tick)
{
    struct list *processes = &tick->tree->processes;

    for (struct link *link = processes->first, *next; link; link = next) {
        struct process *process = LIST_ITEM(link, struct process, link);
        next = link->next;
        if (!process->parent || search_of(process->parent)->place < search_of(process)->place)
            continue;
        list_remove(processes, link);
        list_append(processes, link);
        search_of(process)->place = ++tasks_of(tick)->places;
    }
}

static void settle_root(struct tick *tick, struct process *process)
{
    const struct process *parent = tree_find_parent(tick->tree, process->ppid);

    if (parent && parent->start_ticks <= process->start_ticks)
        process_reparent(tick, process, process->ppid);
    if (process->parent || process->is_target)
        return;
    process->is_target = true;
    if (process->main)
        thread_mark_changed(process->main); /* so that the sources hear of it */
}

void roots_settle(struct tick *tick)
{
    struct tree *tree = tick->tree;
    bool had_process = tree->has_process;

    tree->has_process = tasks_of(tick)->roster.has_unfollowed;
    LIST_EACH (struct process, process, &tree->processes, link) {
        if (process->has_left && !process->parent && process->state != PROCESS_GONE)
            process_forget_leaver(tick, process);
        if (process->state == PROCESS_LIVING && !process->parent)
            settle_root(tick, process);
        tree->has_process |= process->state == PROCESS_LIVING || process->is_new;
    }
    put_parents_first(tick);
    tree->is_vacant = !tree->has_process && !had_process;
}
