/* Appends CPU time to each thread, its process, its operator and the tree alike, so they add up.
 *
 * The kernel counts run time up to one of its ticks late, and wait only when the thread next gets a
 * CPU. So a sample takes no more than its length: excess run time is carried forward, wait is
 * spread back, and when a task or the run ends, whatever is left is spread back too. */
#include "sampler/cgroup/cgroup.h"
#include "sampler/cpu/internal.h"
#include "sampler/operators/operators.h"
#include "sampler/spread.h"

#define KERNEL_LAG_MAX_US 10000 /* one tick at HZ=100 */

/* One process's part of one sample. */
struct entry {
    struct tick *tick;
    struct store *store;
    struct process *process;
    int64_t newest, span_us;
    const struct thread *busiest; /* of the threads that are members through the process */
    const struct op *ended_op;    /* of a thread that ended */
    int64_t busiest_run_us, busiest_wait_us;
    int64_t run_us, system_us, wait_us; /* added to threads, and not yet to the process */
};

static int64_t take_us(int64_t *pending_ns, int64_t room_us)
{
    int64_t us = clamp64(*pending_ns / NS_PER_US, 0, room_us);
    *pending_ns -= us * NS_PER_US;
    return us;
}

static struct entity *entity_of(const struct op *op)
{
    return op ? op->entity : NULL;
}

static void add_cpu(struct store *store, struct entity *entity, int64_t run_us, int64_t system_us,
                    int64_t wait_us)
{
    if (run_us)
        store_add(store, entity, M_CPU_TOTAL, run_us);
    if (system_us)
        store_add(store, entity, M_CPU_SYSTEM, system_us);
    if (wait_us)
        store_add(store, entity, M_CPU_WAIT, wait_us);
}

static void add_task_time(struct store *store, const struct op *op, int64_t run_us, int64_t wait_us)
{
    store_add(store, entity_of(op), M_TASKS_RUN, run_us);
    store_add(store, entity_of(op), M_TASKS_QUEUED, wait_us);
}

static void apply_to_owners(const struct entry *entry, const struct spread *spread,
                            const struct op *op, enum metric_id metric)
{
    spread_apply(spread, entry->store, entry->process->entity, metric);
    if (metric == M_CPU_TOTAL) {
        int64_t *room_us = &state_of(entry->tick)->room_us;
        *room_us = max64(0, *room_us - spread->amounts[entry->newest - spread->first]);
        accounts_add_late_cpu(entry->tick, spread, entity_of(op));
        return;
    }
    spread_apply(spread, entry->store, entity_of(op), metric);
    spread_apply(spread, entry->store, entry->tick->tree->entity, metric);
}

static void spread_thread_time(struct entry *entry, struct thread *thread, enum metric_id metric,
                               int64_t *pending_ns, bool is_closing)
{
    const struct thread_member *member = member_of(thread);
    int64_t pending_us = *pending_ns / NS_PER_US;
    struct spread spread;

    if (pending_us <= 0 || entry->newest == 0)
        return;
    spread_plan(&spread, entry->store, thread->entity, metric, pending_us, 1,
                is_closing ? 0 : times_of(thread)->ran_samples[1] - 1);
    int64_t left_us = pending_us - spread.placed;
    bool is_lag = left_us <= KERNEL_LAG_MAX_US;
    /* What doesn't fit in since the attach is from before it. */
    bool is_past = entry->process->predates_run && spread.first <= 1 &&
                   entry->tick->files.is_procfs && (is_lag || metric == M_CPU_WAIT);

    if (is_closing && !is_past && !is_lag && metric != M_CPU_SYSTEM)
        spread_force(&spread, pending_us);
    else if (is_closing && !is_past && metric == M_CPU_TOTAL)
        accounts_adjust(entry->process, ACCOUNT_CPU, 0, left_us * NS_PER_US);
    *pending_ns -= (is_past || is_closing ? pending_us : spread.placed) * NS_PER_US;

    spread_apply(&spread, entry->store, thread->entity, metric);
    apply_to_owners(entry, &spread, member->op, metric);
    if (metric != M_CPU_SYSTEM && (member->is_task || thread == entry->busiest))
        spread_apply(&spread, entry->store, entity_of(member->op),
                     metric == M_CPU_WAIT ? M_TASKS_QUEUED : M_TASKS_RUN);
}

