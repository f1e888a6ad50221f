/* Follows the waits from the targets' main threads, breadth first, and shares the look among the
 * best ends. A look is not atomic, so one that finds nobody at work goes on to a closer one. */
#include "sampler/waits/picture.h"

#define PARKED_AFTER_NS NS_PER_S

enum { ENDS_MAX = 64, HOPS_MAX = 16, WARM_READS_MAX = 32 };

enum care {
    CARE_FOR_HOT,  /* and for warm threads that a link names */
    CARE_FOR_WARM, /* and for tasks born since the tick */
    CARE_AGAIN,    /* for the hot ones too, which may have moved on meanwhile */
};

struct search {
    struct picture *picture;
    struct seen_process *rank; /* its first process, if the search keeps to one */
    enum care care;
    int from;
    int warm_reads;
};

static struct visit *visit_at(const struct picture *picture, int at)
{
    return (struct visit *)(void *)picture->visits.data + at;
}

static int visit_count(const struct picture *picture)
{
    return (int)(picture->visits.len / sizeof(struct visit));
}

/* One rank may be the parent of the others. */
static bool is_of_rank(const struct search *search, const struct seen_process *process)
{
    while (process && process->leads_rank_look != search->picture->look)
        process = process->parent;
    return process == search->rank;
}

static void add_visit(void *context, struct seen_thread *next, enum link_kind kind)
{
    struct search *search = context;
    struct picture *picture = search->picture;
    struct visit visit = {.thread = next, .from = search->from, .kind = kind};

    if (next->visited_pass == picture->pass || (search->rank && !is_of_rank(search, next->process)))
        return;
    next->visited_pass = picture->pass;
    if (search->from >= 0) {
        const struct visit *from = visit_at(picture, search->from);
        visit.is_inferred = from->is_inferred || kind == LINK_INFERRED;
    }
    buffer_add(&picture->visits, &visit, sizeof visit);
}

static void refresh(struct search *search, const struct visit *visit)
{
    struct picture *picture = search->picture;
    struct seen_thread *thread = visit->thread;

    if (visit->kind != LINK_READ && thread_is_resting(picture, thread))
        return;
    if (thread->read_look == picture->look
            ? search->care == CARE_AGAIN && search->warm_reads++ < WARM_READS_MAX
            : !thread->read_look || (thread_is_warm(picture, thread) &&
                                     (visit->kind == LINK_READ || search->care != CARE_FOR_HOT) &&
                                     search->warm_reads++ < WARM_READS_MAX))
        thread_inspect(picture, thread);
}

static void find_newborns(struct search *search, struct seen_thread *thread)
{
    const struct wait *wait = &thread->wait;
    bool is_careful = search->care != CARE_FOR_HOT;
    bool is_polling = wait->rank == RANK_TIMER && thread_is_retrying(thread);

    if (thread->searched_look != search->picture->look || search->care == CARE_AGAIN) {
        bool wants_children = wait->state == WAIT_CHILD ||
                              (wait->lead_count && wait->leads[0].state == WAIT_PIPE) ||
                              (is_careful && (wait->reach & REACH_CHILDREN || is_polling));
        if (wants_children) {
            thread->searched_look = search->picture->look;
            picture_find_children(search->picture, thread);
        }
    }
    if (is_careful && (wait->reach & REACH_SIBLINGS || wait->lead_count || is_polling) &&
        thread_is_warm(search->picture, thread))
        picture_find_threads(search->picture, thread->process);
}

/* A thread that is joined, as a JVM's real main thread is, is no idle worker. */
static void take_as_awaited(struct picture *picture, struct seen_thread *thread)
{
    if (!wait_is_for_work(&thread->wait))
        return;
    thread->wait.state = WAIT_THREAD;
    thread->wait.rank = RANK_BLOCKED;
    report_later(picture, thread);
}

/* A link that is not certain is worth less where it leads to a thread in the background. */
static enum rank weigh(const struct picture *picture, struct visit *visit)
{
    const struct seen_thread *thread = visit->thread;
    const struct visit *from = visit->from >= 0 ? visit_at(picture, visit->from) : NULL;
    enum rank rank = visit->end.rank;

    if (rank == RANK_PEERS) { /* a rank's own wait stands for its library's threads too */
        bool is_first = thread->process->peers_pass != picture->pass;
        thread->process->peers_pass = picture->pass;
        return is_first ? rank : RANK_NONE;
    }
    if (!from || rank == RANK_RUNNING || rank == RANK_DEADLOCK)
        return rank;
    bool awaits_input = rank == RANK_OUTSIDE && visit->kind == LINK_INFERRED &&
                        (visit->end.state == WAIT_PIPE || visit->end.state == WAIT_TERMINAL) &&
                        (!visit->end.key || visit->end.side != SIDE_READS);
    bool is_old = visit->kind != LINK_READ && rank != RANK_POLLING &&
                  thread->since_ns < from->thread->since_ns - PARKED_AFTER_NS;
    return (awaits_input || is_old) && rank > RANK_PARKED ? RANK_PARKED : rank;
}

