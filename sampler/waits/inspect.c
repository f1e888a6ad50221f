/* Reads what one thread is doing, and works out since when. */
#include <errno.h>
#include <stdlib.h>

#include "sampler/waits/picture.h"

#define HABIT_CREDIT_NS (20 * NS_PER_MS)
#define LONGEST_REST_NS (2 * NS_PER_S)

enum { RESTS_IN_HABIT = 10, LEADS_MAX = 32, REFUSALS_MAX = 8 };

void wait_add_lead(struct wait *wait, struct lead lead, const char *on)
{
    lead.on = on && *on ? strdup(on) : NULL;
    if (wait->lead_count < LEADS_MAX &&
        ARRAY_APPEND(wait->leads, wait->lead_count, wait->lead_capacity, lead))
        return;
    free(lead.on);
    wait->is_open = true;
}

void wait_clear(struct wait *wait)
{
    for (size_t i = 0; i < wait->lead_count; i++)
        free(wait->leads[i].on);
    free(wait->leads);
    *wait = (struct wait){0};
}

static void set_end(struct wait *wait, enum wait_state state, enum rank rank)
{
    wait_clear(wait);
    *wait = (struct wait){.state = state,
                          .rank = rank,
                          .signature = state,
                          .is_awake = state == WAIT_RUNNING,
                          .is_open = true};
}

/* A letter of `stat`: X if it is gone, and E while it exits. */
static char read_state(struct picture *picture, const struct seen_thread *thread)
{
    struct task_status status;

    if (!picture_read_status(picture, thread->process->pid, thread->tid, &status) ||
        status.state == 'Z')
        return 'X';
    if (status.state == 't')
        return 'T';
    return (char)(status.high_water_bytes == UNKNOWN && status.state != 'X' ? 'E' : status.state);
}

/* True if the letter says all that there is to say. */
static bool take_state(struct seen_thread *thread, char state)
{
    thread->is_gone = state == 'X';
    if (thread == thread->process->main)
        thread->process->is_stopped = state == 'T';
    if (state == 'R' || state == 'E')
        set_end(&thread->wait, WAIT_RUNNING, RANK_RUNNING);
    else if (state == 'T')
        set_end(&thread->wait, WAIT_STOPPED, RANK_STOPPED);
    return state && strchr("XRET", state);
}

/* Where the call can't be read, or is not one that we know. */
static void guess(struct picture *picture, struct seen_thread *thread, bool is_page_fault)
{
    char state = read_state(picture, thread);
    struct span wchan;

    if (take_state(thread, state))
        return;
    if (is_page_fault) {
        set_end(&thread->wait, WAIT_PAGING, RANK_STORAGE);
        return;
    }
    set_end(&thread->wait, WAIT_UNKNOWN, RANK_NONE);
    if (picture_read(picture, thread->process->pid, thread->tid, "wchan", NULL, &wchan))
        wchan = span_from("");
    calls_guess(&thread->wait, wchan);
    if (state == 'D' && thread->wait.state == WAIT_UNKNOWN)
        thread->wait.rank = RANK_STORAGE;
}

bool thread_has_stayed(struct picture *picture, struct seen_thread *thread, const struct call *call)
{
    struct call now;
    struct span text;

    return picture_read(picture, thread->process->pid, thread->tid, "syscall",
                        proc_is_held(thread->syscall) ? &thread->syscall : NULL, &text) == 0 &&
           procfs_parse_syscall(text, &now) == 0 && memcmp(&now, call, sizeof now) == 0;
}

/* A 32-bit program has other numbers for its calls. */
static bool is_native(const struct call *call)
{
    return sizeof(long) == 4 || (call->stack | call->code) >> 32;
}