/* Lag can also push several threads together past the CPUs that they may use. */
static int64_t take_run_us(const struct entry *entry, struct thread *thread)
{
    struct thread_cpu *times = times_of(thread);
    int64_t *room_us = &state_of(entry->tick)->room_us;
    int64_t wanted_us = min64(entry->span_us, times->run_pending_ns / NS_PER_US);
    int64_t run_us = take_us(&times->run_pending_ns, min64(wanted_us, *room_us));

    if (wanted_us - run_us > min64(KERNEL_LAG_MAX_US, entry->span_us / 2))
        cgroup_doubt_usable_cpus(entry->tick);
    *room_us -= run_us;
    return run_us;
}

static void append_thread(struct entry *entry, struct thread *thread)
{
    const struct thread_member *member = member_of(thread);
    struct thread_cpu *times = times_of(thread);
    struct store *store = entry->store;
    bool is_closing = thread->has_ended || entry->tick->is_last;
    int64_t run_us = take_run_us(entry, thread);
    int64_t wait_us = take_us(&times->wait_pending_ns, entry->span_us - run_us);
    int64_t system_us = take_us(&times->system_pending_ns, run_us);

    add_cpu(store, thread->entity, run_us, system_us, wait_us);
    add_cpu(store, entity_of(member->op), run_us, system_us, wait_us);
    if (run_us) /* at once, since late time goes only where the tree has room */
        store_add(store, entry->tick->tree->entity, M_CPU_TOTAL, run_us);
    entry->run_us += run_us;
    entry->system_us += system_us;
    entry->wait_us += wait_us;
    if (member->is_task || thread == entry->busiest)
        add_task_time(store, member->op, run_us, wait_us);
    if (thread == entry->busiest) {
        entry->busiest_run_us = run_us;
        entry->busiest_wait_us = wait_us;
    }
    if (is_closing)
        spread_thread_time(entry, thread, M_CPU_TOTAL, &times->run_pending_ns, true);
    spread_thread_time(entry, thread, M_CPU_WAIT, &times->wait_pending_ns, is_closing);
    if (is_closing)
        spread_thread_time(entry, thread, M_CPU_SYSTEM, &times->system_pending_ns, true);
    if (run_us) {
        times->ran_samples[1] = times->ran_samples[0];
        times->ran_samples[0] = entry->newest;
        times->last_run_us = run_us;
    }

    if (run_us || wait_us)
        process_note_in_sample(entry->process, thread);
    if (thread->has_ended) {
        entry->ended_op = member->op;
        operators_end_thread(entry->tick, thread, run_us + wait_us);
    } else if (times->run_pending_ns >= NS_PER_US || times->wait_pending_ns >= NS_PER_US) {
        thread_mark_changed(thread);
    }
}

/* The most that a thread which just exited is taken to have run since it was last read. */
static int64_t likely_tail_ns(const struct entry *entry, const struct thread *thread)
{
    struct thread_cpu *times = times_of(thread);
    int64_t before = entry->newest - 1;

    if (!thread->has_ended || before < max64(1, entry->store->oldest) ||
        times->ran_samples[0] != before)
        return 0;
    double pace =
        (double)times->last_run_us / (double)max64(1, store_span_us(entry->store, before));
    int64_t most_us = min64(entry->span_us, round64(1.25 * pace * (double)entry->span_us));
    return max64(0, most_us * NS_PER_US - times->run_pending_ns);
}

/* A thread's files go with it, so its last CPU shows only in its process's clock. */
static void return_tails(const struct entry *entry)
{
    const int64_t *pending = accounts_of(entry->process)->pending;
    int64_t unseen_ns = pending[ACCOUNT_CPU];
    int64_t likely_ns = 0;

    LIST_EACH (struct thread, thread, &entry->process->changed_threads, changed_link)
        likely_ns += likely_tail_ns(entry, thread);
    if (likely_ns == 0)
        return;
    double part = (double)min64(unseen_ns, likely_ns) / (double)likely_ns;
    double system_share = (double)pending[ACCOUNT_SYSTEM] / (double)unseen_ns;
    LIST_EACH (struct thread, thread, &entry->process->changed_threads, changed_link) {
        int64_t tail_ns = (int64_t)(part * (double)likely_tail_ns(entry, thread));
        int64_t system_ns = (int64_t)(system_share * (double)tail_ns);
        times_of(thread)->run_pending_ns += tail_ns;
        times_of(thread)->system_pending_ns += system_ns;
        accounts_adjust(entry->process, ACCOUNT_CPU, 0, -tail_ns);
        accounts_adjust(entry->process, ACCOUNT_SYSTEM, 0, -system_ns);
    }
}