static bool is_inferred_timeout(const struct visit *visit)
{
    return visit->kind == LINK_INFERRED && visit->end.state == WAIT_TIMER &&
           visit->thread->wait.rank != RANK_TIMER && visit->thread != visit->thread->process->main;
}

/* Where some thread's timeout is only a watchdog's, we can't tell which of the others' are not. */
static enum rank find_best(struct picture *picture)
{
    bool has_watchdog = false;
    enum rank best = RANK_NONE;

    for (int i = 0; i < visit_count(picture); i++)
        has_watchdog |= is_inferred_timeout(visit_at(picture, i)) &&
                        thread_is_retrying(visit_at(picture, i)->thread);
    for (int i = 0; i < visit_count(picture); i++) {
        struct visit *visit = visit_at(picture, i);
        if (has_watchdog && is_inferred_timeout(visit))
            visit->end.rank = RANK_NONE;
        best = visit->end.rank > best && visit->end.rank != RANK_PEERS ? visit->end.rank : best;
    }
    return best;
}

static void add_root(struct search *search, struct seen_process *root)
{
    if (root->main && !root->main->is_gone) {
        add_visit(search, root->main, LINK_READ);
        return;
    }
    LIST_EACH (struct seen_thread, thread, &root->active, link)
        if (!thread->is_gone && !thread->is_ours)
            add_visit(search, thread, LINK_READ);
}

static void add_targets(struct search *search)
{
    /* Once the targets have ended, what they left behind stands for them. */
    for (int takes_any = 0; takes_any < 2 && !visit_count(search->picture); takes_any++)
        LIST_EACH (struct seen_process, root, &search->picture->roots, root_link)
            if (root->is_target || takes_any)
                add_root(search, root);
}

static enum rank search_ends(struct picture *picture, struct seen_process *rank, enum care care)
{
    struct search search = {picture, rank, care, .from = -1};

    picture->pass++;
    buffer_reset(&picture->visits);
    if (rank)
        add_root(&search, rank);
    else
        add_targets(&search);
    for (search.from = 0; search.from < visit_count(picture); search.from++) {
        struct seen_thread *thread = visit_at(picture, search.from)->thread;
        refresh(&search, visit_at(picture, search.from));
        if (thread->is_gone || thread->is_ours)
            continue;
        if (visit_at(picture, search.from)->kind == LINK_READ)
            take_as_awaited(picture, thread);
        find_newborns(&search, thread);
        struct lead end = links_follow(picture, thread, add_visit, &search).end;
        struct visit *visit = visit_at(picture, search.from);
        visit->end = end;
        visit->end.rank = weigh(picture, visit);
    }
    return find_best(picture);
}

static void report_hops(struct picture *picture, const struct visit *end)
{
    const struct visit *hops[HOPS_MAX];
    size_t count = 0;

    for (const struct visit *next = end; next->from >= 0; next = visit_at(picture, next->from)) {
        struct seen_thread *thread = visit_at(picture, next->from)->thread;
        hops[count < HOPS_MAX ? count++ : HOPS_MAX - 1] = visit_at(picture, next->from);
        if (thread->next_look != picture->look &&
            (thread->next_tid != next->thread->tid ||
             thread->next_execs != next->thread->process->execs)) {
            thread->next_tid = next->thread->tid;
            thread->next_execs = next->thread->process->execs;
            report_later(picture, thread);
        }
        thread->next_look = picture->look;
    }
    while (count--)
        report_thread(picture, hops[count]->thread, (struct report){REPORT_HOP}, NULL);
}

static void report_end(struct picture *picture, const struct company *company,
                       const struct visit *visit, enum wait_state state, int share)
{
    if (share == 0)
        return;
    report_hops(picture, visit);
    report_thread(picture, visit->thread,
                  (struct report){REPORT_END, .state = state,
                                  .manner = manner_of(picture, company, visit, state),
                                  .share = share,
                                  .is_inferred = visit->is_inferred || visit->end.is_inferred},
                  lead_on(picture, &visit->end));
}

/* Waits for other ranks or a device share the look with whatever those are waiting for. A launcher
 * or a watchdog that only polls is not that. */
static bool is_chosen(const struct visit *visit, enum rank best, bool has_peers)
{
    return visit->end.rank == RANK_PEERS ||
           (visit->end.rank == best && (!has_peers || best > RANK_POLLING));
}

static bool finds_peers(const struct picture *picture)
{
    for (int i = 0; i < visit_count(picture); i++)
        if (visit_at(picture, i)->end.rank == RANK_PEERS)
            return true;
    return false;
}

/* Of very many ends, a random choice stands for all. Of weak ones, the nearest does. With none, the
 * thread at which the chain broke off does. */