/* True if it got the call, and so may go on to the stack. */
static bool read_wait(struct picture *picture, struct seen_thread *thread, struct call *call)
{
    struct seen_process *process = thread->process;
    struct span text;

    wait_clear(&thread->wait);
    if (process->is_stopped && take_state(thread, read_state(picture, thread)))
        return false;
    /* Yama logs each refusal, and a build would go on filling the kernel's log. */
    process->is_refused |=
        picture->refusals >= REFUSALS_MAX && process->parent && process->parent->is_refused;
    if (process->is_refused || picture_avoids(picture, process->pid)) {
        guess(picture, thread, false);
        return false;
    }
    int status = picture_read(picture, process->pid, thread->tid, "syscall",
                              thread->has_woken ? &thread->syscall : NULL, &text);
    if (status || procfs_parse_syscall(text, call)) {
        proc_release(picture->files, &thread->syscall);
        guess(picture, thread, false);
        /* An exiting task refuses everybody. */
        if ((status == -EPERM || status == -EACCES) && !thread->is_gone &&
            !strchr("XE", read_state(picture, thread))) {
            process->is_refused = true;
            picture->refusals++;
            report_thread(picture, thread, (struct report){REPORT_REFUSAL}, NULL);
        }
        return false;
    }
    if (call->number == CALL_RUNNING) {
        set_end(&thread->wait, WAIT_RUNNING, RANK_RUNNING);
    } else if (call->number == CALL_NONE || !is_native(call) ||
               !calls_explain(picture, thread, call)) {
        guess(picture, thread, call->number == CALL_NONE);
    } else {
        thread->wait.signature = (int64_t)(call->stack * 31 + call->code * 7) + call->number;
    }
    return !thread->is_gone && (call->number == CALL_RUNNING || is_native(call));
}

/* True if all that it did since it was last read was to time out and wait again. A look may catch
 * it in between, so one look that doesn't fit is forgiven. */
static bool keeps_habit(const struct picture *picture, struct seen_thread *thread)
{
    const struct wait *wait = &thread->wait;
    struct habit *habit = &thread->habit;
    int64_t earned_ns = (picture->now_ns - habit->checked_ns) / HABIT_WORKS_ONE_IN;
    bool fits = wait->is_timed && wait->signature == habit->signature;
    bool is_early = fits && thread->has_run && picture->now_ns < habit->expiry_ns;

    habit->credit_ns = min64(habit->credit_ns + earned_ns, HABIT_CREDIT_NS + earned_ns);
    habit->credit_ns = min64(habit->credit_ns - thread->unseen_ns, HABIT_CREDIT_NS);
    habit->checked_ns = picture->now_ns;
    habit->strays = fits ? 0 : habit->strays + 1;
    /* Nothing ends a sleep early. That run was a signal's, or we heard late of the one before it.
     */
    if (!habit->signature || habit->credit_ns < 0 || habit->strays > (habit->retries > 0) ||
        (is_early && wait->rank != RANK_TIMER)) {
        *habit = (struct habit){.signature = wait->is_timed ? wait->signature : 0,
                                .since_ns = picture->now_ns,
                                .expiry_ns = wait->expiry_ns,
                                .credit_ns = NS_PER_MS,
                                .checked_ns = picture->now_ns};
        return false;
    }
    if (fits && thread->has_run && !is_early) {
        habit->retries += habit->retries < 2;
        habit->expiry_ns = wait->expiry_ns;
    }
    return true;
}

static void note_since(struct picture *picture, struct seen_thread *thread, int64_t before)
{
    bool is_same = thread->wait.signature == before && !thread->has_run;

    if (is_same && thread->read_look && !thread->habit.strays)
        return;
    if (keeps_habit(picture, thread)) {
        thread->since_ns = thread->habit.strays ? picture->now_ns : thread->habit.since_ns;
        return;
    }
    thread->since_ns = picture->progress_ns = picture->now_ns;
    thread->lacks_since = thread->is_deadlocked = false;
    if (thread->predates_run && !thread_is_running(thread)) {
        int64_t since_ns = since_find(picture, thread);
        thread->lacks_since = since_ns == UNKNOWN;
        if (!thread->lacks_since)
            thread->since_ns = thread->habit.since_ns = since_ns;
    }
}

