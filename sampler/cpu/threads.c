/* Reads a thread's times, its name and its user/system split.
 *
 * A thread that ran lately is *warm*, and is read at every tick. The others are *cold*, and are
 * read only when the process's clock shows that one of them ran. */
#include <errno.h>
#include <stdlib.h>

#include "sampler/cpu/internal.h"

enum {
    WARM_TICKS = 20,
    WARM_TICKS_AFTER_ONE_RUN = 2,
    LONG_SLEEP_TICKS = 5 * WARM_TICKS,
    STAT_PATIENCE_MAX = 4,
    NAMES_AT_END_MAX = 256,
};

#define STAT_EVERY_NS NS_PER_S

/* Before it leaves its list. */
static void step_past(const struct thread *thread)
{
    struct process *process = thread->process;

    if (cpu_of(process)->first_woken == &thread->link)
        cpu_of(process)->first_woken = thread->link.next;
    if (cpu_of(process)->sweep_next == &thread->link)
        cpu_of(process)->sweep_next = thread->link.next;
}

void cpu_on_thread(struct tick *tick, struct thread *thread, const struct news *news)
{
    struct thread_cpu *times = times_of(thread);
    if (news->kind != TASK_ENDED)
        return;
    step_past(thread);
    proc_release(&tick->files, &times->schedstat);
    proc_release(&tick->files, &times->stat);
    cpu_of(thread->process)->lost_main |= thread == thread->process->main;
}

static void set_warm(struct tick *tick, struct thread *thread, bool is_warm)
{
    struct process_cpu *cpu = cpu_of(thread->process);
    bool has_woken = thread_has_woken(thread);

    step_past(thread);
    thread_move(tick, thread, is_warm, is_warm || has_woken ? NULL : cpu->first_woken);
    if (is_warm)
        return;
    if (has_woken && !cpu->first_woken)
        cpu->first_woken = &thread->link;
    cpu->sweep.left += cpu->sweep.left > 0;
}

static int read_file(struct tick *tick, struct thread *thread, const char *name, struct held *held,
                     enum hold hold, struct span *text)
{
    struct proc_path path = {.pid = thread->process->pid, .tid = thread->tid, .name = name};
    return proc_read(&tick->files, path, held, hold, text);
}

static int read_stat(struct tick *tick, struct thread *thread, struct task_stat *stat)
{
    struct thread_cpu *times = times_of(thread);
    struct span text;
    bool is_busy =
        thread->is_warm && thread->runs >= YOUNG_RUNS && thread->ran_tick != times->woke_tick;
    bool is_parent = thread == thread->process->main && thread->process->children.count;
    int status = read_file(tick, thread, "stat", &times->stat,
                           is_busy     ? HOLD_IF_ANY
                           : is_parent ? HOLD_IF_PLENTY
                                       : HOLD_NEVER,
                           &text);
    return status ? status : procfs_parse_task_stat(text, stat);
}

static int read_times(struct tick *tick, struct thread *thread, struct schedstat *out)
{
    struct thread_cpu *times = times_of(thread);
    struct task_stat stat;
    struct span text;
    int status;

    if (!times->is_coarse) {
        bool is_vital = thread->is_warm || thread->tid == thread->process->pid;
        status = read_file(tick, thread, "schedstat", &times->schedstat,
                           is_vital ? HOLD_IF_ANY : HOLD_IF_PLENTY, &text);
        return status ? status : procfs_parse_schedstat(text, out);
    }
    status = read_stat(tick, thread, &stat);
    if (status == 0)
        *out = (struct schedstat){proc_ticks_to_ns(&tick->files, stat.user_ticks) +
                                      proc_ticks_to_ns(&tick->files, stat.system_ticks),
                                  0};
    return status;
}

static void add_system_time(struct thread *thread, int64_t ns)
{
    struct thread_cpu *times = times_of(thread);
    times->system_ns += ns;
    times->system_pending_ns += ns;
    accounts_adjust(thread->process, ACCOUNT_SYSTEM, ns, 0);
}

static void note_run(struct tick *tick, struct thread *thread, int64_t run_ns)
{
    int64_t ran_ns = max64(0, run_ns - thread->run_ns);
    struct thread_cpu *times = times_of(thread);
    if (!thread->is_warm) {
        times->sleep_ticks = tick->number - thread->ran_tick;
        times->woke_tick = tick->number;
        times->wants_stat = true; /* a sibling may have renamed it */
        set_warm(tick, thread, true);
    }
    /* A thread is usually named just after it starts. */
    times->wants_stat |=
        thread_note_run(tick, thread, run_ns) || ran_ns >= tick->files.ns_per_clock_tick;
    times->run_pending_ns += ran_ns;
    accounts_adjust(thread->process, ACCOUNT_CPU, ran_ns, 0);
    add_system_time(thread, (int64_t)((double)ran_ns * times->system_share));
}

