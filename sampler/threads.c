/* A process's CPU clock is the exact sum of its threads' run times, those that exited included.
 * own[ACCOUNT_CPU] is the part of that sum which was seen. So once the warm threads, those that ran
 * lately, are read, a clock equal to it proves that no other thread ran, started or ended. If it is
 * ahead, the cold threads are swept until the difference is explained, and what none of them
 * explains was used by threads that are gone. */
#include "sampler/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "sampler/sampler.h"

enum {
    WARM_TICKS = 20,
    WARM_TICKS_AT_BIRTH = 2,
    YOUNG_RUNS = 3, /* a thread is usually named just after it starts */
    RECHECKS_MAX = 4,
    NAMES_AT_END_MAX = 256,
};

#define STAT_EVERY_NS NS_PER_S

void thread_end(struct sampler *sampler, struct thread *thread)
{
    struct process *process = thread->process;

    list_remove(thread->is_warm ? &process->warm : &process->cold, &thread->link);
    if (intmap_get(&sampler->tree.threads, thread->tid) == thread)
        intmap_remove(&sampler->tree.threads, thread->tid);
    proc_release(&sampler->files, &thread->schedstat);
    proc_release(&sampler->files, &thread->stat);
    proc_release(&sampler->files, &thread->children);
    if (process->main == thread)
        process->main = NULL;
    thread->has_ended = process->lost_thread = true;
    sampler->tree.thread_count--;
    thread_mark_due(thread);
}

void thread_rename(struct thread *thread, const char *name)
{
    if (strcmp(thread->name, name) == 0)
        return;
    span_copy(span_from(name), thread->name, sizeof thread->name);
    thread->needs_operator = true;
    thread_mark_due(thread);
}

static void set_warm(struct thread *thread, bool is_warm)
{
    struct process *process = thread->process;

    list_remove(thread->is_warm ? &process->warm : &process->cold, &thread->link);
    list_append(is_warm ? &process->warm : &process->cold, &thread->link);
    thread->is_warm = is_warm;
}

static int read_file(struct sampler *sampler, struct thread *thread, const char *name,
                     struct held *held, enum hold hold, struct span *text)
{
    struct proc_path path = {.pid = thread->process->pid, .tid = thread->tid, .name = name};
    return proc_read(&sampler->files, path, held, hold, text);
}

static int read_stat(struct sampler *sampler, struct thread *thread, struct task_stat *stat)
{
    struct span text;
    bool is_busy = thread->is_warm && thread->runs >= YOUNG_RUNS;
    int status = read_file(sampler, thread, "stat", &thread->stat,
                           is_busy ? HOLD_IF_ANY : HOLD_NEVER, &text);
    return status ? status : procfs_parse_task_stat(text, stat);
}

static int read_times(struct sampler *sampler, struct thread *thread, struct schedstat *times)
{
    struct task_stat stat;
    struct span text;
    int status;

    if (!thread->is_coarse) {
        bool is_vital = thread->is_warm || thread->tid == thread->process->pid;
        status = read_file(sampler, thread, "schedstat", &thread->schedstat,
                           is_vital ? HOLD_IF_ANY : HOLD_IF_PLENTY, &text);
        return status ? status : procfs_parse_schedstat(text, times);
    }
    status = read_stat(sampler, thread, &stat);
    if (status == 0)
        *times = (struct schedstat){sampler_ticks_to_ns(sampler, stat.user_ticks) +
                                        sampler_ticks_to_ns(sampler, stat.system_ticks),
                                    0};
    return status;
}

static void add_system_time(struct thread *thread, int64_t ns)
{
    thread->system_ns += ns;
    thread->system_due_ns += ns;
    thread->process->own[ACCOUNT_SYSTEM] += ns;
}