static void report_ends(struct picture *picture, enum rank best)
{
    bool has_peers = finds_peers(picture);
    int count = 0, seen = 0;

    for (int i = 0; i < visit_count(picture); i++)
        count += is_chosen(visit_at(picture, i), best, has_peers);
    count = best < RANK_DEADLOCK && !has_peers ? best != RANK_NONE : count;
    struct company company = manner_survey(picture, (int)max64(1, count));

    for (int i = visit_count(picture); i-- > 0 && best == RANK_NONE && !has_peers;) {
        if (!visit_at(picture, i)->thread->is_gone &&
            (visit_at(picture, i)->kind != LINK_INFERRED || !i)) {
            report_end(picture, &company, visit_at(picture, i), WAIT_UNKNOWN, WHOLE_SHARE);
            return;
        }
    }
    int wanted = (int)min64(count, ENDS_MAX);
    for (int i = 0, left = wanted; i < visit_count(picture) && left; i++) {
        const struct visit *visit = visit_at(picture, i);
        if (!is_chosen(visit, best, has_peers) || picture_random(picture, count - seen++) >= left)
            continue;
        int queued = visit->end.state == WAIT_RUNNING
                         ? thread_queued_share(picture, visit->thread) / wanted
                         : 0;
        report_end(picture, &company, visit, visit->end.state, WHOLE_SHARE / wanted - queued);
        report_end(picture, &company, visit, WAIT_QUEUED, queued);
        left--;
    }
}

/* A launcher that sleeps in a loop must not hide that the program which it watches is stuck. */
static bool is_stall(const struct picture *picture, enum rank best)
{
    const struct visit *first = NULL;

    if (finds_peers(picture))
        return best != RANK_RUNNING;
    for (int i = 0; i < visit_count(picture); i++) {
        const struct visit *visit = visit_at(picture, i);
        const struct seen_thread *thread = visit->thread;
        if (best == RANK_POLLING && visit->end.state == WAIT_LOCK && visit->end.rank &&
            thread == thread->process->main && !thread->wait.is_open)
            return true;
        first = first || visit->end.rank != best ? first : visit;
    }
    if (!first || best == RANK_RUNNING || first->end.state == WAIT_UNKNOWN)
        return best == RANK_STORAGE ||
               (first && best == RANK_NONE && first->thread->wait.state != WAIT_UNKNOWN &&
                first->thread->wait.state != WAIT_IDLE);
    return !first->end.is_restful || (best == RANK_POLLING && first->is_inferred);
}

bool chain_follow(struct picture *picture)
{
    picture->is_on_chain = true;
    enum rank best = search_ends(picture, NULL, CARE_FOR_HOT);

    if (best < RANK_RUNNING && (picture->now_ns < picture->warm_until_ns || picture->hot.count))
        best = search_ends(picture, NULL, CARE_FOR_WARM);
    if (best <= RANK_IDLE && picture->hot.count)
        best = search_ends(picture, NULL, CARE_AGAIN);
    picture->is_on_chain = false;
    report_ends(picture, best);
    return is_stall(picture, best);
}

static const struct visit *choose_rank_end(struct picture *picture, enum rank best)
{
    enum rank wanted = best <= RANK_POLLING && finds_peers(picture) ? RANK_PEERS : best;
    const struct visit *chosen = NULL;
    int seen = 0;

    for (int i = 0; i < visit_count(picture); i++) {
        const struct visit *visit = visit_at(picture, i);
        if (visit->end.rank == wanted && !visit->thread->is_gone &&
            (!chosen || wanted == RANK_RUNNING) && picture_random(picture, ++seen) == 0)
            chosen = visit;
    }
    return chosen;
}

static void follow_rank(struct picture *picture, struct seen_process *first)
{
    enum rank best = search_ends(picture, first, CARE_FOR_HOT);

    if (best <= RANK_POLLING && !finds_peers(picture))
        best = search_ends(picture, first, CARE_FOR_WARM);
    const struct visit *visit = choose_rank_end(picture, best);
    if (!visit)
        return;
    struct seen_thread *thread = visit->thread;
    enum wait_state state = visit->end.rank ? visit->end.state : WAIT_UNKNOWN;
    /* One that has woken lately may have left its wait and come back, as one that spins may. */
    bool is_restless =
        thread_is_running(thread) ||
        (visit->end.rank == RANK_PEERS && picture->tick_ns - thread->news_ns < PARKED_AFTER_NS);
    if (state == WAIT_COLLECTIVE && !picture->ranks_met_ns)
        picture->ranks_met_ns = picture->now_ns;
    report_thread(
        picture, thread,
        (struct report){REPORT_RANK_END, .state = state, .for_tid = first->pid,
                        .blocked_in = is_restless ? WAIT_RUNNING : WAIT_UNKNOWN,
                        .share = state == WAIT_RUNNING ? thread_queued_share(picture, thread) : 0,
                        .since_ns = thread->since_ns},
        lead_on(picture, &visit->end));
}

void chain_follow_ranks(struct picture *picture, const int *pids, size_t count)
{
    struct seen_process *first;

    for (size_t i = 0; i < count; i++) {
        if (!(first = intmap_get(&picture->processes, pids[i])))
            continue;
        first->leads_rank_look = picture->look;
        if (first->parent)
            first->parent->launches_ranks = true;
    }
    picture->is_on_chain = true;
    for (size_t i = 0; i < count && !picture->errand->is_cancelled; i++)
        if ((first = intmap_get(&picture->processes, pids[i])))
            follow_rank(picture, first);
    picture->is_on_chain = false;
}
