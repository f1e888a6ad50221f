/* A process's CPU clock is the exact sum of its threads' run times, those that exited included.
 * own[ACCOUNT_CPU] is the part of that sum which was seen. So once the warm threads, those that ran
 * lately, are read, a clock equal to it proves that no other thread ran, started or ended. If it is
 * ahead, the cold threads are swept until the difference is explained, and what none of them
 * explains was used by threads that are gone. */
#include "sampler/sweep.h"

#include <unistd.h>

#include "base/clock.h"
#include "sampler/sampler.h"
#include "sampler/threads.h"

enum { RECHECKS_MAX = 4 };

static void read_warm(struct sampler *sampler, struct process *process)
{
    LIST_EACH_SAFE (struct thread, thread, &process->warm, link)
        thread_read(sampler, thread);
}

static void list_if_count_moved(struct sampler *sampler, struct process *process)
{
    if (!sampler_forked_since(sampler, process->forks_at_listing) && !process->lost_thread)
        return;
    process->forks_at_listing = sampler->host.forks;
    if (proc_count_threads(&sampler->files, process->pid) != (int64_t)process_thread_count(process))
        threads_list(sampler, process);
}

static void add_unseen_cpu(struct process *process, int64_t ns)
{
    int64_t system_ns = (int64_t)((double)ns * process->system_share);

    /* A thread that could not be adopted yet will bring its own. */
    if (ns <= 0 || process->lacks_threads || process_is_gone(process))
        return;
    process->own[ACCOUNT_CPU] += ns;
    process->due[ACCOUNT_CPU] += ns;
    process->own[ACCOUNT_SYSTEM] += system_ns;
    process->due[ACCOUNT_SYSTEM] += system_ns;
    process->is_touched = process->lost_thread = true;
}

/* `cpu_ns` was read first, so whatever it holds beyond the threads' sum is surely not theirs. */
static void read_all(struct sampler *sampler, struct process *process, int64_t cpu_ns)
{
    read_warm(sampler, process);
    LIST_EACH_SAFE (struct thread, thread, &process->cold, link)
        thread_read(sampler, thread);
    list_if_count_moved(sampler, process);
    if (cpu_ns > process->own[ACCOUNT_CPU])
        threads_list(sampler, process);
    add_unseen_cpu(process, cpu_ns - process->own[ACCOUNT_CPU]);
    process->sweep.left = 0;
}

static int64_t read_clock(struct sampler *sampler, struct process *process)
{
    int64_t cpu_ns = clock_read_ns(process->clock);

    sampler->files.reads++;
    if (cpu_ns != process->clock_ns)
        process->ran_tick = sampler->tick;
    process->clock_ns = cpu_ns;
    return cpu_ns;
}

/* Compares the clock with the warm threads, which are freshly read. Returns true if they add up.
 * Otherwise *gap bounds what the others ran: a warm thread may run between any two reads. */
static bool warm_threads_explain(struct sampler *sampler, struct process *process,
                                 struct sweep *gap)
{
    const int64_t *seen = &process->own[ACCOUNT_CPU];

    for (size_t tries = 3 + process->cold.count / 256; tries > 0; tries--) {
        int64_t cpu_ns = read_clock(sampler, process);
        /* Reading its own process's clock brings the reading thread's time up to date. */
        struct thread *self = process->pid == sampler->tree.own_pid
                                  ? intmap_get(&sampler->tree.threads, gettid())
                                  : NULL;
        if (self)
            thread_read(sampler, self);
        gap->most = cpu_ns - *seen;
        if (gap->most == 0 || cpu_ns == UNKNOWN)
            return true;
        read_warm(sampler, process);
        gap->least = cpu_ns - *seen;
        if (gap->least == 0)
            return true;
        if (gap->least > 0 || gap->most < 0)
            break;
    }
    return false;
}

/* Takes what was seen since `seen_before` off the sweep's gap. True once the gap is closed. */
static bool sweep_explains(struct sampler *sampler, struct process *process, int64_t seen_before,
                           int *rechecks)
{
    struct sweep *sweep = &process->sweep;
    int64_t found = process->own[ACCOUNT_CPU] - seen_before;

    if (found == 0)
        return false;
    sweep->least -= found;
    sweep->most -= found;
    if (sweep->least == 0 || sweep->most == 0)
        return true;
    if (sweep->least > 0 || ++*rechecks > RECHECKS_MAX)
        return false;
    read_warm(sampler, process);
    return warm_threads_explain(sampler, process, &(struct sweep){0});
}

