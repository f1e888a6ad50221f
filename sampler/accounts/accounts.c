#include "sampler/accounts/accounts.h"

#include "sampler/accounts/internal.h"

/* A parent's figures are read before its children's, so a child can be seen gone a tick before its
 * parent shows it. What is expected for longer was never waited for, as when SIGCHLD is ignored. */
#define PATIENCE_NS (250 * NS_PER_MS)

const enum metric_id account_metrics[ACCOUNT_COUNT] = {
    M_CPU_TOTAL,   M_CPU_SYSTEM,   M_FAULTS_MAJOR, M_IO_READ, M_IO_WRITE,
    M_IO_READ_ALL, M_IO_WRITE_ALL, M_IO_CANCELLED, M_IO_CALLS};

void accounts_adjust(struct process *process, enum account account, int64_t own, int64_t pending)
{
    part_of(process)->own[account] += own;
    part_of(process)->pending[account] += pending;
}

void accounts_raise_own(struct process *process, enum account account, int64_t total)
{
    int64_t grown = total - part_of(process)->own[account];

    if (grown <= 0)
        return;
    accounts_adjust(process, account, grown, grown);
    process_mark_changed(process);
}

void accounts_raise_reaped(const struct tick *tick, struct process *process, enum account account,
                           int64_t total)
{
    struct accounts *accounts = part_of(process);

    if (total <= accounts->reaped[account])
        return;
    accounts->arrived[account] += total - accounts->reaped[account];
    accounts->reaped[account] = total;
    accounts->reaped_tick = tick->number;
    process_mark_changed(process);
}

void accounts_take_children(const struct tick *tick, struct process *process,
                            const struct task_stat *stat)
{
    int64_t user_ns = proc_ticks_to_ns(&tick->files, stat->children_user_ticks);
    int64_t system_ns = proc_ticks_to_ns(&tick->files, stat->children_system_ticks);

    accounts_raise_reaped(tick, process, ACCOUNT_CPU, user_ns + system_ns);
    accounts_raise_reaped(tick, process, ACCOUNT_SYSTEM, system_ns);
    accounts_raise_reaped(tick, process, ACCOUNT_MAJOR_FAULTS, stat->children_major_faults);
    if (stat->children_minor_faults != part_of(process)->children_faults)
        part_of(process)->reaped_tick = tick->number;
    part_of(process)->children_faults = stat->children_minor_faults;
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

static void forget_past(struct accounts *accounts, enum account end)
{
    for (enum account account = 0; account < end; account++)
        accounts->pending[account] = accounts->arrived[account] = 0;
    memcpy(accounts->metered, accounts->own, sizeof accounts->metered);
}

static void accounts_on_process(struct tick *tick, struct process *process, const struct news *news)
{
    if (news->stat) {
        accounts_take_children(tick, process, news->stat);
        accounts_raise_own(process, ACCOUNT_MAJOR_FAULTS, news->stat->major_faults);
    } else if (news->kind == TASK_PREDATES_RUN || news->kind == TASK_CPU_DISOWNED) {
        forget_past(part_of(process),
                    news->kind == TASK_PREDATES_RUN ? ACCOUNT_COUNT : (enum account)CPU_ACCOUNTS);
    } else if (news->kind == TASK_REAPED) {
        int64_t *arrived = part_of(tick->tree->reaper)->arrived;
        arrived[ACCOUNT_CPU] +=
            timeval_ns(news->usage->ru_utime) + timeval_ns(news->usage->ru_stime);
        arrived[ACCOUNT_SYSTEM] += timeval_ns(news->usage->ru_stime);
        arrived[ACCOUNT_MAJOR_FAULTS] += news->usage->ru_majflt;
        for (int i = 0; news->io && i < IO_COUNT; i++)
            arrived[ACCOUNT_IO + i] += news->io->bytes[i];
    }
}

void accounts_append(struct tick *tick, struct process *process, enum account account)
{
    int64_t *pending = &part_of(process)->pending[account];

    if (tick->store->count == 1) /* which has no length */
        return;
    store_add(tick->store, process->entity, account_metrics[account], *pending);
    if (*pending)
        store_add(tick->store, tick->tree->entity, account_metrics[account], *pending);
    *pending = 0;
}

/* The kernel cuts children's user and system time to clock ticks, so that much may never arrive. */
static int64_t rounding_of(enum account account, int64_t ns_per_clock_tick)
{
    return account == ACCOUNT_CPU      ? 2 * ns_per_clock_tick
           : account == ACCOUNT_SYSTEM ? ns_per_clock_tick
                                       : 0;
}

static void give_up_overdue(struct accounts *accounts, int64_t now_ns, int64_t ns_per_clock_tick)
{
    bool is_time = now_ns - accounts->checked_ns >= PATIENCE_NS;

    accounts->is_expecting = false;
    for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
        int64_t rounding = rounding_of(account, ns_per_clock_tick);
        int64_t *expected = &accounts->expected[account];
        int64_t *overdue = &accounts->overdue[account];

        *overdue = min64(*overdue, *expected);
        if (is_time) {
            *expected -= max64(0, *overdue - rounding);
            *overdue = *expected;
        }
        accounts->is_expecting |= *expected > rounding;
    }
    if (is_time)
        accounts->checked_ns = now_ns;
}

