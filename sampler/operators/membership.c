/* Moves tasks into and out of operators, and counts how long each was a member. */
#include "sampler/operators/internal.h"

#define NAMED_AFTER_RUN_NS NS_PER_MS

enum { NAMED_AFTER_SAMPLES = 2 };

static int64_t span_us(const struct tick *tick)
{
    return store_span_us(tick->store, store_newest(tick->store));
}

/* How much of the newest sample a task has existed for. Start times are cut to clock ticks. */
static int64_t present_us(const struct tick *tick, int64_t start_ticks)
{
    int64_t started_ns =
        proc_ticks_to_ns(&tick->files, start_ticks) + tick->files.ns_per_clock_tick / 2;
    int64_t age_us = (tick->now_ns + tick->files.boot_offset_ns - started_ns) / NS_PER_US;
    return tick->files.is_ours ? clamp64(age_us, 0, span_us(tick)) : span_us(tick);
}

struct op *operators_of_process(struct tick *tick, struct process *process)
{
    struct process_member *part = part_of(process);
    if (!part->op)
        part->op = operators_choose_for_process(tick, process);
    return part->op;
}

bool operators_is_task(const struct process *process)
{
    return part_of(process)->is_task;
}

struct op *operators_owner_of(const struct process *process)
{
    return part_of(process)->owner;
}

static void leave(struct tick *tick, struct thread *thread, int64_t member_us)
{
    struct thread_member *member = thread_part_of(thread);
    if (member->op && member->is_task)
        operators_count_task(tick, member->op, -1, member_us);
    else if (member->op)
        part_of(thread->process)->threads_in_op--;
    operators_count_thread(tick, member->op, -1);
    operators_release(operators_of(tick), member->op);
    member->op = NULL;
    part_of(thread->process)->needs_owner = true;
}

/* A thread starts with its creator's name. Where it would be the only reason for its process to be
 * a task, it gets a moment to take its own. */
static bool may_yet_be_named(const struct tick *tick, const struct thread *thread)
{
    const struct process *process = thread->process;

    return !thread_part_of(thread)->op && !part_of(process)->threads_in_op &&
           thread->tid != process->pid && thread->run_ns < NAMED_AFTER_RUN_NS &&
           !thread->has_ended && !tick->is_last && !(process->is_new && process->predates_run) &&
           thread->entity &&
           store_newest(tick->store) - thread->entity->first < NAMED_AFTER_SAMPLES;
}

static void place_thread(struct tick *tick, struct thread *thread)
{
    struct thread_member *member = thread_part_of(thread);
    struct process *process = thread->process;
    bool is_task;
    struct op *op = operators_choose_for_thread(tick, thread, &is_task);

    if (!is_task && may_yet_be_named(tick, thread)) {
        thread_mark_changed(thread);
        return;
    }
    if (!is_task)
        op = operators_hold(operators_of(tick), operators_of_process(tick, process));
    member->needs_operator = false;
    if (op == member->op && is_task == member->is_task) {
        operators_release(operators_of(tick), op);
        return;
    }
    leave(tick, thread, 0);
    member->op = op;
    member->is_task = is_task;
    operators_count_thread(tick, op, 1);
    if (is_task)
        operators_count_task(tick, op, 1, present_us(tick, thread->start_ticks));
    else if (op)
        part_of(process)->threads_in_op++;
}

static void set_task(struct tick *tick, struct process *process, bool is_task, int64_t member_us)
{
    struct process_member *part = part_of(process);
    if (is_task == part->is_task)
        return;
    part->is_task = is_task;
    part->needs_owner = true;
    operators_count_task(tick, operators_of_process(tick, process), is_task ? 1 : -1, member_us);
}

static void place_process(struct tick *tick, struct process *process)
{
    struct process_member *part = part_of(process);
    struct op *op = part->op ? operators_choose_for_process(tick, process) : NULL;

    if (op != part->op)
        set_task(tick, process, false, 0);
    operators_release(operators_of(tick), part->op);
    part->op = op;
    part->needs_operator = false;
    EACH_THREAD (thread, process)
        thread_include(thread);
    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link)
        thread_part_of(thread)->needs_operator = true;
}

static bool is_held_as_main(const struct process *process)
{
    for (size_t i = 0; process->main && thread_part_of(process->main)->is_task &&
                       i < part_of(process)->candidate_count;
         i++)
        if (part_of(process)->candidates[i].rule->match.main_thread == TRI_YES)
            return true;
    return false;
}

/* An operator owns a process whose main thread it asks for, or that it holds as a task, or all of
 * whose threads it holds. */
static void choose_memory_owner(struct tick *tick, struct process *process)
{
    struct process_member *part = part_of(process);
    struct thread *thread = process_first_thread(process);
    struct op *owner = part->is_task ? part->op : thread ? thread_part_of(thread)->op : NULL;

    for (; owner && !part->is_task && thread; thread = thread_next(thread))
        owner = thread_part_of(thread)->op == owner ? owner : NULL;
    owner = is_held_as_main(process) ? thread_part_of(process->main)->op : owner;
    part->needs_owner = false;
    if (owner == part->owner || (!owner && process->state != PROCESS_LIVING))
        return;
    operators_release(operators_of(tick), part->owner);
    part->owner = operators_hold(operators_of(tick), owner);
}

void membership_update(struct tick *tick, struct process *process)
{
    struct process_member *part = part_of(process);
    if (part->needs_operator)
        place_process(tick, process);
    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link)
        if (thread_part_of(thread)->needs_operator)
            place_thread(tick, thread);
    bool shows_threads = process_thread_count(process) || process->changed_threads.count;
    set_task(tick, process, part->threads_in_op || !shows_threads,
             part->is_task ? 0 : present_us(tick, process->start_ticks));
    if (part->needs_owner)
        choose_memory_owner(tick, process);
}

/* A task seen for the first time as it ends was counted from its start, which is all it gets. */
static int64_t last_member_us(const struct tick *tick, bool is_new, int64_t start_ticks,
                              int64_t busy_us)
{
    return is_new ? span_us(tick) - present_us(tick, start_ticks) + busy_us : busy_us;
}

void operators_end_thread(struct tick *tick, struct thread *thread, int64_t busy_us)
{
    bool is_new = thread->entity && thread->entity->first == store_newest(tick->store);
    leave(tick, thread, last_member_us(tick, is_new, thread->start_ticks, busy_us));
}

void operators_finish_process(struct tick *tick, struct process *process, int64_t busy_us)
{
    if (process->state != PROCESS_LIVING ||
        (!part_of(process)->threads_in_op && process_thread_count(process)))
        set_task(tick, process, false,
                 last_member_us(tick, process->is_new, process->start_ticks, busy_us));
    if (part_of(process)->needs_owner && process->state == PROCESS_LIVING)
        choose_memory_owner(tick, process);
}

void membership_release(struct tick *tick, struct process *process)
{
    struct process_member *part = part_of(process);
    operators_release(operators_of(tick), part->op);
    operators_release(operators_of(tick), part->owner);
    part->op = part->owner = NULL;
}