static const struct thread *find_busiest(const struct process *process)
{
    const struct thread *busiest = NULL;
    int64_t most_ns = 0;

    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link) {
        if (!member_of(thread)->is_task && !member_of(thread)->needs_operator &&
            times_of(thread)->run_pending_ns + times_of(thread)->wait_pending_ns > most_ns) {
            most_ns = times_of(thread)->run_pending_ns + times_of(thread)->wait_pending_ns;
            busiest = thread;
        }
    }
    return busiest;
}

/* CPU of threads that were never seen, and the last of those that ended. */
static void append_unseen_cpu(struct entry *entry, bool is_closing)
{
    struct process *process = entry->process;
    int64_t pending_us = accounts_of(process)->pending[ACCOUNT_CPU] / NS_PER_US;
    struct spread spread;

    if (pending_us <= 0 || entry->newest == 0)
        return;
    const struct op *op = !operators_is_task(process) && entry->ended_op
                              ? entry->ended_op
                              : operators_of_process(entry->tick, process);
    spread_plan(&spread, entry->store, process->entity, M_CPU_TOTAL, pending_us,
                accounts_believed_cpus(entry->tick, pending_us), is_closing ? 0 : entry->newest);
    if (is_closing && cgroup_usable_cpus(entry->tick))
        spread_force_evenly(&spread, entry->store, pending_us);
    else if (is_closing)
        spread_force(&spread, pending_us);
    accounts_adjust(process, ACCOUNT_CPU, 0, -spread.placed * NS_PER_US);
    apply_to_owners(entry, &spread, op, M_CPU_TOTAL);
    if (operators_is_task(process)) {
        int64_t more_us = clamp64(spread.placed - entry->busiest_run_us, 0,
                                  entry->span_us - entry->busiest_run_us - entry->busiest_wait_us);
        add_task_time(entry->store, op, more_us, 0);
        entry->busiest_run_us += more_us;
    }
    spread_keep_part(&spread, accounts_of(process)->pending[ACCOUNT_SYSTEM] / NS_PER_US);
    accounts_adjust(process, ACCOUNT_SYSTEM, 0, -spread.placed * NS_PER_US);
    apply_to_owners(entry, &spread, op, M_CPU_SYSTEM);
}

static void append_process(struct tick *tick, struct process *process)
{
    struct store *store = tick->store;
    struct entry entry = {.tick = tick,
                          .store = store,
                          .process = process,
                          .newest = store_newest(store),
                          .span_us = store_span_us(store, store_newest(store))};

    if (process->entity && process->entity->first == entry.newest &&
        (cpu_of(process)->has_coarse_threads || !process->changed_threads.count))
        store_set(store, process->entity, M_CPU_WAIT, UNKNOWN);
    if (process->lost_thread && accounts_of(process)->pending[ACCOUNT_CPU] > 0)
        return_tails(&entry);
    entry.busiest = find_busiest(process);
    LIST_EACH (struct thread, thread, &process->changed_threads, changed_link) {
        state_of(tick)->knows_wait |= !times_of(thread)->is_coarse;
        if (times_of(thread)->is_coarse)
            store_set(store, thread->entity, M_CPU_WAIT, UNKNOWN);
        if (!member_of(thread)->needs_operator) /* or else its time waits for one */
            append_thread(&entry, thread);
    }
    add_cpu(store, process->entity, entry.run_us, entry.system_us, entry.wait_us);
    add_cpu(store, tick->tree->entity, 0, entry.system_us, entry.wait_us);
    if (entry.busiest || entry.run_us || entry.wait_us ||
        accounts_of(process)->pending[ACCOUNT_CPU] >= NS_PER_US)
        process_note_in_sample(process, NULL);
    append_unseen_cpu(&entry, process->state != PROCESS_LIVING || tick->is_last);
    operators_finish_process(tick, process, entry.busiest_run_us + entry.busiest_wait_us);
}

void cpu_append(struct tick *tick)
{
    struct store *store = tick->store;
    int64_t cpus = cgroup_usable_cpus(tick);

    state_of(tick)->room_us = cpus ? cpus * store_span_us(store, store_newest(store)) : INT64_MAX;
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (!process->is_closed)
            append_process(tick, process);
    /* A counter that nothing could be read into is unknown, and not zero. */
    if (state_of(tick)->knows_wait) {
        store_add(store, tick->tree->entity, M_CPU_WAIT, 0);
        return;
    }
    store_set(store, tick->tree->entity, M_CPU_WAIT, UNKNOWN);
    LIST_EACH (struct op, op, operators_all(tick), link) {
        store_set(store, op->entity, M_CPU_WAIT, UNKNOWN);
        store_set(store, op->entity, M_TASKS_QUEUED, UNKNOWN);
    }
}
