/* The job sleeps: on a lock, a peer or a timer. */
#include "analysis/findings/rule.h"

#define WORKING_CORES_MIN 0.01
#define CLIENT_CORES_MIN 0.1

/* A thread that works alone contends with nobody. */
static bool fights_for_lock(const struct piece *piece)
{
    return piece->activities & ACTIVITY_LOCKING && piece->manner != MANNER_ALONE;
}

static bool is_locked(const struct piece *piece)
{
    if (piece_is_awake(piece))
        return piece->manner == MANNER_LOCKED || fights_for_lock(piece);
    return piece->state == WAIT_LOCK || piece->manner == MANNER_LOCKED;
}

static bool is_locked_asleep(const struct piece *piece)
{
    return !piece_is_awake(piece) && is_locked(piece);
}

static bool is_in_lock_code(const struct piece *piece)
{
    return is_locked_asleep(piece) || fights_for_lock(piece);
}

static bool is_holder_waiting(const struct piece *piece)
{
    return is_locked_asleep(piece) && piece->state != WAIT_LOCK;
}

/* Time spent waiting is no fault of a daemon that has nothing to do. */
static bool has_work(const struct evidence *evidence)
{
    const struct summary *summary = evidence->summary;

    return summary->run.exit_code == 0 ||
           seconds_of(summary->values[F_CPU_TOTAL_S]) >= WORKING_CORES_MIN * evidence->wall_s;
}

/* The operator whose own tasks wait longest for a lock, or NULL. */
static const char *find_waiter(const struct evidence *evidence)
{
    const struct wait_rows *waits = &evidence->summary->waits;

    for (size_t i = 0; i < waits->count; i++)
        if (waits->items[i].state == WAIT_LOCK)
            return waits->items[i].operator_name;
    return NULL;
}

static void report_held(const struct evidence *evidence, const struct stake *stake,
                        enum wait_state holders)
{
    const char *holder = stake->operator_name, *waiter = find_waiter(evidence);
    bool are_two = holder && waiter && strcmp(holder, waiter) != 0;
    struct finding *finding = finding_add(
        evidence, FINDING_LOCK_CONTENTION, holder,
        "%s waits for a lock for %s, while the %s that seems to hold it is %s.",
        are_two ? waiter : subject_of(stake), time_phrase(evidence, stake->seconds, M_NONE).text,
        are_two ? holder : "thread", wait_kinds[holders].meaning);

    finding_explain_own(evidence, finding, stake);
    finding_advise(finding, "%s",
                   holders == WAIT_RUNNING
                       ? "Do less while holding it, or give each worker its own data."
                       : "Move that wait out of the lock.");
    finding_promise(finding, 1);
}

static void report_held_outside(const struct evidence *evidence, const struct stake *stake)
{
    struct finding *finding = finding_add(evidence, FINDING_LOCK_CONTENTION, stake->operator_name,
                                          "%s waits for a lock%s for %s.", subject_of(stake),
                                          phrase_if(" on ", stake->on).text,
                                          time_phrase(evidence, stake->seconds, M_NONE).text);

    finding_explain_own(evidence, finding, stake);
    finding_advise(finding, "Find who holds it, and have them hold it for less.");
    finding_promise(finding, 1);
}

void find_lock_contention(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, is_locked, NULL);
    struct stake waiting = stake_gather(evidence, is_holder_waiting, NULL);

    /* With no core idle, a holder that runs keeps nobody from running. Waiters also burn some. */
    if (!stake_leaves_core_idle(evidence, stake.seconds / 2))
        stake = stake_gather(evidence, is_in_lock_code, NULL);
    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) || !has_work(evidence))
        return;
    if (waiting.seconds > stake.seconds / 2)
        report_held(evidence, &stake, waiting.state);
    else if (wait_state_is_awake(stake.state))
        report_held(evidence, &stake, WAIT_RUNNING);
    else
        report_held_outside(evidence, &stake);
}

static bool awaits_peer(const struct piece *piece)
{
    return piece->state == WAIT_NETWORK && piece->manner != MANNER_IDLE;
}

void find_slow_peer(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, awaits_peer, NULL);
    struct cpu_use cpu = evidence_cpu(evidence, evidence->whole);
    const int64_t *values = evidence->summary->values;

    /* A server on the same full cores is a part of the work. */
    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) || !has_work(evidence) ||
        (peer_is_local(stake.on) && cpu.free < FREE_CORES_MIN && cpu.tree >= CLIENT_CORES_MIN))
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_NETWORK_BOUND, stake.operator_name, "%s waits for%s for %s.",
                    subject_of(&stake), phrase_if(" ", stake.on ? stake.on : "the network").text,
                    time_phrase(evidence, stake.seconds, M_WALL_NETWORK).text);
    finding_explain(evidence, finding, &stake);
    finding_advise(finding, "More CPU won't help. Make fewer requests, or several at once, or see "
                            "why the peer is slow.");
    finding_promise(finding, 1);
    finding_figure(finding, "sent_bytes", (double)values[F_NETWORK_SENT_BYTES]);
    finding_figure(finding, "received_bytes", (double)values[F_NETWORK_RECEIVED_BYTES]);
}

static bool is_sleeping(const struct piece *piece)
{
    return piece->state == WAIT_TIMER;
}

void find_sleeping(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, is_sleeping, NULL);

    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) || !has_work(evidence))
        return;
    struct finding *finding = finding_add(evidence, FINDING_SLEEPING, stake.operator_name,
                                          "Nothing runs for %s, while %s waits for a timer.",
                                          time_phrase(evidence, stake.seconds, M_WALL_TIMER).text,
                                          stake.operator_name ? stake.operator_name : "the job");
    finding_explain(evidence, finding, &stake);
    finding_advise(finding, "Wait for the event itself, or shorten the sleep.");
    finding_promise(finding, 1);
}