static bool sweep_thread(struct sampler *sampler, struct thread *thread, int *rechecks)
{
    struct process *process = thread->process;
    int64_t seen = process->own[ACCOUNT_CPU];

    thread_read(sampler, thread);
    return sweep_explains(sampler, process, seen, rechecks);
}

/* New threads, and sleepers whose timer is due, are the likely ones. */
static bool sweep_likely(struct sampler *sampler, struct process *process, int *rechecks)
{
    if (process->main && !process->main->is_warm && sweep_thread(sampler, process->main, rechecks))
        return true;
    int64_t seen = process->own[ACCOUNT_CPU];
    list_if_count_moved(sampler, process);
    if (sweep_explains(sampler, process, seen, rechecks))
        return true;
    LIST_EACH_SAFE (struct thread, thread, &(struct list){.first = process->first_woken}, link) {
        int64_t early = thread->ran_tick + thread->sleep_ticks - sampler->tick;
        if (thread->sleep_ticks && early >= -2 && early <= 2 && !thread->is_warm &&
            sweep_thread(sampler, thread, rechecks))
            return true;
    }
    return false;
}

static void sweep_cold(struct sampler *sampler, struct process *process, int rechecks)
{
    struct sweep *sweep = &process->sweep;
    int64_t deadline_ns = clock_now_ns() + max64(sampler->config->interval_ns / 4, NS_PER_MS);
    bool must_finish = sampler->is_last || process->is_new || proc_has_plenty(&sampler->files);

    while (sweep->left > 0 && process->cold.count > 0) {
        struct link *link = process->sweep_next ? process->sweep_next : process->cold.first;
        struct thread *thread = LIST_ITEM(link, struct thread, link);
        bool has_woken = thread_has_woken(thread);
        if (!must_finish && !proc_is_held(thread->schedstat) && clock_now_ns() > deadline_ns) {
            sampler->counts[M_PARTIAL_SWEEPS]++;
            return;
        }
        sweep->left--;
        process->sweep_next = link->next;
        __builtin_prefetch(link->next);
        if (sweep_thread(sampler, thread, &rechecks)) {
            process->expects_woken = has_woken;
            sweep->left = 0;
            return;
        }
    }
    int64_t seen = process->own[ACCOUNT_CPU];
    sweep->left = 0;
    if (sweep->most > 0)
        threads_list(sampler, process);
    add_unseen_cpu(process, sweep->least - (process->own[ACCOUNT_CPU] - seen));
}

static void read_sparse(struct sampler *sampler, struct process *process)
{
    struct sweep gap = {0};
    int rechecks = 0;

    read_warm(sampler, process);
    if (warm_threads_explain(sampler, process, &gap)) {
        process->sweep.left = 0;
        return;
    }
    if (process->sweep.left == 0 || sampler->is_last) {
        process->sweep = gap;
        process->lost_thread |= gap.most < 0;
        if (sweep_likely(sampler, process, &rechecks))
            return;
        process->sweep.left = (int64_t)process->cold.count;
        process->sweep_next = process->expects_woken ? process->first_woken : NULL;
    }
    sweep_cold(sampler, process, rechecks);
}

/* A thread that calls exec takes over the main thread's id with its own counters, which were
 * already counted. The sum can't truly pass the clock, so the excess is that jump. */
static void undo_exec_jump(struct sampler *sampler, struct process *process)
{
    struct thread *main = process->main;
    int64_t cpu_ns = read_clock(sampler, process);
    int64_t excess = process->own[ACCOUNT_CPU] - cpu_ns;

    if (cpu_ns == UNKNOWN || excess <= 0 || process->has_coarse_threads)
        return;
    process->own[ACCOUNT_CPU] = cpu_ns;
    if (main) {
        main->run_due_ns -= min64(excess, main->run_due_ns);
        main->wait_due_ns = 0;
        main->wants_stat = true;
    }
    process->clock_ns = 0; /* so that the next tick looks again */
}

bool sweep_process(struct sampler *sampler, struct process *process, int64_t cpu_ns)
{
    if (!process->has_clock) {
        process->ran_tick = sampler->tick;
        read_all(sampler, process, cpu_ns);
        return true;
    }
    if (process->cold.count > process->warm.count / 2 + 1 && !process->has_coarse_threads) {
        read_sparse(sampler, process);
    } else {
        int64_t before = process->clock_ns;
        cpu_ns = read_clock(sampler, process);
        if (cpu_ns != UNKNOWN && cpu_ns != before)
            read_all(sampler, process, cpu_ns);
    }
    if (process_is_gone(process) || process->clock_ns == UNKNOWN)
        return false;
    if (process->lost_thread)
        undo_exec_jump(sampler, process);
    return true;
}