static void note_run(struct sampler *sampler, struct thread *thread, int64_t ran_ns)
{
    if (!thread->is_warm) {
        thread->sleep_ticks = sampler->tick - thread->ran_tick;
        thread->wants_stat = true; /* a sibling may have renamed it */
        set_warm(thread, true);
    }
    if (thread->ran_tick != sampler->tick && thread->runs < YOUNG_RUNS) {
        thread->runs++;
        thread->wants_stat = true;
    }
    thread->ran_tick = sampler->tick;
    thread->run_due_ns += ran_ns;
    thread->process->own[ACCOUNT_CPU] += ran_ns;
    add_system_time(thread, (int64_t)((double)ran_ns * thread->system_share));
    thread_mark_due(thread);
}

static void update_times(struct sampler *sampler, struct thread *thread, struct schedstat now)
{
    const int64_t ns_max = INT64_MAX / 1024;

    now = (struct schedstat){min64(now.run_ns, ns_max), min64(now.wait_ns, ns_max)};
    if (now.run_ns < thread->run_ns) {
        /* Another task has its id: one that called exec, if this is the main thread. */
        if (thread != thread->process->main) {
            thread_end(sampler, thread);
            return;
        }
        thread->process->lost_thread = true;
        thread->system_ns = (int64_t)((double)now.run_ns * thread->system_share);
        note_run(sampler, thread, 0);
    } else if (now.run_ns > thread->run_ns || now.wait_ns > thread->wait_ns) {
        thread->wait_due_ns += max64(0, now.wait_ns - thread->wait_ns);
        note_run(sampler, thread, now.run_ns - thread->run_ns);
    }
    thread->run_ns = now.run_ns;
    thread->wait_ns = now.wait_ns;
}

static void read_thread(struct sampler *sampler, struct thread *thread)
{
    struct schedstat now;
    struct task_stat stat;
    bool is_vouched_for = proc_is_held(thread->schedstat) || thread == thread->process->main;
    int status = read_times(sampler, thread, &now);

    /* Without a descriptor, only the start time tells a reused id from a thread that ran. */
    if (status == 0 && !is_vouched_for && now.run_ns > thread->run_ns &&
        read_stat(sampler, thread, &stat) == 0 && stat.start_ticks != thread->start_ticks)
        status = -ESRCH;
    if (status == 0)
        update_times(sampler, thread, now);
    else if (proc_means_gone(status))
        thread_end(sampler, thread);
    else
        tree_report_unreadable(sampler, thread->process, "schedstat", status);
}

static void read_warm(struct sampler *sampler, struct process *process)
{
    LIST_EACH_SAFE (struct thread, thread, &process->warm, link)
        read_thread(sampler, thread);
}

/* The kernel splits the exact run time by a ratio, and cuts the parts to clock ticks. */
static void apply_stat(struct sampler *sampler, struct thread *thread, const struct task_stat *stat)
{
    double ticks = (double)stat->user_ticks + (double)stat->system_ticks;

    thread->system_share =
        ticks > 0 ? (double)stat->system_ticks / ticks : thread->process->system_share;
    add_system_time(thread,
                    (int64_t)((double)thread->run_ns * thread->system_share) - thread->system_ns);
    thread->start_ticks = stat->start_ticks;
    thread->is_zombie = stat->state == 'Z';
    thread->stat_run_ns = thread->run_ns;
    thread->stat_at_ns = sampler->now_ns;
    thread->wants_stat = false;
    thread_rename(thread, stat->name);
}

static void forget_past(struct thread *thread)
{
    thread->run_due_ns = thread->system_due_ns = thread->wait_due_ns = 0;
}

static bool is_shortage(int status)
{
    return status == -ENOMEM || status == -EMFILE || status == -ENFILE;
}

