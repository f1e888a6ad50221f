/* The job sleeps: on a lock, a peer or a timer. */
#include "analysis/findings/rule.h"

#define WORKING_CORES_MIN 0.01

/* A thread that works alone contends with nobody. */
static bool fights_for_lock(const struct piece *piece)
{
    return piece->activities & ACTIVITY_LOCKING && piece->manner != MANNER_ALONE;
}

static bool is_locked(const struct evidence *evidence, const struct piece *piece)
{
    (void)evidence;
    if (piece_is_awake(piece))
        return piece->manner == MANNER_LOCKED || fights_for_lock(piece);
    return piece->state == WAIT_LOCK || piece->manner == MANNER_LOCKED ||
           (piece->state == WAIT_TIMER && piece->activities & ACTIVITY_RETRYING);
}

static bool is_locked_asleep(const struct evidence *evidence, const struct piece *piece)
{
    return !piece_is_awake(piece) && is_locked(evidence, piece);
}

static bool is_in_lock_code(const struct evidence *evidence, const struct piece *piece)
{
    return is_locked_asleep(evidence, piece) || fights_for_lock(piece);
}

static bool is_holder_waiting(const struct evidence *evidence, const struct piece *piece)
{
    return is_locked_asleep(evidence, piece) && piece->state != WAIT_LOCK &&
           !(piece->activities & ACTIVITY_RETRYING);
}

/* Time spent waiting is no fault of a daemon that has nothing to do. */
static bool has_work(const struct evidence *evidence)
{
    const struct summary *summary = evidence->summary;

    return summary->run.exit_code == 0 ||
           seconds_of(summary->values[F_CPU_TOTAL_S]) >= WORKING_CORES_MIN * evidence->wall_s;
}

void find_lock_contention(const struct evidence *evidence)
{
    /* With no core free, a holder that runs keeps nobody from running. */
    bool has_room = evidence_cpu(evidence, evidence->whole).free >= FREE_CORES_MIN / 2;
    struct stake stake = stake_gather(evidence, has_room ? is_locked : is_in_lock_code, NULL);
    struct stake waiting = stake_gather(evidence, is_holder_waiting, NULL);

    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) || !has_work(evidence))
        return;
    bool is_inside = waiting.seconds > stake.seconds / 2;
    bool is_outside = !is_inside && stake.state != WAIT_RUNNING && stake.state != WAIT_QUEUED;
    struct finding *finding = finding_add(
        evidence, FINDING_LOCK_CONTENTION, stake.operator_name, "%s %s%s for %s%s.",
        subject_of(&stake), is_outside ? "waits for a lock" : "is held up by a lock",
        phrase_if(" on ", is_outside ? stake.on : NULL).text,
        time_phrase(evidence, stake.seconds, M_NONE).text,
        is_outside ? ""
                   : phrase_if(": the rest wait while its holder is ",
                               wait_kinds[is_inside ? waiting.state : WAIT_RUNNING].meaning)
                         .text);
    finding_explain_own(evidence, finding, &stake);
    finding_advise(finding, "%s",
                   is_inside    ? "Move that wait out of the lock."
                   : is_outside ? "Find who holds it, and have them hold it for less."
                                : "Do less while holding it, or give each worker its own data.");
    finding_promise(finding, 1);
}

static bool awaits_peer(const struct evidence *evidence, const struct piece *piece)
{
    (void)evidence;
    return piece->state == WAIT_NETWORK && piece->manner != MANNER_IDLE;
}

void find_slow_peer(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, awaits_peer, NULL);
    const int64_t *values = evidence->summary->values;

    /* A server on the same full cores is a part of the work. */
    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) || !has_work(evidence) ||
        (peer_is_local(stake.on) && evidence_cpu(evidence, evidence->whole).free < FREE_CORES_MIN))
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

static bool is_sleeping(const struct evidence *evidence, const struct piece *piece)
{
    (void)evidence;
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
