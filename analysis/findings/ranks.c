/* What the comparison of a launcher's ranks shows. */
#include "analysis/findings/rule.h"
#include "analysis/ranks/cause.h"
#include "analysis/ranks/comparison.h"

/* In a job that hangs, the ranks' times say nothing of their speed. */
static bool can_compare(const struct evidence *evidence)
{
    return evidence->ranks->is_made && !is_found(evidence, FINDING_STALLED) &&
           !is_found(evidence, FINDING_DEADLOCK);
}

static void tell_slow_rank(const struct evidence *evidence,
                           const struct rank_comparison *comparison, size_t which)
{
    const struct call_tree *calls = &evidence->store->calls;
    const struct run *run = &evidence->store->run;
    struct slow_rank slow = comparison->slow.items[which];
    struct rank_rows own = rank_rows_of(&comparison->rows, slow.rank);
    struct rank_cause cause;

    evidence->drafts->lacks_memory |=
        !rank_cause_find(&cause, calls, &own, &comparison->usual, slow.delay_us,
                         is_found(evidence, FINDING_CPU_THROTTLED));
    struct finding *finding = finding_add(evidence, FINDING_SLOW_RANK, NULL, "Rank %d is slow: %s.",
                                          (int)slow.rank, cause.text.text);
    slow_ranks_tell_delay(&comparison->slow, which, calls, &comparison->usual, finding);
    if (text_compare(cause.name, "cpu_starved") == 0 && run->neighbour_count)
        finding_advise(finding, "The busiest other process is %s (%d).", run->neighbours->name,
                       run->neighbours->pid);
    rank_cause_apply(&cause, calls, finding);
}

void find_slow_ranks(const struct evidence *evidence)
{
    const struct rank_comparison *comparison = evidence->ranks;

    if (can_compare(evidence) && comparison->slow.count) {
        struct stake waiting = stake_gather(evidence, piece_awaits_ranks, NULL);
        for (size_t i = 0; i < comparison->slow.count; i++)
            tell_slow_rank(evidence, comparison, i);
        stake_claim_part(evidence, &waiting, seconds_of(comparison->slow.items->delay_us));
    }
}

/* Ranks that lack cores spin while the one that they wait for is queued. */
void find_communication_bound(const struct evidence *evidence)
{
    const struct rank_comparison *comparison = evidence->ranks;

    if (can_compare(evidence) && comparison->slow.least_share >= COMMUNICATION_SHARE_MIN &&
        stake_matters(evidence,
                      comparison->slow.least_share * seconds_of(comparison->slow.usual.us),
                      MATTERS_SHARE) &&
        !is_found(evidence, FINDING_OVERSUBSCRIBED) && !is_found(evidence, FINDING_CPU_STARVED) &&
        !is_found(evidence, FINDING_CPU_THROTTLED)) {
        struct stake waiting = stake_gather(evidence, piece_awaits_ranks, NULL);
        struct finding *finding =
            drafts_add(evidence->drafts, FINDING_COMMUNICATION_BOUND, waiting.operator_name);
        finding_claim(evidence, finding, &waiting);
        ranks_tell_communication(finding, comparison->slow.least_share, comparison->slow.usual.us,
                                 &evidence->store->calls, &comparison->usual, false);
    }
}