static void adopt(struct sampler *sampler, struct process *process, int tid)
{
    struct thread *thread = calloc(1, sizeof *thread);
    struct schedstat times;
    struct task_stat stat;

    if (!thread) {
        sampler->counts[M_FAILED_ALLOCATIONS]++;
        process->lacks_threads = true;
        return;
    }
    *thread =
        (struct thread){.tid = tid, .process = process, .pin = NO_PIN, .forks_at_scan = UNKNOWN};
    int status = read_times(sampler, thread, &times);
    thread->is_coarse = status == -ENOENT;
    if (thread->is_coarse)
        status = read_times(sampler, thread, &times);
    if (status || (status = read_stat(sampler, thread, &stat)) ||
        !intmap_put(&sampler->tree.threads, tid, thread)) {
        sampler->counts[M_FAILED_ALLOCATIONS] += status == 0;
        process->lacks_threads |= status == 0 || is_shortage(status);
        tree_report_unreadable(sampler, process, "task", status);
        proc_release(&sampler->files, &thread->schedstat);
        free(thread);
        return;
    }
    if (thread->is_coarse) {
        process->has_coarse_threads = true;
        sampler_remark(
            sampler, REMARK_NO_SCHEDSTAT,
            "this kernel has no schedstat: threads' CPU is in clock ticks, and wait is null");
    }
    list_append(&process->cold, &thread->link);
    sampler->tree.thread_count++;
    if (tid == process->pid)
        process->main = thread;
    thread->ran_tick = sampler->tick - 1;
    thread->needs_operator = true;
    thread_mark_due(thread);
    update_times(sampler, thread, times);
    apply_stat(sampler, thread, &stat);
    thread->sleep_ticks = 0;

    bool is_at_attach = process->is_new && process->predates_run;
    if (is_at_attach || tree_predates_run(sampler, stat.start_ticks, times.run_ns))
        forget_past(thread);
    if (thread->is_warm == is_at_attach)
        set_warm(thread, !is_at_attach);
}

void threads_list(struct sampler *sampler, struct process *process)
{
    struct buffer *ids = &sampler->tree.thread_ids;

    process->lacks_threads = is_shortage(
        proc_list(&sampler->files, (struct proc_path){.pid = process->pid, .name = "task"}, ids));
    process->forks_at_listing = sampler->host.forks;
    for (size_t i = 0; i < ids->len / sizeof(int); i++) {
        int tid = ((const int *)(void *)ids->data)[i];
        const struct thread *known = intmap_get(&sampler->tree.threads, tid);
        if (!known || known->process != process)
            adopt(sampler, process, tid);
    }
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
    if (ns <= 0 || process->lacks_threads)
        return;
    process->own[ACCOUNT_CPU] += ns;
    process->due[ACCOUNT_CPU] += ns;
    process->own[ACCOUNT_SYSTEM] += system_ns;
    process->due[ACCOUNT_SYSTEM] += system_ns;
    process->is_touched = true;
}

/* `cpu_ns` was read first, so whatever it holds beyond the threads' sum is surely not theirs. */
static void read_all(struct sampler *sampler, struct process *process, int64_t cpu_ns)
{
    read_warm(sampler, process);
    LIST_EACH_SAFE (struct thread, thread, &process->cold, link)
        read_thread(sampler, thread);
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
            read_thread(sampler, self);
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

    read_thread(sampler, thread);
    return sweep_explains(sampler, process, seen, rechecks);
}