/* One that is gone becomes expected of its parent, so children must come before their parents. */
static void settle(struct tick *tick, struct process *process, int64_t ns_per_clock_tick)
{
    struct accounts *accounts = part_of(process);
    int64_t *unattributed = accounts_state_of(tick)->unattributed;

    if (accounts_state_of(tick)->is_metered)
        for (int account = 0; account < CPU_ACCOUNTS; account++)
            accounts->arrived[account] =
                min64(accounts->arrived[account], accounts->expected[account]);
    for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
        int64_t known = min64(accounts->expected[account], accounts->arrived[account]);
        accounts->expected[account] -= known;
        accounts->overdue[account] = max64(0, accounts->overdue[account] - known);
        unattributed[account] =
            add_saturating(unattributed[account], accounts->arrived[account] - known);
        accounts->arrived[account] = 0;
    }
    give_up_overdue(accounts, tick->now_ns, ns_per_clock_tick);
    if (process->state != PROCESS_GONE || !process->parent)
        return;

    for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
        /* A zombie's figures were final, so beyond rounding, what it still expects will not come.
         */
        int64_t children =
            min64(accounts->expected[account],
                  process->was_zombie ? rounding_of(account, ns_per_clock_tick) : INT64_MAX);
        int64_t counted = add_saturating(
            add_saturating(accounts->own[account], accounts->reaped[account]), children);
        int64_t *expected = &part_of(process->parent)->expected[account];
        /* What it has used since it left is unknown, and none of it is the tree's. */
        *expected = add_saturating(*expected, process->has_left ? INT64_MAX : max64(0, counted));
    }
}

static void append_unattributed(struct tick *tick)
{
    struct store *store = tick->store;
    struct entity *tree = tick->tree->entity;
    int64_t *left = accounts_state_of(tick)->unattributed;

    tree_cpu_append(tick);
    for (enum account account = ACCOUNT_MAJOR_FAULTS; account < ACCOUNT_COUNT; account++) {
        if (left[account])
            store_add(store, tree, account_metrics[account], left[account]);
        left[account] = 0;
    }
}

static void accounts_finish(struct tick *tick)
{
    if (tick->store->count == 1)
        return;
    for (struct link *link = tick->tree->changed.last; link; link = link->previous) {
        struct process *process = LIST_ITEM(link, struct process, changed_link);
        if (!process->is_closed)
            accounts_append(tick, process, ACCOUNT_MAJOR_FAULTS);
        settle(tick, process, tick->files.ns_per_clock_tick);
        if (part_of(process)->is_expecting || part_of(process)->pending[ACCOUNT_CPU] >= NS_PER_US)
            process_mark_changed(process);
    }
    if (tick->tree->reaper)
        settle(tick, tick->tree->reaper, 0);
    append_unattributed(tick);
}

const struct source accounts_source = {.state_bytes = sizeof(struct accounts_state),
                                       .part_bytes = {sizeof(struct accounts)},
                                       .on_process = accounts_on_process,
                                       .append = metered_append,
                                       .finish = accounts_finish};
