#include "sampler/threads.h"

#include <errno.h>
#include <stdlib.h>

#include "sampler/sampler.h"

enum {
    WARM_TICKS = 20,
    WARM_TICKS_AFTER_ONE_RUN = 2,
    LONG_SLEEP_TICKS = 5 * WARM_TICKS,
    YOUNG_RUNS = 3, /* a thread is usually named just after it starts */
    STAT_PATIENCE_MAX = 4,
    NAMES_AT_END_MAX = 256,
};

#define STAT_EVERY_NS NS_PER_S

static void leave_list(struct thread *thread)
{
    struct process *process = thread->process;

    if (process->first_woken == &thread->link)
        process->first_woken = thread->link.next;
    if (process->sweep_next == &thread->link)
        process->sweep_next = thread->link.next;
    list_remove(thread->is_warm ? &process->warm : &process->cold, &thread->link);
}

void thread_end(struct sampler *sampler, struct thread *thread)
{
    struct process *process = thread->process;

    leave_list(thread);
    if (intmap_get(&sampler->tree.threads, thread->tid) == thread)
        intmap_remove(&sampler->tree.threads, thread->tid);
    proc_release(&sampler->files, &thread->schedstat);
    proc_release(&sampler->files, &thread->stat);
    proc_release(&sampler->files, &thread->children);
    if (process->main == thread) {
        process->main = NULL;
        process->lost_main = true;
    }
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
    bool has_woken = thread_has_woken(thread);

    leave_list(thread);
    thread->is_warm = is_warm;
    if (is_warm) {
        list_append(&process->warm, &thread->link);
        return;
    }
    list_insert_before(&process->cold, has_woken ? NULL : process->first_woken, &thread->link);
    if (has_woken && !process->first_woken)
        process->first_woken = &thread->link;
    process->sweep.left += process->sweep.left > 0;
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
    bool is_busy =
        thread->is_warm && thread->runs >= YOUNG_RUNS && thread->ran_tick != thread->woke_tick;
    bool is_parent = thread == thread->process->main && thread->process->children.count;
    int status = read_file(sampler, thread, "stat", &thread->stat,
                           is_busy     ? HOLD_IF_ANY
                           : is_parent ? HOLD_IF_PLENTY
                                       : HOLD_NEVER,
                           &text);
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
        thread->woke_tick = sampler->tick;
        thread->wants_stat = true; /* a sibling may have renamed it */
        set_warm(thread, true);
    }
    if (thread->ran_tick != sampler->tick && thread->runs < YOUNG_RUNS) {
        thread->runs++;
        thread->wants_stat = true;
    }
    thread->wants_stat |= ran_ns >= sampler->ns_per_clock_tick;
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

void thread_read(struct sampler *sampler, struct thread *thread)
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
    bool is_steady = !thread->wants_stat && strcmp(thread->name, stat->name) == 0;
    thread->stat_patience =
        is_steady ? (int)min64(thread->stat_patience + 1, STAT_PATIENCE_MAX) : 1;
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
    list_insert_before(&process->cold, process->first_woken, &thread->link);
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

    if (process_is_gone(process))
        return;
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

/* After a clock tick of CPU, or a second. A light thread whose name stays gets a few times that. */
static bool is_due_for_stat(const struct sampler *sampler, const struct thread *thread, bool cools)
{
    int64_t ran_ns = thread->run_ns - thread->stat_run_ns;
    return thread->wants_stat || !sampler->files.is_procfs ||
           ran_ns >= thread->stat_patience * sampler->ns_per_clock_tick ||
           (ran_ns > 0 &&
            (cools || sampler->is_last ||
             sampler->now_ns - thread->stat_at_ns >= thread->stat_patience * STAT_EVERY_NS));
}

/* One that ran just once, at birth or after a long sleep, will probably sleep long again. */
static bool has_cooled(const struct sampler *sampler, const struct thread *thread)
{
    bool ran_once =
        thread->ran_tick <= thread->woke_tick + 1 &&
        (thread->sleep_ticks == 0 ? thread->runs <= 1 : thread->sleep_ticks >= LONG_SLEEP_TICKS);
    return sampler->tick - thread->ran_tick >= (ran_once ? WARM_TICKS_AFTER_ONE_RUN : WARM_TICKS);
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
        bool cools = has_cooled(sampler, thread);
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