/* New threads, and sleepers whose timer is due, are the likely ones. */
static bool sweep_likely(struct sampler *sampler, struct process *process, int *rechecks)
{
    int64_t seen = process->own[ACCOUNT_CPU];

    list_if_count_moved(sampler, process);
    if (sweep_explains(sampler, process, seen, rechecks))
        return true;
    LIST_EACH_SAFE (struct thread, thread, &process->cold, link) {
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
        struct thread *thread = LIST_ITEM(process->cold.first, struct thread, link);
        if (!must_finish && !proc_is_held(thread->schedstat) && clock_now_ns() > deadline_ns) {
            sampler->counts[M_PARTIAL_SWEEPS]++;
            return;
        }
        sweep->left--;
        set_warm(thread, false); /* to the back, so that the next sweep starts with the others */
        if (sweep_thread(sampler, thread, &rechecks)) {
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
    struct sweep gap = {.left = (int64_t)process->cold.count};
    int rechecks = 0;

    read_warm(sampler, process);
    if (warm_threads_explain(sampler, process, &gap)) {
        process->sweep.left = 0;
        return;
    }
    if (process->sweep.left == 0 || sampler->is_last) {
        process->sweep = gap;
        process->lost_thread |= gap.most < 0;
        if (sweep_likely(sampler, process, &rechecks)) {
            process->sweep.left = 0;
            return;
        }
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

bool threads_read(struct sampler *sampler, struct process *process, int64_t cpu_ns)
{
    bool had_main = process->main != NULL;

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
    if (process->lost_thread && process->clock_ns != UNKNOWN)
        undo_exec_jump(sampler, process);
    /* The clock follows a reused pid, but the main thread's descriptor does not. */
    if (had_main && !process->main)
        process->wants_stat = true;
    return process->clock_ns != UNKNOWN;
}

static bool is_due_for_stat(const struct sampler *sampler, const struct thread *thread, bool cools)
{
    int64_t ran_ns = thread->run_ns - thread->stat_run_ns;
    return thread->wants_stat || !sampler->files.is_procfs ||
           ran_ns >= sampler->ns_per_clock_tick ||
           (ran_ns > 0 &&
            (cools || sampler->is_last || sampler->now_ns - thread->stat_at_ns >= STAT_EVERY_NS));
}

static bool refresh(struct sampler *sampler, struct thread *thread, struct task_stat *main_stat)
{
    struct task_stat stat;

    if (read_stat(sampler, thread, &stat))
        return false; /* if it is gone, the next reading of its times says so */
    if (thread != thread->process->main && stat.start_ticks != thread->start_ticks) {
        forget_past(thread);
        thread_end(sampler, thread);
        return false;
    }
    apply_stat(sampler, thread, &stat);
    if (thread->system_due_ns > 0 && sampler->is_last)
        thread_mark_due(thread);
    if (thread == thread->process->main)
        *main_stat = stat;
    return thread == thread->process->main;
}

static void cool(struct sampler *sampler, struct thread *thread)
{
    set_warm(thread, false);
    proc_release(&sampler->files, &thread->stat);
    proc_release(&sampler->files, &thread->children);
    if (!proc_has_plenty(&sampler->files) && thread != thread->process->main)
        proc_release(&sampler->files, &thread->schedstat);
}

bool threads_read_stats(struct sampler *sampler, struct process *process,
                        struct task_stat *main_stat)
{
    /* A sibling can rename a thread that never runs again, which only a last look shows. */
    bool reads_all = !sampler->files.is_procfs ||
                     (sampler->is_last && sampler->tree.thread_count <= NAMES_AT_END_MAX);
    bool has_main = false;

    if (reads_all) {
        LIST_EACH_SAFE (struct thread, thread, &process->cold, link)
            has_main |= refresh(sampler, thread, main_stat);
    } else if (process->main && !process->main->is_warm && process->main->wants_stat) {
        has_main = refresh(sampler, process->main, main_stat);
    }
    LIST_EACH_SAFE (struct thread, thread, &process->warm, link) {
        bool cools = sampler->tick - thread->ran_tick >=
                     (thread->runs > 1 || thread->sleep_ticks ? WARM_TICKS : WARM_TICKS_AT_BIRTH);
        if (reads_all || is_due_for_stat(sampler, thread, cools))
            has_main |= refresh(sampler, thread, main_stat);
        if (cools && !thread->has_ended)
            cool(sampler, thread);
    }
    return has_main;
}

void threads_forget_past(struct process *process)
{
    LIST_EACH (struct thread, thread, &process->due_threads, due_link)
        forget_past(thread);
}
