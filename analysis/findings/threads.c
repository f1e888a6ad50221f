/* Threads get in each other's way. */
#include "analysis/findings/rule.h"

#define CROWDED_SHARE_MIN 0.20
#define QUEUED_PER_CORE_MIN 3.0
#define OTHER_THREADS_SHARE_MIN 0.20
#define KERNEL_SHARE_MIN 0.20

enum { THREADS_PER_PROCESS_MIN = 4 };

static bool is_crowded(const struct piece *piece)
{
    return piece->manner == MANNER_CROWDED;
}

static bool is_among_many(const struct piece *piece)
{
    return is_crowded(piece) || piece_is_together(piece);
}

/* The time in which many threads queue for each core, if switching among them keeps the kernel
 * busy. A long queue costs nothing by itself, and a build's processes are in the kernel anyway. */
static double time_spent_switching(const struct evidence *evidence)
{
    const struct entity *tree = evidence->tree;
    double limit = evidence_cpu(evidence, evidence->whole).limit;
    stretch parts = stretch_above(evidence, tree, M_CPU_WAIT, QUEUED_PER_CORE_MIN * limit);

    if (entity_total(tree, M_THREADS) / THREADS_PER_PROCESS_MIN < entity_total(tree, M_PROCESSES) ||
        evidence_kernel_share(evidence) < KERNEL_SHARE_MIN)
        return 0;
    return stretch_seconds(evidence, parts);
}

void find_oversubscription(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, is_crowded, NULL);
    struct stake many = stake_gather(evidence, is_among_many, NULL);

    many.seconds = lesser(many.seconds, time_spent_switching(evidence));
    bool spins = stake.seconds >= many.seconds;
    stake = spins ? stake : many;
    if (!stake_matters(evidence, stake.seconds, CROWDED_SHARE_MIN))
        return;
    struct finding *finding = finding_add(evidence, FINDING_OVERSUBSCRIBED, stake.operator_name,
                                          "%s has more busy threads than its %s, and %s for %s.",
                                          subject_of(&stake), limit_text(evidence).text,
                                          spins ? "those that only spin crowd out the rest"
                                                : "they keep taking the CPU from each other",
                                          time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain_own(evidence, finding, &stake);
    finding_advise(finding, "Run no more threads or ranks in all than there are cores, as with "
                            "OMP_NUM_THREADS.");
    finding_figure(finding, "limit_cores", evidence_cpu(evidence, evidence->whole).limit);
    finding_figure(finding, "threads", (double)entity_total(evidence->tree, M_THREADS));
}

static bool holds_gil(const struct piece *piece)
{
    return piece->manner == MANNER_GIL && piece_is_work(piece);
}

/* Of the CPU of Python's threads, the part that is not each process's busiest's. A thread that only
 * feeds a queue waits for the GIL often, but has next to no work to do beside its holder. */
static double share_of_other_threads(const struct evidence *evidence)
{
    const struct page *threads = &evidence->summary->ledger.pages[BOOK_THREADS];
    struct intmap seen = {0};
    double all_s = 0, others_s = 0;

    for (size_t i = 0; i < threads->count; i++) { /* the busiest first */
        struct row *thread = threads->rows[i];
        double cpu_s = seconds_of(*row_total(thread, M_CPU_TOTAL));
        if (!facts_text(thread->facts, A_PYTHON_NAME))
            continue;
        all_s += cpu_s;
        others_s += intmap_get(&seen, thread->is.parent) ? cpu_s : 0;
        evidence->drafts->lacks_memory |= !intmap_put(&seen, thread->is.parent, thread);
    }
    intmap_free(&seen);
    return all_s > 0 ? others_s / all_s : 1;
}

void find_gil_contention(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, holds_gil, NULL);

    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) ||
        !stake_leaves_core_idle(evidence, stake.seconds) ||
        share_of_other_threads(evidence) < OTHER_THREADS_SHARE_MIN)
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_GIL_CONTENTION, stake.operator_name,
                    "Threads%s take turns at Python's GIL for %s, so only one runs at a time.",
                    phrase_if(" of ", stake.operator_name).text,
                    time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain_own(evidence, finding, &stake);
    finding_advise(finding, "Use processes instead of threads: the job has %s.",
                   limit_text(evidence).text);
    finding_promise_spread(evidence, finding);
}
