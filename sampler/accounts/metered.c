/* A cgroup counts its own CPU, whoever used it and whoever waited for them. So when the tree is a
 * cgroup, the unattributed CPU is that counter's growth less the CPU of named processes.
 *
 * The counter is read before the processes. They may then be a little ahead of it, which the next
 * samples make up, but what is left over is surely not theirs. */
#include "sampler/accounts/internal.h"
#include "sampler/cgroup/cgroup.h"

/* How far newcomers may take the whole run past the counter. One that a runtime starts has used a
 * moment of CPU before it enters the cgroup. */
#define SLACK_NS (4 * NS_PER_MS)
enum { SLACK_PARTS = 500 };

#define EXCESS_NS_MIN (50 * NS_PER_MS)
enum { EXCESS_PARTS = 100 };

static int64_t unmetered_ns(const struct process *process, int account)
{
    return part_of(process)->own[account] - part_of(process)->metered[account];
}

static void take_named(struct accounts_state *state, struct process *process)
{
    for (int account = 0; account < CPU_ACCOUNTS; account++) {
        state->unattributed[account] -= state->is_metered ? unmetered_ns(process, account) : 0;
        part_of(process)->metered[account] = part_of(process)->own[account];
    }
}

/* Its past may have been outside the cgroup, or be counted as unattributed already. So it keeps
 * that only if the counter has as much left over. */
static void take_newcomer(struct tick *tick, const struct cgroup_cpu *counter,
                          struct process *process)
{
    struct accounts_state *state = accounts_state_of(tick);
    int64_t room_ns = state->unattributed[ACCOUNT_CPU] + counter->ahead_ns + SLACK_NS +
                      counter->total_ns / SLACK_PARTS;

    if (state->is_metered && unmetered_ns(process, ACCOUNT_CPU) > max64(0, room_ns))
        process_disown_cpu(tick, process);
    take_named(state, process);
}

void metered_append(struct tick *tick)
{
    struct accounts_state *state = accounts_state_of(tick);
    const struct cgroup_cpu *counter = cgroup_followed_cpu(tick);
    int64_t *left = state->unattributed;

    if (!counter)
        return;
    state->is_metered = counter->is_known;
    left[ACCOUNT_CPU] += counter->total_ns - state->metered_ns;
    left[ACCOUNT_SYSTEM] += counter->system_ns - state->metered_system_ns;
    state->metered_ns = counter->total_ns;
    state->metered_system_ns = counter->system_ns;
    LIST_EACH (struct process, process, &tick->tree->processes, link)
        if (!process->is_new)
            take_named(state, process);
    /* Named CPU from after a counter's last reading is not owed by the next. */
    if (counter->lost_endings != state->lost_endings)
        left[ACCOUNT_CPU] = max64(0, left[ACCOUNT_CPU]);
    state->lost_endings = counter->lost_endings;
    LIST_EACH (struct process, process, &tick->tree->changed, changed_link)
        if (process->is_new)
            take_newcomer(tick, counter, process);

    if (tick->is_last && -left[ACCOUNT_CPU] - counter->ahead_ns >
                             max64(EXCESS_NS_MIN, counter->total_ns / EXCESS_PARTS))
        tick_note(
            tick,
            "Its CPU is %.2f s more than the cgroup's own count, since a process counts whole "
            "while any of its threads is in the cgroup.",
            (double)-left[ACCOUNT_CPU] / NS_PER_S);
}
