/* From a thread's wait to the threads that can end it, and to the end that it is by itself. */
#include <signal.h>

#include "sampler/waits/picture.h"

enum { COLD_THREADS_MAX = 64 };

struct following {
    struct picture *picture;
    struct seen_thread *thread;
    link_taker *take;
    void *context;
    unsigned reach;
    struct outcome outcome;
    enum rank own_rank;        /* of the lead that `outcome.own` is from */
    int holders, first_holder; /* of one lead, other than the waiter's own process */
    bool is_held_by_self, has_peer;
};

static void give(struct following *following, struct seen_thread *next, enum link_kind kind)
{
    if (following->take && next && !next->is_gone && !next->is_ours)
        following->take(following->context, next, kind);
}

static void give_threads(struct following *following, struct seen_process *process)
{
    struct picture *picture = following->picture;
    int cold = 0;

    if (!following->take || process->spread_pass == picture->pass)
        return;
    process->spread_pass = picture->pass;
    LIST_EACH_SAFE (struct seen_thread, thread, &process->active, link) {
        bool is_cold = !thread_is_warm(picture, thread);
        if (is_cold && wait_is_for_work(&thread->wait)) {
            picture_set_idle(thread, true);
        } else if (!thread_is_hot(picture, thread) && ++cold > COLD_THREADS_MAX) {
            following->outcome.is_open = true;
            break;
        } else {
            give(following, thread, LINK_INFERRED);
        }
    }
}

static void give_process(struct following *following, struct seen_process *process,
                         enum link_kind kind)
{
    if (process->main && !process->main->is_gone)
        give(following, process->main, kind);
    else
        give_threads(following, process);
}

/* A script's shell has what it starts with & ignore these two. */
static bool is_in_background(struct picture *picture, struct seen_process *process)
{
    const uint64_t both = SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT);
    struct task_status status;

    if (!process->knows_background && picture_read_status(picture, process->pid, 0, &status))
        process->is_in_background = (status.ignored_signals & both) == both;
    process->knows_background = process->is_known;
    return process->is_in_background;
}

static bool has_foreground(struct picture *picture, const struct seen_process *parent)
{
    LIST_EACH (struct seen_process, child, &parent->children, sibling_link)
        if (child->main && !child->main->is_gone && !is_in_background(picture, child))
            return true;
    return false;
}

static void give_children(struct following *following, struct seen_process *parent,
                          enum link_kind kind)
{
    if (!following->take || parent->children_pass == following->picture->pass)
        return;
    parent->children_pass = following->picture->pass;
    /* A shell waits for any child, but means the one in the foreground. */
    bool picks = kind == LINK_ANY && following->picture->is_on_chain &&
                 parent->children.count > 1 && has_foreground(following->picture, parent);
    LIST_EACH (struct seen_process, child, &parent->children, sibling_link)
        if (!picks || !is_in_background(following->picture, child))
            give_process(following, child, kind);
}

static void take_holder(void *context, struct seen_process *holder)
{
    struct following *following = context;

    if (holder == following->thread->process) {
        following->is_held_by_self = true;
        return;
    }
    /* Holders come in the order of their last listing, which must not show. */
    if (following->holders++ == 0 || holder->pid < following->first_holder)
        following->first_holder = holder->pid;
    give_process(following, holder, LINK_READ);
    give_threads(following, holder);
}

/* The first offer of a rank stands. */
static void offer(struct following *following, struct lead end)
{
    if (end.rank > following->outcome.end.rank)
        following->outcome.end = end;
}

static void take_own(struct following *following, enum wait_state state, enum rank rank, int tid)
{
    if (rank <= following->own_rank)
        return;
    following->own_rank = rank;
    following->outcome.own = state;
    following->outcome.for_tid = tid;
}

static void follow_lead(struct following *following, const struct lead *lead)
{
    struct outcome *outcome = &following->outcome;
    bool awaits_work = lead->is_restful && lead->state == WAIT_NETWORK;

    following->holders = 0;
    following->is_held_by_self = false;
    enum holding holding = !lead->key ? HELD_OUTSIDE
                                      : openers_each(following->picture, following->thread->process,
                                                     lead, take_holder, following);
    outcome->is_open |= lead->is_open || !following->holders;
    if (holding == HELD_UNSURE && lead->listener)
        openers_each(following->picture, following->thread->process,
                     &(struct lead){lead->listener, SIDE_ANY}, take_holder, following);
    following->has_peer |= following->holders || (holding != HELD_INSIDE && lead->key);
    if (following->is_held_by_self) /* a thread or a signal's handler writes to it */
        following->reach |= following->holders ? REACH_SIBLINGS : REACH_SIBLINGS | REACH_CHILDREN;
    if (following->holders) {
        take_own(following, awaits_work ? WAIT_IDLE : lead->state, lead->rank,
                 following->first_holder);
    } else if (holding == HELD_INSIDE) {
        if (following->thread->wait.state != WAIT_IDLE) /* it waits for this alone */
            take_own(following, lead->state, RANK_BLOCKED, 0);
        offer(following, (struct lead){.state = lead->state,
                                       .rank = RANK_BLOCKED,
                                       .on = lead->on,
                                       .is_restful = lead->is_restful});
    } else {
        struct lead end = *lead;
        if (holding == HELD_UNSURE && lead->state != WAIT_NETWORK) {
            following->reach |= REACH_CHILDREN | REACH_RELATIVES;
            end.rank = RANK_BLOCKED;
            outcome->is_unsure = true;
        }
        offer(following, end);
        take_own(following, awaits_work ? WAIT_IDLE : lead->state, lead->rank, 0);
    }
}

