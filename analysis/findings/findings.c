/* Runs the rules, and puts their findings in order. */
#include <stdlib.h>

#include "analysis/findings/rule.h"
#include "analysis/ranks/comparison.h"

#define STEADY_NS_MIN (500 * NS_PER_MS)
#define ABSENT_SHARE_MIN 0.01
#define ACCOUNTED_SHARE_MIN 0.5

const char *const finding_names[] = {
#define FINDING(id, name, rule) [FINDING_##id] = (name),
#include "analysis/findings/finding_table.h"
#undef FINDING
#define FINDING(id, name) [FINDING_##id] = (name),
#include "analysis/findings/cluster_table.h"
#undef FINDING
};

const struct finding *findings_find(const struct findings *findings, enum finding_kind kind)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].kind == kind)
            return &findings->items[i];
    return NULL;
}

/* Where reads are refused, the wall time is unknown, and the rules go by CPU shares. */
static bool accounts_for_most(const struct evidence *evidence)
{
    const struct pieces *pieces = evidence->pieces;
    double known_s = 0;

    for (size_t i = 0; i < pieces->count; i++)
        if (pieces->items[i].state != WAIT_UNKNOWN || pieces->items[i].manner == MANNER_STARTING)
            known_s += seconds_of(pieces->items[i].us);
    return known_s > ACCOUNTED_SHARE_MIN * (evidence->wall_s - evidence->absent_s);
}

/* Ties keep the order of the table, with the notes last. */
static int compare_findings(const void *a, const void *b)
{
    const struct finding *first = a, *second = b;
    int order = compare64(second->comes_first, first->comes_first);

    order = order ? order : compare64(second->wall_us, first->wall_us);
    order = order ? order : compare64(!first->kind, !second->kind);
    order = order ? order : compare64(first->kind, second->kind);
    return order ? order : strcmp(first->operator_name, second->operator_name);
}

static void run_rules(struct evidence evidence)
{
    struct rank_comparison ranks;

    evidence.drafts->lacks_memory |= !rank_comparison_make(
        &ranks, evidence.store, &evidence.summary->ledger.pages[BOOK_PROCESSES]);
    evidence.ranks = &ranks;
#define FINDING(id, name, rule) rule(&evidence);
#include "analysis/findings/finding_table.h"
#undef FINDING
    rank_comparison_free(&ranks);
}

bool findings_make(struct summary *summary, const struct store *store)
{
    struct findings *findings = &summary->findings;
    struct pieces pieces = {0};
    struct drafts drafts = {findings};
    struct evidence evidence = {.store = store,
                                .summary = summary,
                                .system = store_find(store, SCOPE_SYSTEM, UNKNOWN),
                                .tree = store_find(store, SCOPE_TREE, UNKNOWN),
                                .wall_s = seconds_of(summary->values[F_WALL_S]),
                                .whole = (stretch)((UINT64_C(1) << store->trend_count) - 1),
                                .pieces = &pieces,
                                .drafts = &drafts};
    int first = (store->trend_count + 3) / 4;

    if (store->trend_count > first &&
        store->trend_step_ns >= STEADY_NS_MIN / (store->trend_count - first))
        evidence.steady = evidence.whole >> first << first;
    /* Cores that are idle while there is no process say nothing of the job. */
    if (evidence.tree) {
        evidence.absent_s = seconds_of(entity_total(evidence.tree, M_WALL_ABSENT));
        evidence.steady &=
            ~stretch_above(&evidence, evidence.tree, M_WALL_ABSENT, ABSENT_SHARE_MIN);
    }
    pieces_make(&pieces, store);
    evidence.is_inspected = accounts_for_most(&evidence);
    verdict_write(&evidence, findings->verdict);
    if (evidence.system && evidence.tree)
        run_rules(evidence);
    else if (summary->run.mode == RUN_IMPORTED)
        find_launch_bound(&evidence);
    if (findings->count)
        qsort(findings->items, findings->count, sizeof *findings->items, compare_findings);
    pieces_free(&pieces);
    return !pieces.lacks_memory && !drafts.lacks_memory;
}

void findings_free(struct findings *findings)
{
    free(findings->items);
    *findings = (struct findings){0};
}
