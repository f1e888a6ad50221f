/* The job made no progress when it was last seen. */
#include "analysis/ranks/hang.h"

#include "analysis/findings/rule.h"

#define HANG_S_MIN 2.0
#define DEADLOCK_S_MIN 1.0
#define DYING_S_MAX 1.5

/* How long the stall lasted that the run ended in, or 0. A job that is killed for hanging may wake
 * to die, but one that ends well was only waiting. */
static double final_stall_s(const struct evidence *evidence)
{
    const struct store *store = evidence->store;
    double since_s = seconds_of(entity_total(evidence->tree, M_STALLED_SINCE));
    double until_s = seconds_of(entity_total(evidence->tree, M_STALLED_UNTIL));

    if (since_s == 0 || store->count == 0 || store->run.exit_code == 0)
        return 0;
    double end_s = (double)store_time(store, store_newest(store)) / NS_PER_S;
    if (until_s <= since_s)
        return end_s - since_s;
    return store->run.exit_code > 0 && end_s - until_s <= DYING_S_MAX ? until_s - since_s : 0;
}

static bool is_in_stall(const struct piece *piece)
{
    return piece->is_in_stall;
}

static bool is_in_cycle(const struct piece *piece)
{
    return piece->state == WAIT_DEADLOCK && is_in_stall(piece);
}

static bool cycle_has(const struct evidence *evidence, enum wait_state state)
{
    const struct page *waits = &evidence->summary->ledger.pages[BOOK_WAITS];

    for (size_t i = 0; i < waits->count; i++)
        if (wait_state_named(facts_text(waits->rows[i]->facts, A_BLOCKED_IN)) == state)
            return true;
    return false;
}

/* An operator in the cycle other than that one, or NULL. */
static const char *find_partner(const struct evidence *evidence, const char *operator_name)
{
    const struct pieces *pieces = evidence->pieces;

    for (const struct piece *each = pieces->items; each < pieces->items + pieces->count; each++)
        if (is_in_cycle(each) && text_compare(each->operator_name, operator_name))
            return each->operator_name;
    return NULL;
}

static void take_stall(const struct evidence *evidence, struct finding *finding, struct stake stake,
                       double seconds)
{
    struct stake all = stake_gather(evidence, is_in_stall, NULL);

    stake.seconds = seconds;
    finding_describe(evidence, finding, &stake);
    stake_claim_part(evidence, &all, seconds); /* it may have waited there before, and gone on */
    struct phrase place = place_phrase(evidence, &finding->functions, false);
    if (*place.text)
        finding_advise(finding, "It is stuck in %s.", place.text);
    finding_figure(finding, "stalled_s", seconds);
}

void find_deadlock(const struct evidence *evidence)
{
    double seconds = final_stall_s(evidence);
    struct stake cycle = stake_gather(evidence, is_in_cycle, NULL);
    const char *leader = stake_of_leader(evidence, is_in_cycle).operator_name;

    if (seconds < DEADLOCK_S_MIN || !leader)
        return;
    const char *partner = find_partner(evidence, leader);
    const char *spots = facts_text(evidence->tree->facts, A_STALLED_IN);
    bool is_one_thread = strchr(spots, FACT_ITEM_END) == strrchr(spots, FACT_ITEM_END);
    struct finding *finding =
        is_one_thread
            ? finding_add(
                  evidence, FINDING_DEADLOCK, leader,
                  "The job is deadlocked: %s has waited %s for something that only it can do.",
                  leader, seconds_text(seconds).text)
            : finding_add(evidence, FINDING_DEADLOCK, leader,
                          "The job is deadlocked: %s%s%s have waited for each other for %s.",
                          partner ? "" : "threads of ", leader, phrase_if(" and ", partner).text,
                          seconds_text(seconds).text);
    take_stall(evidence, finding, cycle, seconds);
    finding_advise(finding, "%s `mssample stacks` shows the cycle.",
                   is_one_thread
                       ? "Look for a lock that it takes twice, or a wait that nothing ends."
                   : cycle_has(evidence, WAIT_PIPE)
                       ? "Read or close a pipe before waiting for the process at its other end."
                       : "Take locks in the same order everywhere, and hold none while waiting.");
}

static const char *stall_advice(enum wait_state state)
{
    switch (state) {
    case WAIT_NETWORK:
        return "Check that peer, and give the call a timeout.";
    case WAIT_STORAGE:
    case WAIT_PAGING:
        return "Check that its disk or file server answers.";
    case WAIT_PIPE:
        return "Check what should be at the other end.";
    case WAIT_STOPPED:
        return "Send it SIGCONT, or let the debugger go on.";
    case WAIT_COLLECTIVE:
        return "Look for a rank that has not made the same call.";
    default:
        return "Look for what should have woken it.";
    }
}

/* Ranks hang also while one of them is at work, and then the job as a whole is not stalled. */
static bool find_hung_ranks(const struct evidence *evidence)
{
    const struct store *store = evidence->store;
    struct whereabouts_list ranks = {0};

    evidence->drafts->lacks_memory |=
        store->run.world_size != 1 && !whereabouts_gather(&ranks, store, &store->run);
    bool is_hung = hang_find(&ranks);
    if (is_hung) {
        struct stake stalled = stake_gather(evidence, is_in_stall, NULL);
        struct finding *finding =
            drafts_add(evidence->drafts, FINDING_STALLED, stalled.operator_name);
        hang_tell(finding, &ranks, &store->calls, &(struct rank_list){0});
        if (ranks.count == 1 || (int64_t)ranks.count < store->run.world_size) {
            *finding->advice = '\0';
            finding_advise(finding, "The cause may be a rank that is not in this run. `mssample "
                                    "cluster` on all the recordings names it.");
        }
        finding_set_time(evidence, finding, seconds_of(finding->wall_us));
        stake_claim_part(evidence, &stalled, seconds_of(finding->wall_us));
    }
    whereabouts_free(&ranks);
    return is_hung;
}

void find_stall(const struct evidence *evidence)
{
    if (find_hung_ranks(evidence))
        return;
    double seconds = final_stall_s(evidence);
    struct stake stake = stake_of_leader(evidence, is_in_stall);

    if (seconds < HANG_S_MIN || stake.seconds == 0 || is_found(evidence, FINDING_DEADLOCK))
        return;
    struct finding *finding = finding_add(
        evidence, FINDING_STALLED, stake.operator_name,
        "The job has made no progress for %s: %s is %s%s%s.", seconds_text(seconds).text,
        stake.operator_name ? stake.operator_name : "it", wait_kinds[stake.state].meaning,
        phrase_if(" (", stake.on).text, stake.on ? ")" : "");
    take_stall(evidence, finding, stake, seconds);
    finding_advise(finding, "%s `mssample stacks` shows every thread.", stall_advice(stake.state));
}