static void update_times(struct tick *tick, struct thread *thread, struct schedstat now)
{
    struct thread_cpu *times = times_of(thread);
    const int64_t ns_max = INT64_MAX / 1024;

    now = (struct schedstat){min64(now.run_ns, ns_max), min64(now.wait_ns, ns_max)};
    if (now.run_ns < thread->run_ns) {
        /* Another task has its id: one that called exec, if this is the main thread. */
        if (thread != thread->process->main) {
            thread_end(tick, thread);
            return;
        }
        process_note_lost_thread(thread->process);
        times->system_ns = (int64_t)((double)now.run_ns * times->system_share);
        note_run(tick, thread, now.run_ns);
    } else if (now.run_ns > thread->run_ns || now.wait_ns > times->wait_ns) {
        times->wait_pending_ns += max64(0, now.wait_ns - times->wait_ns);
        note_run(tick, thread, now.run_ns);
    }
    times->wait_ns = now.wait_ns;
}

void thread_read(struct tick *tick, struct thread *thread)
{
    struct thread_cpu *times = times_of(thread);
    struct schedstat now;
    struct task_stat stat;
    bool is_vouched_for = proc_is_held(times->schedstat) || thread == thread->process->main;
    int status = read_times(tick, thread, &now);

    /* Without a descriptor, only the start time tells a reused id from a thread that ran. */
    if (status == 0 && !is_vouched_for && now.run_ns > thread->run_ns &&
        read_stat(tick, thread, &stat) == 0 && stat.start_ticks != thread->start_ticks)
        status = -ESRCH;
    if (status == 0)
        update_times(tick, thread, now);
    else if (proc_means_gone(status))
        thread_end(tick, thread);
    else
        process_report_unreadable(tick, thread->process, "schedstat", status);
}

/* The kernel splits the exact run time by a ratio, and cuts the parts to clock ticks. */
static double system_share(const struct thread *thread, const struct task_stat *stat)
{
    double ticks = (double)stat->user_ticks + (double)stat->system_ticks;
    return ticks > 0 ? (double)stat->system_ticks / ticks : cpu_of(thread->process)->system_share;
}

static void apply_stat(struct tick *tick, struct thread *thread, const struct task_stat *stat)
{
    struct thread_cpu *times = times_of(thread);

    times->system_share = system_share(thread, stat);
    add_system_time(thread,
                    (int64_t)((double)thread->run_ns * times->system_share) - times->system_ns);
    bool is_steady = !times->wants_stat && strcmp(thread->name, stat->name) == 0;
    times->stat_patience = is_steady ? (int)min64(times->stat_patience + 1, STAT_PATIENCE_MAX) : 1;
    times->stat_run_ns = thread->run_ns;
    times->stat_at_ns = tick->now_ns;
    times->wants_stat = false;
    thread_take_stat(tick, thread, stat);
}

void thread_forget_past(struct thread *thread)
{
    struct thread_cpu *times = times_of(thread);
    times->run_pending_ns = times->system_pending_ns = times->wait_pending_ns = 0;
}

/* One that `is_late` counts from now, since its process has been given what it used so far. */
static void adopt(struct tick *tick, struct process *process, int tid, bool is_late)
{
    struct thread *thread = thread_new(process, tid);
    struct schedstat first;
    struct task_stat stat;

    if (!thread) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        cpu_of(process)->lacks_threads = true;
        return;
    }
    struct thread_cpu *times = times_of(thread);
    int status = read_times(tick, thread, &first);
    times->is_coarse = status == -ENOENT;
    if (times->is_coarse)
        status = read_times(tick, thread, &first);
    if (status || (status = read_stat(tick, thread, &stat)) ||
        !thread_add(tick, thread, cpu_of(process)->first_woken)) {
        tick->counts[M_FAILED_ALLOCATIONS] += status == 0;
        cpu_of(process)->lacks_threads |= status == 0 || proc_means_shortage(status);
        process_report_unreadable(tick, process, "task", status);
        proc_release(&tick->files, &times->schedstat);
        free(thread);
        return;
    }
    if (times->is_coarse) {
        cpu_of(process)->has_coarse_threads = true;
        tick_warn(tick,
                  "this kernel has no schedstat: threads' CPU is in clock ticks, and wait is null");
    }
    if (is_late) {
        thread_note_run(tick, thread, first.run_ns);
        process_note_late_thread(process);
        times->wait_ns = first.wait_ns;
        times->system_ns = (int64_t)((double)first.run_ns * system_share(thread, &stat));
    }
    update_times(tick, thread, first);
    apply_stat(tick, thread, &stat);
    times->sleep_ticks = 0;

    bool is_at_attach = process->is_new && process->predates_run;
    if (is_at_attach || tree_predates_run(tick, stat.start_ticks, first.run_ns))
        thread_forget_past(thread);
    if (thread->is_warm == is_at_attach)
        set_warm(tick, thread, !is_at_attach);
}

