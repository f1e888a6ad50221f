/* A launcher's ranks, compared by their own wall time. */
#include <stdlib.h>

#include "analysis/findings/rule.h"
#include "analysis/ranks/cause.h"
#include "analysis/ranks/launchers.h"
#include "analysis/ranks/slow.h"

struct comparison {
    struct rank_rows rows, usual;
    struct slow_ranks slow;
};

/* The caller frees the rows, even where it is false. */
static bool compare(const struct evidence *evidence, struct comparison *out)
{
    struct rank_time *times = NULL;
    struct intmap launchers = {0};
    size_t count = 0, capacity = 0;

    *out = (struct comparison){0};
    if (is_found(evidence, FINDING_STALLED) || is_found(evidence, FINDING_DEADLOCK))
        return false;
    bool is_whole = rank_rows_make(&out->rows, evidence->store) &&
                    launchers_find(&launchers, &evidence->summary->ledger.pages[BOOK_PROCESSES]);
    for (size_t at = 0; is_whole && at < out->rows.count;) {
        struct rank_rows rows = rank_rows_of(&out->rows, out->rows.items[at].rank);
        struct rank_time time = rank_time_sum(&rows, rank_look_us(evidence->store));
        is_whole = (!time.collective_us && intmap_get(&launchers, time.rank)) ||
                   ARRAY_APPEND(times, count, capacity, time);
        at += rows.count;
    }
    bool are_compared = is_whole && slow_ranks_find(&out->slow, times, count);
    out->usual = rank_rows_of(&out->rows, out->slow.usual.rank);
    evidence->drafts->lacks_memory |= !is_whole;
    intmap_free(&launchers);
    free(times);
    return are_compared;
}

static void tell_slow_rank(const struct evidence *evidence, const struct comparison *comparison,
                           size_t which)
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
    struct comparison comparison;

    if (compare(evidence, &comparison) && comparison.slow.count) {
        struct stake waiting = stake_gather(evidence, piece_awaits_ranks, NULL);
        for (size_t i = 0; i < comparison.slow.count; i++)
            tell_slow_rank(evidence, &comparison, i);
        stake_claim_part(evidence, &waiting, seconds_of(comparison.slow.items->delay_us));
    }
    free(comparison.rows.items);
}

/* Ranks that lack cores spin while the one that they wait for is queued. */
void find_communication_bound(const struct evidence *evidence)
{
    struct comparison comparison;

    if (compare(evidence, &comparison) && comparison.slow.least_share >= COMMUNICATION_SHARE_MIN &&
        stake_matters(evidence, comparison.slow.least_share * seconds_of(comparison.slow.usual.us),
                      MATTERS_SHARE) &&
        !is_found(evidence, FINDING_OVERSUBSCRIBED) && !is_found(evidence, FINDING_CPU_STARVED) &&
        !is_found(evidence, FINDING_CPU_THROTTLED)) {
        struct stake waiting = stake_gather(evidence, piece_awaits_ranks, NULL);
        struct finding *finding =
            drafts_add(evidence->drafts, FINDING_COMMUNICATION_BOUND, waiting.operator_name);
        finding_claim(evidence, finding, &waiting);
        ranks_tell_communication(finding, comparison.slow.least_share, comparison.slow.usual.us,
                                 &evidence->store->calls, &comparison.usual, false);
    }
    free(comparison.rows.items);
}
