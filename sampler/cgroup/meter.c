/* The followed cgroup's own count of its CPU, carried across its removals. */
#include "sampler/cgroup/followed.h"

#define BUSY_NS_MIN NS_PER_MS /* less may be ours, read at another moment */

static const enum twin counted_twins[] = {TWIN_UNIFIED, TWIN_CPUACCT};

static bool read_counter(struct tick *tick, const struct controller *twin, struct cpu_reading *out)
{
    struct span folder = own_folder_of(twin), text;
    int64_t total = twin->is_v2 ? UNKNOWN : folder_read_number(tick, folder, "cpuacct.usage", NULL);

    if (!folder_read(tick, folder, twin->is_v2 ? "cpu.stat" : "cpuacct.stat", NULL, &text))
        return false;
    if (twin->is_v2 && (total = procfs_find_value(text, "usage_usec ")) != UNKNOWN)
        total = min64(total, NO_LIMIT_FROM / NS_PER_US) * NS_PER_US;
    *out = (struct cpu_reading){
        total, max64(0, procfs_find_value(text, twin->is_v2 ? "user_usec " : "user ")),
        max64(0, procfs_find_value(text, twin->is_v2 ? "system_usec " : "system "))};
    return total != UNKNOWN;
}

static void add_growth(struct cpu_reading *sum, struct cpu_reading now, struct cpu_reading before)
{
    sum->total_ns = add_saturating(sum->total_ns, now.total_ns - before.total_ns);
    sum->user = add_saturating(sum->user, max64(0, now.user - before.user));
    sum->system = add_saturating(sum->system, max64(0, now.system - before.system));
}

/* A folder that is new counts from nothing. */
static void update(struct tick *tick, const struct controller *twin, struct cpu_counter *counter)
{
    int64_t inode = folder_inode(tick, own_folder_of(twin));
    struct cpu_reading now;
    bool is_read = inode && read_counter(tick, twin, &now);

    if (inode != counter->inode || (is_read && now.total_ns < counter->last.total_ns)) {
        counter->lost_ending |= counter->inode && !counter->is_final;
        counter->last = (struct cpu_reading){0};
        counter->inode = is_read ? inode : 0;
    }
    if (!is_read)
        return;
    add_growth(&counter->grown, now, counter->last);
    counter->last = now;
}

void meter_read(struct tick *tick)
{
    struct followed *followed = followed_of(tick);

    for (size_t i = 0; i < COUNT_OF(counted_twins); i++)
        update(tick, &followed->address.twins[counted_twins[i]], &followed->counters[i]);
    followed->cpu.ahead_ns = followed->counter ? followed->counter->grown.total_ns : 0;
}

bool meter_has_grown(const struct followed *followed, enum twin twin)
{
    for (size_t i = 0; i < COUNT_OF(counted_twins); i++)
        if (counted_twins[i] == twin)
            return followed->counters[i].grown.total_ns > 0;
    return false;
}

void meter_note_final(struct followed *followed, bool is_empty)
{
    for (size_t i = 0; i < COUNT_OF(counted_twins); i++)
        followed->counters[i].is_final = is_empty;
}

static bool is_lead(const struct followed *followed, enum twin twin)
{
    const struct controller *twins = followed->address.twins;
    return folder_equals(own_folder_of(&twins[twin]), own_folder_of(&twins[followed->lead]));
}

/* The lead's own counter, or else that of a twin which its processes are in too. */
static void choose_counter(struct tick *tick, const struct buffer *pids)
{
    struct followed *followed = followed_of(tick);
    struct proc_path path = {pids->len ? *(const int *)(void *)pids->data : 0, 0, "cgroup"};
    struct span membership, below;

    for (size_t i = 0; i < COUNT_OF(counted_twins); i++) {
        if (followed->counters[i].inode && is_lead(followed, counted_twins[i])) {
            followed->counter = &followed->counters[i];
            return;
        }
    }
    followed->is_counter_sure &= path.pid != 0;
    if (followed->is_counter_sure || (!path.pid && followed->counter))
        return;
    /* Version 1 shows a task that is exiting in the root cgroup. Such a task has no memory. */
    bool has_member = path.pid && proc_read(&tick->files, path, NULL, HOLD_NEVER, &membership) == 0;
    struct cpu_counter *chosen = NULL;
    for (size_t i = COUNT_OF(counted_twins); i-- > 0;)
        if (followed->counters[i].inode &&
            (!has_member ||
             address_holds(&followed->address, counted_twins[i], membership, &below)))
            chosen = &followed->counters[i];
    if (has_member && proc_read_statm(&tick->files, path.pid, 0, NULL, &(struct statm){0})) {
        followed->counter = chosen;
        followed->is_counter_sure = chosen != NULL;
    } else if (!followed->counter && !path.pid) {
        followed->counter = chosen;
    }
}

static void take_growth(struct tick *tick, struct cpu_counter *counter, int64_t own_ns)
{
    struct followed *followed = followed_of(tick);
    struct cpu_reading *sum = &followed->sum;

    add_growth(sum, counter->grown, (struct cpu_reading){own_ns});
    double ticks = (double)sum->user + (double)sum->system;
    followed->cpu.total_ns = sum->total_ns;
    followed->cpu.system_ns =
        ticks > 0 ? (int64_t)((double)sum->total_ns * ((double)sum->system / ticks)) : 0;
    if (counter->grown.total_ns - own_ns >= (own_ns ? BUSY_NS_MIN : 1))
        followed->busy_tick = tick->number;
    followed->cpu.lost_endings += counter->lost_ending;
    if (counter->lost_ending)
        tick_note(tick, "The cgroup was removed before mssample could read it a last time. What it "
                        "used in that one sample is missing, and so is an OOM kill then.");
}

void meter_take(struct tick *tick, const struct buffer *pids, int64_t own_ns)
{
    struct followed *followed = followed_of(tick);

    choose_counter(tick, pids);
    if (followed->counter && tick->number > 1)
        take_growth(tick, followed->counter,
                    pids_hold(pids, tick->files.own_pid) ? own_ns - followed->own_ns : 0);
    followed->own_ns = own_ns;
    followed->cpu.is_known = followed->counter != NULL;
    followed->cpu.ahead_ns = 0;
    for (size_t i = 0; i < COUNT_OF(counted_twins); i++) {
        followed->counters[i].grown = (struct cpu_reading){0};
        followed->counters[i].lost_ending = false;
    }
    meter_note_final(followed, pids->len == 0);
}

const struct cgroup_cpu *cgroup_followed_cpu(const struct tick *tick)
{
    return followed_of(tick) ? &followed_of(tick)->cpu : NULL;
}
