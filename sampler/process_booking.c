/* The kernel books run time up to one of its ticks late, and wait only when the thread next gets a
 * CPU. So a sample takes no more than its length: excess run time is carried forward, wait is
 * spread back, and when a task or the run ends, whatever is left is spread back too. */
#include "sampler/process_booking.h"

#include <stdlib.h>

#include "sampler/accounts.h"
#include "sampler/membership.h"
#include "sampler/sampler.h"
#include "sampler/spread.h"

#define KERNEL_LAG_MAX_US 10000 /* one tick at HZ=100 */

/* One process's booking in one sample. */
struct booking {
    struct sampler *sampler;
    struct store *store;
    struct process *process;
    int64_t newest, span_us;
    const struct thread *busiest; /* of the threads that are members through the process */
    const struct op *ended_op;    /* of a thread that ended */
    int64_t busiest_run_us, busiest_wait_us;
    int64_t run_us, system_us, wait_us; /* paid to threads, and not yet to the process and tree */
};

static int64_t take_us(int64_t *due_ns, int64_t room_us)
{
    int64_t us = clamp64(*due_ns / NS_PER_US, 0, room_us);
    *due_ns -= us * NS_PER_US;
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

static void apply_to_owners(const struct booking *booking, const struct spread *spread,
                            const struct op *op, enum metric_id metric)
{
    spread_apply(spread, booking->store, booking->process->entity, metric);
    spread_apply(spread, booking->store, entity_of(op), metric);
    spread_apply(spread, booking->store, booking->sampler->tree.entity, metric);
}

static void spread_thread_time(struct booking *booking, struct thread *thread,
                               enum metric_id metric, int64_t *due_ns, bool is_closing)
{
    int64_t due_us = *due_ns / NS_PER_US;
    struct spread spread;

    if (due_us <= 0 || booking->newest == 0)
        return;
    spread_plan(&spread, booking->store, thread->entity, metric, due_us, 1,
                is_closing ? 0 : thread->ran_samples[1] - 1);
    int64_t left_us = due_us - spread.placed;
    bool is_lag = left_us <= KERNEL_LAG_MAX_US;
    /* What doesn't fit in since the attach is from before it. */
    bool is_past = booking->process->predates_run && spread.first <= 1 &&
                   booking->sampler->files.is_procfs && (is_lag || metric == M_CPU_WAIT);

    if (is_closing && !is_past && !is_lag && metric != M_CPU_SYSTEM)
        spread_force(&spread, due_us);
    else if (is_closing && !is_past && metric == M_CPU_TOTAL)
        booking->process->due[ACCOUNT_CPU] += left_us * NS_PER_US;
    *due_ns -= (is_past || is_closing ? due_us : spread.placed) * NS_PER_US;

    spread_apply(&spread, booking->store, thread->entity, metric);
    apply_to_owners(booking, &spread, thread->op, metric);
    if (metric != M_CPU_SYSTEM && (thread->is_task || thread == booking->busiest))
        spread_apply(&spread, booking->store, entity_of(thread->op),
                     metric == M_CPU_WAIT ? M_TASKS_QUEUED : M_TASKS_RUN);
}

static void describe_thread(struct booking *booking, struct thread *thread)
{
    struct identity identity = {.scope = SCOPE_THREAD,
                                .id = thread->tid,
                                .parent = booking->process->pid,
                                .name = thread->name};

    if (!thread->entity) {
        thread->entity = store_add_entity(booking->store, &identity, booking->newest);
        if (thread->is_coarse)
            store_set(booking->store, thread->entity, M_CPU_WAIT, UNKNOWN);
    } else if (thread->needs_operator) {
        store_rename(booking->store, thread->entity, thread->name);
    }
    booking->sampler->tree.knows_wait |= !thread->is_coarse;
}

/* Lag can also push many threads together past all the CPUs. No more than lag is held back for
 * that, since a container may show fewer CPUs than it can use. */
static int64_t take_run_us(const struct booking *booking, struct thread *thread)
{
    int64_t *room_us = &booking->sampler->tree.room_us;
    int64_t beyond_lag_us = thread->run_due_ns / NS_PER_US - KERNEL_LAG_MAX_US;
    int64_t run_us =
        take_us(&thread->run_due_ns, min64(booking->span_us, max64(*room_us, beyond_lag_us)));

    *room_us -= run_us;
    return run_us;
}

static void book_thread(struct booking *booking, struct thread *thread)
{
    struct store *store = booking->store;
    bool is_closing = thread->has_ended || booking->sampler->is_last;
    int64_t run_us = take_run_us(booking, thread);
    int64_t wait_us = take_us(&thread->wait_due_ns, booking->span_us - run_us);
    int64_t system_us = take_us(&thread->system_due_ns, run_us);

    add_cpu(store, thread->entity, run_us, system_us, wait_us);
    add_cpu(store, entity_of(thread->op), run_us, system_us, wait_us);
    booking->run_us += run_us;
    booking->system_us += system_us;
    booking->wait_us += wait_us;
    if (thread->is_task || thread == booking->busiest)
        add_task_time(store, thread->op, run_us, wait_us);
    if (thread == booking->busiest) {
        booking->busiest_run_us = run_us;
        booking->busiest_wait_us = wait_us;
    }
    if (is_closing)
        spread_thread_time(booking, thread, M_CPU_TOTAL, &thread->run_due_ns, true);
    spread_thread_time(booking, thread, M_CPU_WAIT, &thread->wait_due_ns, is_closing);
    if (is_closing)
        spread_thread_time(booking, thread, M_CPU_SYSTEM, &thread->system_due_ns, true);
    if (run_us) {
        thread->ran_samples[1] = thread->ran_samples[0];
        thread->ran_samples[0] = booking->newest;
        thread->last_run_us = run_us;
    }

    if (thread->has_ended || (thread->run_due_ns < NS_PER_US && thread->wait_due_ns < NS_PER_US))
        list_remove(&booking->process->due_threads, &thread->due_link);
    if (thread->has_ended) {
        bool has_sample = run_us || wait_us || booking->process->was_zombie;
        booking->ended_op = thread->op;
        membership_end_thread(booking->sampler, thread, run_us + wait_us);
        store_end_entity(store, thread->entity, booking->newest - !has_sample);
        thread_free(thread);
    }
}

/* The most that a thread which just exited is taken to have run since it was last read. */
static int64_t likely_tail_ns(const struct booking *booking, const struct thread *thread)
{
    int64_t before = booking->newest - 1;

    if (!thread->has_ended || before < max64(1, booking->store->oldest) ||
        thread->ran_samples[0] != before)
        return 0;
    double pace =
        (double)thread->last_run_us / (double)max64(1, store_span_us(booking->store, before));
    int64_t most_us = min64(booking->span_us, round64(1.25 * pace * (double)booking->span_us));
    return max64(0, most_us * NS_PER_US - thread->run_due_ns);
}

/* A thread's files go with it, so its last CPU shows only in its process's clock. */
static void return_tails(const struct booking *booking)
{
    int64_t *due = booking->process->due;
    int64_t unseen_ns = due[ACCOUNT_CPU];
    int64_t likely_ns = 0;

    LIST_EACH (struct thread, thread, &booking->process->due_threads, due_link)
        likely_ns += likely_tail_ns(booking, thread);
    if (likely_ns == 0)
        return;
    double part = (double)min64(unseen_ns, likely_ns) / (double)likely_ns;
    double system_share = (double)due[ACCOUNT_SYSTEM] / (double)unseen_ns;
    LIST_EACH (struct thread, thread, &booking->process->due_threads, due_link) {
        int64_t tail_ns = (int64_t)(part * (double)likely_tail_ns(booking, thread));
        int64_t system_ns = (int64_t)(system_share * (double)tail_ns);
        thread->run_due_ns += tail_ns;
        thread->system_due_ns += system_ns;
        due[ACCOUNT_CPU] -= tail_ns;
        due[ACCOUNT_SYSTEM] -= system_ns;
    }
}

static const struct thread *find_busiest(const struct process *process)
{
    const struct thread *busiest = NULL;
    int64_t most_ns = 0;

    LIST_EACH (struct thread, thread, &process->due_threads, due_link) {
        if (!thread->is_task && !thread->needs_operator &&
            thread->run_due_ns + thread->wait_due_ns > most_ns) {
            most_ns = thread->run_due_ns + thread->wait_due_ns;
            busiest = thread;
        }
    }
    return busiest;
}

/* CPU of threads that were never seen, and the last of those that ended. */
static void book_unseen_cpu(struct booking *booking, bool is_closing)
{
    struct process *process = booking->process;
    int64_t due_us = process->due[ACCOUNT_CPU] / NS_PER_US;
    struct spread spread;

    if (due_us <= 0 || booking->newest == 0)
        return;
    const struct op *op = !process->is_task && booking->ended_op
                              ? booking->ended_op
                              : membership_process_op(booking->sampler, process);
    spread_plan(&spread, booking->store, process->entity, M_CPU_TOTAL, due_us,
                booking->sampler->host.online, is_closing ? 0 : booking->newest);
    if (is_closing)
        spread_force(&spread, due_us);
    process->due[ACCOUNT_CPU] -= spread.placed * NS_PER_US;
    booking->sampler->tree.room_us -= spread.amounts[booking->newest - spread.first];
    apply_to_owners(booking, &spread, op, M_CPU_TOTAL);
    if (process->is_task) {
        int64_t more_us =
            clamp64(spread.placed - booking->busiest_run_us, 0,
                    booking->span_us - booking->busiest_run_us - booking->busiest_wait_us);
        add_task_time(booking->store, op, more_us, 0);
        booking->busiest_run_us += more_us;
    }
    spread_keep_part(&spread, process->due[ACCOUNT_SYSTEM] / NS_PER_US);
    process->due[ACCOUNT_SYSTEM] -= spread.placed * NS_PER_US;
    apply_to_owners(booking, &spread, op, M_CPU_SYSTEM);
}

static void book_counters(struct booking *booking)
{
    struct process *process = booking->process;
    struct tree *tree = &booking->sampler->tree;

    tree->knows_io |= process->has_io;
    for (enum account account = ACCOUNT_MAJOR_FAULTS; account < ACCOUNT_COUNT; account++) {
        enum metric_id metric = account_metrics[account];
        if (account >= ACCOUNT_IO && (!process->has_io || process->io_is_denied)) {
            store_set(booking->store, process->entity, metric, UNKNOWN);
        } else if (booking->newest > 0) {
            store_add(booking->store, process->entity, metric, process->due[account]);
            if (process->due[account])
                store_add(booking->store, tree->entity, metric, process->due[account]);
            process->due[account] = 0;
        }
    }
}

static void describe_process(struct booking *booking)
{
    struct process *process = booking->process;
    struct identity identity = {
        .scope = SCOPE_PROCESS, .id = process->pid, .parent = process->ppid, .name = process->name};

    if (!process->entity) {
        process->entity = store_add_entity(booking->store, &identity, booking->newest);
        if (process->has_coarse_threads || !process->due_threads.count)
            store_set(booking->store, process->entity, M_CPU_WAIT, UNKNOWN);
    } else if (process->needs_operator) {
        store_rename(booking->store, process->entity, process->name);
    }
    if (process->entity && process->has_rank && process->rank >= 0)
        store_set_number(booking->store, process->entity, A_RANK, process->rank);
    LIST_EACH (struct thread, thread, &process->due_threads, due_link)
        describe_thread(booking, thread);
}

void process_book(struct sampler *sampler, struct process *process)
{
    struct store *store = sampler->store;
    struct booking booking = {.sampler = sampler,
                              .store = store,
                              .process = process,
                              .newest = store_newest(store),
                              .span_us = store_span_us(store, store_newest(store))};

    describe_process(&booking);
    membership_update(sampler, process);
    if (process->lost_thread && process->due[ACCOUNT_CPU] > 0)
        return_tails(&booking);
    booking.busiest = find_busiest(process);
    process->has_last_sample = process->was_zombie || process->is_new || booking.busiest ||
                               process->due[ACCOUNT_CPU] >= NS_PER_US;
    LIST_EACH_SAFE (struct thread, thread, &process->due_threads, due_link)
        if (!thread->needs_operator) /* or else its dues wait for one */
            book_thread(&booking, thread);
    add_cpu(store, process->entity, booking.run_us, booking.system_us, booking.wait_us);
    add_cpu(store, sampler->tree.entity, booking.run_us, booking.system_us, booking.wait_us);
    process->has_last_sample |= booking.run_us || booking.wait_us;
    book_unseen_cpu(&booking, process->state != PROCESS_LIVING || sampler->is_last);
    book_counters(&booking);
    membership_finish(sampler, process, booking.busiest_run_us + booking.busiest_wait_us);
}
