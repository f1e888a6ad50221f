/* Time on a CPU and queued for one, for every thread. Its glance is what finds out which processes
 * ran, and which threads started or ended. */
#include "sampler/cpu/internal.h"

#define INSPECT_EVERY_NS NS_PER_S

enum {
    THREADS_PER_INSPECTION_TICK = 64, /* PID/stat and PID/io walk every thread */
    SETTLING_SWEEPS = 2,
};

static bool parent_just_reaped(const struct tick *tick, const struct process *process)
{
    return process->parent && accounts_of(process->parent)->reaped_tick == tick->number;
}

/* After a clock tick of CPU, or more where it has many threads; otherwise after a second. */
static bool is_due_for_inspection(const struct tick *tick, const struct process *process)
{
    int64_t used_ns = seen_ns(process) - cpu_of(process)->inspected_cpu_ns;
    int64_t ticks = 1 + (int64_t)process_thread_count(process) / THREADS_PER_INSPECTION_TICK;

    return used_ns > 0 && (used_ns >= ticks * tick->files.ns_per_clock_tick ||
                           tick->now_ns - cpu_of(process)->inspected_ns >= INSPECT_EVERY_NS);
}

/* True if the main thread's stat shows a change that calls for the whole process's. */
static bool read_thread_stats(struct tick *tick, struct process *process, bool ran)
{
    const struct accounts *accounts = accounts_of(process);
    struct process_cpu *cpu = cpu_of(process);
    struct task_stat stat;

    /* A known child that it waits for is expected, and an unknown one needs a fork. A process that
     * has had no child for a while is left to its next inspection. */
    if (process->main &&
        (accounts->is_expecting || (ran && host_forked_since(tick, cpu->forks_at_stat) &&
                                    (process->children.count || accounts->children_faults ||
                                     tick->now_ns - cpu->found_ns < INSPECT_EVERY_NS))))
        times_of(process->main)->wants_stat = true;
    if (!threads_read_stats(tick, process, &stat))
        return false;
    if (stat.start_ticks != process->start_ticks || stat.state == 'X' || task_stat_is_zombie(&stat))
        return true;
    process_take_stat(tick, process, &stat);
    accounts_take_children(tick, process, &stat);
    cpu->forks_at_stat = host_of(tick)->forks;
    return accounts->reaped_tick == tick->number;
}

static bool cpu_glance(struct tick *tick, struct process *process)
{
    struct process_cpu *cpu = cpu_of(process);
    int64_t clock_before_ns = cpu->clock_ns;

    if (!cpu->has_clock)
        return true;
    if (process->state == PROCESS_ZOMBIE) {
        cpu->clock_ns = proc_read_clock(&tick->files, cpu->clock);
        return cpu->clock_ns != clock_before_ns || parent_just_reaped(tick, process);
    }
    /* With no descriptor to vouch for its identity, the start time must. */
    if ((!process->main || !proc_is_held(times_of(process->main)->schedstat)) &&
        proc_read_clock(&tick->files, cpu->clock) != clock_before_ns &&
        !process_confirm(tick, process))
        return false;
    if (cpu->has_unlisted)
        threads_list(tick, process);
    if (!sweep_process(tick, process, UNKNOWN)) {
        process_end(tick, process, PROCESS_GONE);
        return false;
    }
    bool ran = process->ran_tick == tick->number;
    if ((ran || process->is_stuck_in_exec) && process_is_stuck_in_exec(tick, process))
        return false;
    return read_thread_stats(tick, process, ran) || is_due_for_inspection(tick, process) ||
           (ran && parent_just_reaped(tick, process));
}

static void inspect(struct tick *tick, struct process *process, const struct task_stat *stat)
{
    struct process_cpu *cpu = cpu_of(process);

    if (!cpu->has_clock) {
        sweep_process(tick, process,
                      proc_ticks_to_ns(&tick->files, stat->user_ticks) +
                          proc_ticks_to_ns(&tick->files, stat->system_ticks));
        threads_read_stats(tick, process, &(struct task_stat){0});
    } else if (task_stat_is_zombie(stat)) { /* it may have ended since its threads were read */
        sweep_process(tick, process, UNKNOWN);
    } else if (process->predates_run && !cpu->inspected_ns) {
        /* What exited threads used shows only once the living ones are known to be warm or cold. */
        for (int i = 0; i < SETTLING_SWEEPS && cpu->clock_ns != seen_ns(process); i++)
            sweep_process(tick, process, UNKNOWN);
    }
    cpu->inspected_cpu_ns = seen_ns(process);
    cpu->inspected_ns = tick->now_ns;
}

static void cpu_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    const struct task_stat *stat = news->stat;

    if (stat) {
        double ticks = (double)stat->user_ticks + (double)stat->system_ticks;
        if (ticks > 0)
            cpu_of(process)->system_share = (double)stat->system_ticks / ticks;
        cpu_of(process)->forks_at_stat = host_of(tick)->forks;
    }
    if (news->kind == TASK_FOUND) {
        struct process_cpu *cpu = cpu_of(process);
        cpu->found_ns = tick->now_ns;
        cpu->has_clock =
            tick->files.is_ours && tick->files.kernel->find_clock(process->pid, &cpu->clock) == 0;
        cpu->clock_ns = UNKNOWN;
    }
    if (news->kind == TASK_FOUND)
        threads_list(tick, process);
    else if (news->kind == TASK_UNKNOWN_THREAD)
        threads_list_all(tick, process);
    else if (news->kind == TASK_INSPECTED && stat)
        inspect(tick, process, stat);
    else if (news->kind == TASK_PREDATES_RUN || news->kind == TASK_CPU_DISOWNED)
        LIST_EACH (struct thread, thread, &process->changed_threads, changed_link)
            thread_forget_past(thread);
}

static void cpu_close(struct tick *tick)
{
    buffer_free(&state_of(tick)->thread_ids);
}

const struct source cpu_source = {
    .state_bytes = sizeof(struct cpu),
    .part_bytes = {sizeof(struct process_cpu), sizeof(struct thread_cpu)},
    .close = cpu_close,
    .glance = cpu_glance,
    .on_process = cpu_on_process,
    .on_thread = cpu_on_thread,
    .append = cpu_append};