static void list(struct tick *tick, struct process *process, bool is_choosy)
{
    struct process_cpu *cpu = cpu_of(process);
    struct buffer *ids = &state_of(tick)->thread_ids;
    bool is_late = cpu->has_unlisted;

    if (process_is_gone(process))
        return;
    cpu->lacks_threads = proc_means_shortage(
        proc_list(&tick->files, (struct proc_path){.pid = process->pid, .name = "task"}, ids));
    cpu->forks_at_listing = host_of(tick)->forks;
    cpu->listed_ns = tick->now_ns;
    cpu->has_unlisted = false;
    for (size_t i = 0; i < ids->len / sizeof(int); i++) {
        int tid = ((const int *)(void *)ids->data)[i];
        const struct thread *known = intmap_get(&tick->tree->threads, tid);
        if (known && known->process == process)
            continue;
        if (!is_choosy || tid == process->pid || storm_admits(tick, STORM_OF_THREADS, tid))
            adopt(tick, process, tid, is_late);
        else
            cpu->has_unlisted = true;
    }
}

void threads_list_all(struct tick *tick, struct process *process)
{
    list(tick, process, false);
}

void threads_list(struct tick *tick, struct process *process)
{
    /* Even a listing makes the kernel set up files for each thread, and tear them down at its exit.
     */
    if (storm_is_on(tick, STORM_OF_THREADS) && process->main &&
        tick->now_ns - cpu_of(process)->listed_ns < STORM_LOOK_EVERY_NS)
        cpu_of(process)->has_unlisted = true;
    else
        list(tick, process, true);
}

/* After a clock tick of CPU, or a second. A light thread whose name stays gets a few times that. */
static bool is_due_for_stat(const struct tick *tick, const struct thread *thread, bool cools)
{
    struct thread_cpu *times = times_of(thread);
    int64_t ran_ns = thread->run_ns - times->stat_run_ns;
    return times->wants_stat || !tick->files.is_procfs ||
           ran_ns >= times->stat_patience * tick->files.ns_per_clock_tick ||
           (ran_ns > 0 &&
            (cools || tick->is_last ||
             tick->now_ns - times->stat_at_ns >= times->stat_patience * STAT_EVERY_NS));
}

/* One that ran just once, at birth or after a long sleep, will probably sleep long again. */
static bool has_cooled(const struct tick *tick, const struct thread *thread)
{
    struct thread_cpu *times = times_of(thread);
    bool ran_once =
        thread->ran_tick <= times->woke_tick + 1 &&
        (times->sleep_ticks == 0 ? thread->runs <= 1 : times->sleep_ticks >= LONG_SLEEP_TICKS);
    return tick->number - thread->ran_tick >= (ran_once ? WARM_TICKS_AFTER_ONE_RUN : WARM_TICKS);
}

static bool refresh(struct tick *tick, struct thread *thread, struct task_stat *main_stat)
{
    struct task_stat stat;

    if (read_stat(tick, thread, &stat))
        return false; /* if it is gone, the next read of its times says so */
    if (thread != thread->process->main && stat.start_ticks != thread->start_ticks) {
        /* Some of this may be the new thread's. The process's clock will show the rest again. */
        accounts_adjust(thread->process, ACCOUNT_CPU, -times_of(thread)->run_pending_ns, 0);
        cpu_of(thread->process)->clock_ns = 0;
        thread_forget_past(thread);
        thread_end(tick, thread);
        return false;
    }
    apply_stat(tick, thread, &stat);
    if (times_of(thread)->system_pending_ns > 0 && tick->is_last)
        thread_mark_changed(thread);
    if (thread == thread->process->main)
        *main_stat = stat;
    return thread == thread->process->main;
}

static void cool(struct tick *tick, struct thread *thread)
{
    struct thread_cpu *times = times_of(thread);
    set_warm(tick, thread, false);
    proc_release(&tick->files, &times->stat);
    if (!proc_has_plenty(&tick->files) && thread != thread->process->main)
        proc_release(&tick->files, &times->schedstat);
}

bool threads_read_stats(struct tick *tick, struct process *process, struct task_stat *main_stat)
{
    /* A sibling can rename a thread that never runs again, which only a last look shows. */
    bool reads_all =
        !tick->files.is_procfs || (tick->is_last && tick->tree->thread_count <= NAMES_AT_END_MAX);
    bool has_main = false;

    if (reads_all) {
        LIST_EACH_SAFE (struct thread, thread, &process->cold, link)
            has_main |= refresh(tick, thread, main_stat);
    } else if (process->main && !process->main->is_warm && times_of(process->main)->wants_stat) {
        has_main = refresh(tick, process->main, main_stat);
    }
    LIST_EACH_SAFE (struct thread, thread, &process->warm, link) {
        bool cools = has_cooled(tick, thread);
        if (reads_all || is_due_for_stat(tick, thread, cools))
            has_main |= refresh(tick, thread, main_stat);
        if (cools && !thread->has_ended)
            cool(tick, thread);
    }
    return has_main;
}
