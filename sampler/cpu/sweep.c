/* Finds which of a process's threads ran, at a cost that follows those that did.
 *
 * A process's CPU clock is the exact sum of its threads' run times, those that exited included. So
 * once the warm threads are read, a clock equal to seen_ns proves that no other thread ran, started
 * or ended. If the clock is ahead, the cold threads are *swept*: read one by one until they explain
 * the difference. What none of them explains was used by threads that are gone. */
#include <unistd.h>

#include "base/clock.h"
#include "sampler/cpu/internal.h"

#define PAUSE_PER_READ_NS NS_PER_MS
#define LONGEST_PAUSE_NS (400 * NS_PER_MS) /* less than it takes to be called a stall */

enum { RECHECKS_MAX = 4, CPU_COLUMNS = 3, LARGE_POOL_THREADS = 256, PUT_OFF_PARTS_OF_SAMPLE = 100 };

static void read_warm(struct tick *tick, struct process *process)
{
    LIST_EACH_SAFE (struct thread, thread, &process->warm, link) {
        prefetch(thread->link.next, part_offsets[OF_THREAD][SOURCE_COUNT]);
        prefetch(thread->entity, sizeof(struct entity) + CPU_COLUMNS * sizeof(struct column));
        thread_read(tick, thread);
    }
}

static void list_if_count_moved(struct tick *tick, struct process *process)
{
    struct process_cpu *cpu = cpu_of(process);
    if (!host_forked_since(tick, cpu->forks_at_listing) && !process->lost_thread)
        return;
    cpu->forks_at_listing = host_of(tick)->forks;
    if (proc_count_threads(&tick->files, process->pid) != (int64_t)process_thread_count(process))
        threads_list(tick, process);
}

static void add_unseen_cpu(struct process *process, int64_t ns)
{
    struct process_cpu *cpu = cpu_of(process);
    int64_t system_ns = (int64_t)((double)ns * cpu->system_share);

    /* A thread that could not be adopted yet will bring its own. */
    if (ns <= 0 || cpu->lacks_threads || process_is_gone(process))
        return;
    accounts_adjust(process, ACCOUNT_CPU, ns, ns);
    accounts_adjust(process, ACCOUNT_SYSTEM, system_ns, system_ns);
    process_note_lost_thread(process);
}

/* `cpu_ns` was read first, so whatever it holds beyond the threads' sum is surely not theirs. */
static void read_all(struct tick *tick, struct process *process, int64_t cpu_ns)
{
    read_warm(tick, process);
    LIST_EACH_SAFE (struct thread, thread, &process->cold, link)
        thread_read(tick, thread);
    list_if_count_moved(tick, process);
    if (cpu_ns > seen_ns(process))
        threads_list(tick, process);
    add_unseen_cpu(process, cpu_ns - seen_ns(process));
    cpu_of(process)->sweep.left = 0;
}

static int64_t read_clock(struct tick *tick, struct process *process)
{
    struct process_cpu *cpu = cpu_of(process);
    int64_t cpu_ns = proc_read_clock(&tick->files, cpu->clock);

    if (cpu_ns != cpu->clock_ns)
        process_note_run(tick, process);
    cpu->clock_ns = cpu_ns;
    return cpu_ns;
}

/* Compares the clock with the warm threads, which are freshly read. Returns true if they add up.
 * Otherwise *gap bounds what the others ran: a warm thread may run between any two reads. */
static bool warm_threads_explain(struct tick *tick, struct process *process, struct sweep *gap)
{
    for (size_t tries = 3 + process->cold.count / 256; tries > 0; tries--) {
        int64_t cpu_ns = read_clock(tick, process);
        /* Reading its own process's clock brings the reading thread's time up to date. */
        struct thread *self =
            process->pid == tick->files.own_pid ? intmap_get(&tick->tree->threads, gettid()) : NULL;
        if (self)
            thread_read(tick, self);
        gap->most = cpu_ns - seen_ns(process);
        if (gap->most == 0 || cpu_ns == UNKNOWN)
            return true;
        read_warm(tick, process);
        gap->least = cpu_ns - seen_ns(process);
        if (gap->least == 0)
            return true;
        if (gap->least > 0 || gap->most < 0)
            break;
    }
    return false;
}

/* Takes what was seen since `seen_before` off the sweep's gap. True once the gap is closed. */
static bool sweep_explains(struct tick *tick, struct process *process, int64_t seen_before,
                           int *rechecks)
{
    struct sweep *sweep = &cpu_of(process)->sweep;
    int64_t found = seen_ns(process) - seen_before;

    if (found == 0)
        return false;
    sweep->least -= found;
    sweep->most -= found;
    if (sweep->least == 0 || sweep->most == 0)
        return true;
    if (sweep->least > 0 || ++*rechecks > RECHECKS_MAX)
        return false;
    read_warm(tick, process);
    return warm_threads_explain(tick, process, &(struct sweep){0});
}

static bool sweep_thread(struct tick *tick, struct thread *thread, int *rechecks)
{
    struct process *process = thread->process;
    int64_t seen = seen_ns(process);

    thread_read(tick, thread);
    return sweep_explains(tick, process, seen, rechecks);
}

/* New threads, and sleepers whose timer is due, are the likely ones. */
static bool sweep_likely(struct tick *tick, struct process *process, int *rechecks)
{
    if (process->main && !process->main->is_warm && sweep_thread(tick, process->main, rechecks))
        return true;
    int64_t seen = seen_ns(process);
    list_if_count_moved(tick, process);
    if (sweep_explains(tick, process, seen, rechecks))
        return true;
    LIST_EACH_SAFE (struct thread, thread, &(struct list){.first = cpu_of(process)->first_woken},
                    link) {
        int64_t early = thread->ran_tick + times_of(thread)->sleep_ticks - tick->number;
        if (times_of(thread)->sleep_ticks && early >= -2 && early <= 2 && !thread->is_warm &&
            sweep_thread(tick, thread, rechecks))
            return true;
    }
    return false;
}