static void follow_children(struct following *following)
{
    const struct wait *wait = &following->thread->wait;
    struct seen_process *process = following->thread->process;
    struct seen_process *child = intmap_get(&following->picture->processes, wait->pid);

    /* In a pid namespace, the call's number is not ours. */
    if (child && child->parent == process) {
        following->outcome.for_tid = child->pid;
        give_process(following, child, LINK_READ);
        return;
    }
    give_children(following, process, wait->state == WAIT_CHILD ? LINK_ANY : LINK_INFERRED);
    if (wait->state == WAIT_CHILD)
        following->outcome.is_open |= process->children.count == 0;
    if (process->children.count && following->outcome.own == WAIT_IDLE && !wait->is_timed &&
        following->own_rank == RANK_NONE && following->thread == process->main)
        following->outcome.own = WAIT_CHILD;
    if (following->outcome.own == WAIT_CHILD && process->children.count == 1)
        following->outcome.for_tid =
            LIST_ITEM(process->children.first, struct seen_process, sibling_link)->pid;
}

static void offer_own_end(struct following *following)
{
    const struct seen_thread *thread = following->thread;
    const struct wait *wait = &thread->wait;
    bool is_retrying = thread_is_retrying(thread);

    /* A launcher polls from its first sleep on. A rank that sleeps in each step only seems to,
     * since its work is in other threads and ranks. */
    if (wait->rank == RANK_TIMER && (is_retrying || thread->process->launches_ranks) &&
        !thread->process->meets_ranks) {
        following->reach |= REACH_SIBLINGS | REACH_CHILDREN;
        offer(following,
              (struct lead){.state = WAIT_TIMER, .rank = RANK_POLLING, .is_restful = true});
        return;
    }
    offer(following,
          (struct lead){.state = wait->rank == RANK_BLOCKED                   ? WAIT_LOCK
                                 : wait->is_awake && wait->rank != RANK_PEERS ? WAIT_RUNNING
                                                                              : wait->state,
                        .rank = wait->rank,
                        .is_restful = wait->state == WAIT_TIMER});
    /* A timeout that keeps passing while a peer is silent is not what the thread waits for. */
    if (!wait->is_timed || wait->tid || wait->state == WAIT_CHILD || wait->state == WAIT_GIL ||
        (is_retrying && following->has_peer))
        return;
    struct lead timeout = {.state = WAIT_TIMER,
                           .rank = RANK_IDLE,
                           .is_restful = !is_retrying || wait->state == WAIT_IDLE};
    if (following->outcome.end.rank == RANK_IDLE && !following->outcome.end.is_restful &&
        !is_retrying)
        following->outcome.end = timeout; /* rather than a connection that is merely kept alive */
    offer(following, timeout);
    if (following->outcome.end.state == WAIT_TIMER && !following->outcome.for_tid &&
        (wait->state == WAIT_IDLE ||
         thread->process->active.count + thread->process->idle.count == 1))
        following->outcome.own = WAIT_TIMER;
}

struct outcome links_follow(struct picture *picture, struct seen_thread *thread, link_taker *take,
                            void *context)
{
    const struct wait *wait = &thread->wait;
    struct seen_process *process = thread->process;
    struct following following = {
        picture,
        thread,
        take,
        context,
        wait->reach,
        {.own = wait->state, .for_tid = wait->tid, .is_open = wait->is_open || wait->is_timed}};

    if (wait->tid) {
        struct seen_thread *next = intmap_get(&picture->threads, wait->tid);
        following.outcome.is_open |= !next || next->is_gone || next->is_ours;
        give(&following, next, LINK_READ);
    }
    for (size_t i = 0; i < wait->lead_count; i++)
        follow_lead(&following, &wait->leads[i]);
    offer_own_end(&following);
    if (following.reach & REACH_SIBLINGS)
        give_threads(&following, process);
    if (following.reach & REACH_CHILDREN)
        follow_children(&following);
    if (following.reach & REACH_RELATIVES && process->parent) {
        give_process(&following, process->parent, LINK_INFERRED);
        give_children(&following, process->parent, LINK_INFERRED);
    }
    if (thread->is_deadlocked)
        offer(&following, (struct lead){.state = WAIT_DEADLOCK, .rank = RANK_DEADLOCK});
    return following.outcome;
}
