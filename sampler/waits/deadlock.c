/* Finds cycles of waits that nothing can end.
 *
 * A wait may have several ways out, so a cycle is not enough. The set of all threads that a thread
 * leads to must be *closed*: each has slept for a while, with no timeout, and only others in the
 * set can wake it. Its members are those that lead back to themselves. */
#include <signal.h>

#include "sampler/waits/picture.h"

#define ASLEEP_FOR_NS NS_PER_S
#define CHECK_EVERY_NS (200 * NS_PER_MS)

enum { SET_MAX = 256, STARTS_MAX = 1024 };

struct closure {
    struct picture *picture;
    struct seen_thread *threads[SET_MAX];
    size_t count, at;
    bool is_open, returns;
};

static bool is_settled(const struct picture *picture, const struct seen_thread *thread)
{
    return thread->is_known && !thread->is_gone && !thread->is_ours && thread->read_look &&
           !thread->has_run && !thread->wait.is_open && !thread->wait.is_timed &&
           thread->wait.rank <= RANK_BLOCKED &&
           picture->tick_ns - thread->since_ns >= ASLEEP_FOR_NS &&
           thread->news_ns < picture->tick_ns;
}

static void add(void *context, struct seen_thread *next, enum link_kind kind)
{
    struct closure *closure = context;
    const struct seen_thread *from = closure->threads[closure->at];

    if (next == from && kind == LINK_INFERRED)
        return;
    closure->returns |= next == closure->threads[0];
    if (next->visited_pass == closure->picture->pass)
        return;
    next->visited_pass = closure->picture->pass;
    closure->is_open |= closure->count == SET_MAX || !is_settled(closure->picture, next);
    if (!closure->is_open)
        closure->threads[closure->count++] = next;
}

static bool is_guess(const struct seen_thread *thread)
{
    return thread->wait.reach & REACH_SIBLINGS;
}

static bool is_closed(struct picture *picture, struct seen_thread *start, struct closure *closure)
{
    *closure = (struct closure){picture, {start}, 1, .is_open = !is_settled(picture, start)};
    start->visited_pass = ++picture->pass;
    for (; closure->at < closure->count && !closure->is_open; closure->at++) {
        struct seen_thread *thread = closure->threads[closure->at];
        closure->is_open |= links_follow(picture, thread, add, closure).is_open;
        /* A pass gives a process's threads once, so this link may not have been given. */
        closure->returns |= thread != start && thread->process == start->process &&
                            is_guess(thread) && thread->wait.state != WAIT_IDLE;
    }
    return !closure->is_open;
}

/* Threads that only wait for work are in the set, but are no part of its cycle. */
static bool is_member(struct picture *picture, struct seen_thread *thread)
{
    struct closure closure;
    size_t waiters = 0;

    if (thread->wait.state == WAIT_IDLE && !thread->wait.lead_count)
        return false;
    if (!is_closed(picture, thread, &closure) || !closure.returns)
        return false;
    for (size_t i = 0; i < closure.count; i++)
        waiters +=
            closure.threads[i]->wait.state != WAIT_IDLE || closure.threads[i]->wait.lead_count;
    return waiters > 1 || thread->wait.tid == thread->tid;
}

/* An alarm may end any wait, and any handler could post a semaphore. Python has one for Ctrl-C
 * whatever the program does. */
static bool may_await_signal(struct picture *picture, const struct seen_thread *thread)
{
    const uint64_t awaited = SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGHUP) |
                             SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) |
                             SIGNAL_BIT(SIGIO) | ~UINT64_C(0) << (SIGRTMIN - 1);
    struct task_status status;

    return !picture_read_status(picture, thread->process->pid, 0, &status) ||
           status.caught_signals & (is_guess(thread) ? awaited : SIGNAL_BIT(SIGALRM));
}

/* As with make's jobserver, whoever started the job may hold a pipe's end too. */
static bool shares_pipe_with_stranger(struct picture *picture, const struct seen_thread *thread)
{
    for (size_t i = 0; i < thread->wait.lead_count; i++)
        if (thread->wait.leads[i].state == WAIT_PIPE &&
            openers_may_have_stranger(picture, &thread->wait.leads[i]))
            return true;
    return false;
}

/* What we remember may be old, and a storm may have kept a thread from us. */
static bool confirm(struct picture *picture, struct seen_thread *start, struct closure *closure)
{
    for (size_t i = 0; i < closure->count; i++) {
        const struct seen_process *process = closure->threads[i]->process;
        thread_inspect(picture, closure->threads[i]);
        if (may_await_signal(picture, closure->threads[i]) ||
            shares_pipe_with_stranger(picture, closure->threads[i]) ||
            proc_count_threads(picture->files, process->pid) !=
                (int64_t)(process->active.count + process->idle.count))
            return false;
    }
    return openers_rescan(picture) && is_closed(picture, start, closure);
}

static void check(struct picture *picture, struct seen_thread *start)
{
    struct closure closure;

    if (start->is_deadlocked || !is_closed(picture, start, &closure))
        return;
    bool is_news = false;
    for (size_t i = 0; i < closure.count && !is_news; i++)
        is_news = !closure.threads[i]->is_deadlocked && is_member(picture, closure.threads[i]);
    if (!is_news || !confirm(picture, start, &closure))
        return;
    for (size_t i = 0; i < closure.count; i++) {
        struct seen_thread *thread = closure.threads[i];
        if (thread->is_deadlocked || !is_member(picture, thread))
            continue;
        thread->is_deadlocked = true;
        buffer_add(&picture->deadlocked, &thread->tid, sizeof thread->tid);
        report_thread(picture, thread,
                      (struct report){REPORT_DEADLOCK, .is_inferred = is_guess(thread)}, NULL);
        report_later(picture, thread);
    }
}

/* A signal or a kill can still break one. */
static void release_freed(struct picture *picture)
{
    int *tids = (void *)picture->deadlocked.data;
    size_t kept = 0;
    struct closure closure;

    for (size_t i = 0; i < picture->deadlocked.len / sizeof *tids; i++) {
        struct seen_thread *thread = intmap_get(&picture->threads, tids[i]);
        if (thread && thread->is_deadlocked && is_closed(picture, thread, &closure)) {
            tids[kept++] = tids[i];
        } else if (thread) {
            thread->is_deadlocked = false;
            report_later(picture, thread);
        }
    }
    picture->deadlocked.len = kept * sizeof *tids;
}

/* It starts from the main threads on the chain, and from any thread that waits for a lock's holder
 * or a pipe. So a pool that is merely idle, away from the chain, is never asked about. */
void deadlock_check(struct picture *picture)
{
    const struct visit *visits = (const void *)picture->visits.data;
    size_t starts = 0;

    if (picture->now_ns < picture->deadlock_check_ns)
        return;
    int64_t before_ns = own_cpu_ns();
    release_freed(picture);
    for (size_t i = 0; i < picture->visits.len / sizeof *visits; i++)
        if (visits[i].thread == visits[i].thread->process->main)
            check(picture, visits[i].thread);
    for (size_t left = picture->suspects.count; left-- && starts++ < STARTS_MAX;) {
        struct seen_thread *thread =
            LIST_ITEM(picture->suspects.first, struct seen_thread, suspect_link);
        list_remove(&picture->suspects, &thread->suspect_link);
        if (!wait_is_suspect(&thread->wait))
            continue;
        list_append(&picture->suspects, &thread->suspect_link);
        check(picture, thread);
    }
    picture->deadlock_check_ns =
        picture->now_ns + max64(CHECK_EVERY_NS, 2000 * (own_cpu_ns() - before_ns));
}