static void sweep_cold(struct tick *tick, struct process *process, int rechecks)
{
    struct process_cpu *cpu = cpu_of(process);
    struct sweep *sweep = &cpu->sweep;
    int64_t deadline_ns = clock_now_ns() + max64(tick->config->interval_ns / 4, NS_PER_MS);
    bool must_finish = tick->is_last || process->is_new || proc_has_plenty(&tick->files);

    while (sweep->left > 0 && process->cold.count > 0) {
        struct link *link = cpu->sweep_next ? cpu->sweep_next : process->cold.first;
        struct thread *thread = LIST_ITEM(link, struct thread, link);
        bool has_woken = thread_has_woken(thread);
        if (!must_finish && !proc_is_held(times_of(thread)->schedstat) &&
            clock_now_ns() > deadline_ns) {
            tick->counts[M_PARTIAL_SWEEPS]++;
            return;
        }
        sweep->left--;
        cpu->sweep_due_ns = min64(max64(cpu->sweep_due_ns, tick->now_ns) + PAUSE_PER_READ_NS,
                                  tick->now_ns + LONGEST_PAUSE_NS);
        cpu->sweep_next = link->next;
        prefetch(link->next, part_offsets[OF_THREAD][SOURCE_COUNT]);
        if (sweep_thread(tick, thread, &rechecks)) {
            cpu->expects_woken = has_woken;
            sweep->left = 0;
            return;
        }
    }
    int64_t seen = seen_ns(process);
    sweep->left = 0;
    if (sweep->most > 0)
        threads_list(tick, process);
    add_unseen_cpu(process, sweep->least - (seen_ns(process) - seen));
}

/* In a large pool whose threads wake at random, a sweep at every tick would read half of them to
 * place a few microseconds. One sweep can find many at once, so such crumbs may wait for it. */
static bool can_put_off_sweep(struct tick *tick, struct process *process)
{
    const struct process_cpu *cpu = cpu_of(process);

    if (process->cold.count < LARGE_POOL_THREADS || tick->now_ns >= cpu->sweep_due_ns ||
        cpu->sweep.left || tick->is_last || tick->tree->may_have_newborn || !process->main)
        return false;
    if (!process->main->is_warm) /* the wall time follows it */
        thread_read(tick, process->main);
    list_if_count_moved(tick, process);
    int64_t gap_ns = read_clock(tick, process) - seen_ns(process);
    return cpu->clock_ns != UNKNOWN && !process->lost_thread && gap_ns >= 0 &&
           gap_ns < min64(tick->config->interval_ns / PUT_OFF_PARTS_OF_SAMPLE, NS_PER_MS);
}

static void read_sparse(struct tick *tick, struct process *process)
{
    struct process_cpu *cpu = cpu_of(process);
    struct sweep gap = {0};
    int rechecks = 0;

    read_warm(tick, process);
    if (can_put_off_sweep(tick, process))
        return;
    if (warm_threads_explain(tick, process, &gap)) {
        cpu->sweep.left = 0;
        return;
    }
    if (cpu->sweep.left == 0 || tick->is_last) {
        cpu->sweep = gap;
        if (gap.most < 0)
            process_note_lost_thread(process);
        if (sweep_likely(tick, process, &rechecks))
            return;
        cpu->sweep.left = (int64_t)process->cold.count;
        cpu->sweep_next = cpu->expects_woken ? cpu->first_woken : NULL;
    }
    sweep_cold(tick, process, rechecks);
}

/* A thread that calls exec takes over the main thread's id with its own counters, which were
 * already counted. The sum can't truly pass the clock, so the excess is that jump. */
static void undo_exec_jump(struct tick *tick, struct process *process)
{
    struct process_cpu *cpu = cpu_of(process);
    struct thread *main = process->main;
    /* Not read_clock: what ran since the sweep must still look new at the next tick. */
    int64_t cpu_ns = proc_read_clock(&tick->files, cpu->clock);
    int64_t excess = seen_ns(process) - cpu_ns;

    if (cpu_ns == UNKNOWN || excess <= 0 || cpu->has_coarse_threads)
        return;
    accounts_adjust(process, ACCOUNT_CPU, -excess, 0);
    if (main) {
        times_of(main)->run_pending_ns -= min64(excess, times_of(main)->run_pending_ns);
        times_of(main)->wait_pending_ns = 0;
        times_of(main)->wants_stat = true;
    }
    cpu->clock_ns = 0; /* so that the next tick looks again */
}

bool sweep_process(struct tick *tick, struct process *process, int64_t cpu_ns)
{
    struct process_cpu *cpu = cpu_of(process);
    if (!cpu->has_clock) {
        process_note_run(tick, process);
        read_all(tick, process, cpu_ns);
        return true;
    }
    if (process->cold.count > process->warm.count / 2 + 1 && !cpu->has_coarse_threads) {
        read_sparse(tick, process);
    } else {
        int64_t before = cpu->clock_ns;
        cpu_ns = read_clock(tick, process);
        if (cpu_ns != UNKNOWN && cpu_ns != before)
            read_all(tick, process, cpu_ns);
    }
    if (process_is_gone(process) || cpu->clock_ns == UNKNOWN)
        return false;
    if (process->lost_thread)
        undo_exec_jump(tick, process);
    return true;
}
