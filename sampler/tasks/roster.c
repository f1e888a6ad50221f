/* A tree whose processes are those on a list, such as a cgroup's, whoever their parents are.
 *
 * The list is taken before the processes are read. So one that has left is not read again, and
 * nothing that it uses elsewhere is counted. */
#include <stdlib.h>

#include "sampler/tasks/internal.h"

enum { ANCESTORS_MAX = 64 };

void tree_follow_roster(struct tick *tick, roster_taker *take)
{
    tasks_of(tick)->roster.take = take;
    tick->tree->is_wanted = tick->tree->is_open = true;
}

static int compare_pids(const void *a, const void *b)
{
    return compare64(*(const int *)a, *(const int *)b);
}

static bool lists(const struct buffer *pids, int64_t pid)
{
    return pids->len && bsearch(&(int){(int)pid}, pids->data, pids->len / sizeof(int), sizeof(int),
                                compare_pids);
}

static bool take_sorted(struct tick *tick, struct buffer *pids)
{
    buffer_reset(pids);
    if (!tasks_of(tick)->roster.take(tick, pids))
        return false;
    tick->counts[M_FAILED_ALLOCATIONS] += pids->failed;
    if (pids->len)
        qsort(pids->data, pids->len / sizeof(int), sizeof(int), compare_pids);
    return !pids->failed;
}

/* One that is exiting is off the list too, but has lost its memory. */
static bool seems_to_have_left(struct tick *tick, const struct buffer *pids,
                               const struct process *process)
{
    return process->state == PROCESS_LIVING && !lists(pids, process->pid) &&
           proc_read_statm(&tick->files, process->pid, process->living_tid, NULL,
                           &(struct statm){0});
}

void roster_take(struct tick *tick)
{
    struct tasks *tasks = tasks_of(tick);
    struct roster *roster = &tasks->roster;
    struct buffer *again = &tasks->ids;
    bool has_asked_again = false;

    roster->is_fresh = take_sorted(tick, &roster->pids);
    if (!roster->is_fresh)
        return;
    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        if (!seems_to_have_left(tick, &roster->pids, process))
            continue;
        /* A list is not taken in one instant, and can miss one that moves within the cgroup. */
        if (!has_asked_again && !take_sorted(tick, again))
            return;
        has_asked_again = true;
        if (seems_to_have_left(tick, again, process))
            process_leave(tick, process);
    }
}

static bool is_newcomer(struct tick *tick, int64_t pid)
{
    const struct process *known = tree_find(tick->tree, (int)pid);

    return pid > 0 && (!known || known->has_left) && pid != tick->files.own_pid &&
           lists(&tasks_of(tick)->roster.pids, pid);
}

/* One that was on the last list too has been held back, as in a storm. */
bool roster_has_moved_in(const struct tick *tick, int pid, const struct task_stat *stat)
{
    const struct roster *roster = &tasks_of(tick)->roster;

    return !lists(&roster->before, pid) &&
           tree_started_before(tick, stat->start_ticks, roster->before_ns);
}

static void admit(struct tick *tick, int pid)
{
    struct process *known = tree_find(tick->tree, pid);
    int status;

    if (known)
        process_forget_leaver(tick, known);
    if (discovery_adopt(tick, pid, &status) || !discovery_is_hidden(tick, pid, status))
        return;
    tasks_of(tick)->roster.has_unfollowed = true;
    tick_warn(tick,
              "process %d of the cgroup is hidden from this user (/proc has hidepid), so "
              "its CPU is unattributed, and its memory unseen",
              pid);
}

/* Its ancestors that are new too come first. */
static void admit_line(struct tick *tick, int pid)
{
    int line[ANCESTORS_MAX];
    int count = 0;

    for (struct task_stat stat = {.ppid = pid};
         count < ANCESTORS_MAX && is_newcomer(tick, stat.ppid); count++) {
        line[count] = (int)stat.ppid;
        if (!discovery_may_adopt(tick, line[count])) {
            tasks_of(tick)->roster.has_unfollowed = true;
            break;
        }
        if (proc_read_stat(&tick->files, line[count], &stat))
            stat.ppid = 0;
        else if (targets_is_own_helper(tick, &stat))
            break;
    }
    while (count--)
        admit(tick, line[count]);
}

void roster_admit(struct tick *tick)
{
    struct roster *roster = &tasks_of(tick)->roster;
    struct buffer pids = roster->pids;

    if (!roster->is_fresh)
        return;
    roster->has_unfollowed = lists(&pids, 0);
    if (roster->has_unfollowed)
        tick_warn(tick,
                  "the cgroup has processes outside mssample's pid namespace, so their CPU is "
                  "unattributed, and their memory unseen; run mssample on the host");
    for (size_t i = 0; i < pids.len / sizeof(int); i++)
        admit_line(tick, ((const int *)(void *)pids.data)[i]);
    roster->pids = roster->before;
    roster->before = pids;
    roster->before_ns = tick->now_ns;
}

void roster_close(struct roster *roster)
{
    buffer_free(&roster->pids);
    buffer_free(&roster->before);
}