/* How long a reading stands is settled before we know what it found. So a poller's rare moments of
 * work keep their true weight. Rests end on whole steps, so that many share one look. */
static void plan_rest(const struct picture *picture, struct seen_thread *thread)
{
    int64_t most_ns = (picture->now_ns - thread->habit.since_ns) / RESTS_IN_HABIT;
    int64_t step_ns = LONGEST_REST_NS;

    while (step_ns > most_ns && step_ns > picture->interval_ns)
        step_ns /= 2;
    thread->rest_until_ns = thread->habit.retries >= 2 && step_ns > picture->interval_ns
                                ? (picture->now_ns / step_ns + 1) * step_ns
                                : 0;
}

void thread_finish_inspecting(struct picture *picture, struct seen_thread *thread)
{
    plan_rest(picture, thread);
    place_explain(picture, thread);
    manner_note_wait(picture, thread);
    if (thread->wait.signature != thread->signature_before || thread_is_running(thread) ||
        !thread->is_known)
        picture_heat(picture, thread);
    if (wait_is_suspect(&thread->wait) && !list_holds(&picture->suspects, &thread->suspect_link))
        list_append(&picture->suspects, &thread->suspect_link);
    note_since(picture, thread, thread->signature_before);
    thread->has_run = thread->predates_run = false;
    thread->unseen_ns = 0;
    thread->read_look = picture->look;
    report_later(picture, thread);
}

void thread_begin_inspecting(struct picture *picture, struct seen_thread *thread)
{
    struct call call;

    /* A thread gets its name just after it starts, and the tick may have been too early. */
    if (thread->process->pid == picture->own_pid && !thread->has_woken &&
        thread->tid != picture->own_pid)
        thread->is_ours |=
            span_equals(picture_read_name(picture, picture->own_pid, thread->tid), OWN_THREAD_NAME);
    if (thread->is_gone || thread->is_ours)
        return;
    thread->signature_before = thread->wait.signature;
    if (read_wait(picture, thread, &call) && picture->takes_stacks)
        walker_take(picture, thread, &call);
    else
        thread->place = PLACE_ANYWHERE;
    if (!thread->is_armed)
        thread_finish_inspecting(picture, thread);
}

void thread_inspect(struct picture *picture, struct seen_thread *thread)
{
    thread_begin_inspecting(picture, thread);
    walker_collect(picture);
}

/* A stopped thread still shows the call that it was in. A signal stops all of a process's. */
void thread_check_stopped(struct picture *picture, struct seen_thread *main)
{
    struct seen_process *process = main->process;

    if (main->is_gone || main->is_ours || process->is_stopped || read_state(picture, main) != 'T')
        return;
    process->is_stopped = true;
    LIST_EACH_SAFE (struct seen_thread, thread, &process->idle, link)
        picture_set_idle(thread, false);
    LIST_EACH_SAFE (struct seen_thread, thread, &process->active, link)
        thread_inspect(picture, thread);
}

static int read_queued_share(struct picture *picture, struct seen_thread *thread)
{
    struct schedstat before = thread->times;
    struct span text;

    if (picture_read(picture, thread->process->pid, thread->tid, "schedstat", &thread->schedstat,
                     &text) ||
        procfs_parse_schedstat(text, &thread->times))
        return 0;
    int64_t run_ns = max64(0, thread->times.run_ns - before.run_ns);
    int64_t wait_ns = max64(0, thread->times.wait_ns - before.wait_ns);
    /* Time in the queue is counted only once it ends. */
    if (run_ns + wait_ns == 0)
        return before.run_ns ? WHOLE_SHARE : 0;
    return (int)((double)wait_ns / (double)(run_ns + wait_ns) * WHOLE_SHARE);
}

int thread_queued_share(struct picture *picture, struct seen_thread *thread)
{
    if (thread->shared_look != picture->look)
        thread->queued_share = read_queued_share(picture, thread);
    thread->shared_look = picture->look;
    return thread->queued_share;
}
