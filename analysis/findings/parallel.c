/* The job has cores to use, and doesn't get its work onto them. */
#include "analysis/commands.h"
#include "analysis/findings/rule.h"

#define CROWDED_SHARE_MIN 0.20
#define QUEUED_PER_CORE_MIN 3.0
#define KERNEL_SHARE_MIN 0.20
#define SERIAL_SHARE_MIN 0.35
#define SERIAL_S_MIN 1.5
#define TOGETHER_SHARE_MIN 0.02 /* of the run */
#define TOGETHER_CORES_MIN 1.3
#define OUTWEIGHED_BY 0.2 /* another finding's time, against the serial time */

enum { SAME_WORK_SHARE_MIN = 3000, STEPS_MIN = 4, THREADS_PER_PROCESS_MIN = 4 };

/* A core must really have been idle meanwhile. Threads that spin at a barrier may wait only because
 * our own look took the core from another. */
static bool leaves_core_idle(const struct evidence *evidence, double seconds)
{
    struct cpu_use cpu = evidence_cpu(evidence, evidence->whole);

    return cpu.room >= 1 + FREE_CORES_MIN &&
           cpu.free * evidence->wall_s >= FREE_CORES_MIN * seconds;
}

static struct number_text limit_text(const struct evidence *evidence)
{
    return cores_text(evidence_cpu(evidence, evidence->whole).limit);
}

/* If the work were spread over all the job's cores. */
static void promise_spread(const struct evidence *evidence, struct finding *finding)
{
    double cores = evidence_cpu(evidence, evidence->whole).limit;

    finding_promise(finding, 1 - 1 / cores);
    finding_figure(finding, "limit_cores", cores);
}

static bool is_crowded(const struct piece *piece)
{
    return piece->manner == MANNER_CROWDED;
}

static bool is_together(const struct piece *piece)
{
    return piece->manner == MANNER_PLAIN && piece_is_work(piece);
}

static bool is_among_many(const struct piece *piece)
{
    return is_crowded(piece) || is_together(piece);
}

/* The time in which many threads queue for each core, if switching among them keeps the kernel
 * busy. A long queue costs nothing by itself, and a build's processes are in the kernel anyway. */
static double time_spent_switching(const struct evidence *evidence)
{
    const struct entity *tree = evidence->tree;
    double limit = evidence_cpu(evidence, evidence->whole).limit;
    stretch parts = stretch_above(evidence, tree, M_CPU_WAIT, QUEUED_PER_CORE_MIN * limit);

    return entity_total(tree, M_THREADS) / THREADS_PER_PROCESS_MIN >=
                       entity_total(tree, M_PROCESSES) &&
                   (double)entity_total(tree, M_CPU_SYSTEM) >=
                       KERNEL_SHARE_MIN * (double)entity_total(tree, M_CPU_TOTAL)
               ? stretch_seconds(evidence, parts)
               : 0;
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

void find_gil_contention(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, holds_gil, NULL);

    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) ||
        evidence_cpu(evidence, evidence->whole).free < FREE_CORES_MIN)
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_GIL_CONTENTION, stake.operator_name,
                    "Threads%s take turns at Python's GIL for %s, so only one runs at a time.",
                    phrase_if(" of ", stake.operator_name).text,
                    time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain_own(evidence, finding, &stake);
    finding_advise(finding, "Use processes instead of threads: the job has %s.",
                   limit_text(evidence).text);
    promise_spread(evidence, finding);
}

static bool is_alone(const struct piece *piece)
{
    return piece->manner == MANNER_ALONE && piece_is_work(piece);
}

static bool awaits_ranks(const struct piece *piece)
{
    return piece->state == WAIT_COLLECTIVE;
}

/* The process that worked alone the longest, if that is most of `seconds`. Or NULL. */
static const struct row *find_loner(const struct evidence *evidence, double seconds, int *count)
{
    const struct page *page = &evidence->summary->ledger.pages[BOOK_PROCESSES];
    const struct row *loner = NULL;

    *count = 0;
    for (size_t i = 0; i < page->count; i++) {
        int64_t alone_us = *row_total(page->rows[i], M_WALL_ALONE);
        *count += alone_us > 0;
        if (seconds_of(alone_us) > seconds / 2 &&
            (!loner || alone_us > *row_total(loner, M_WALL_ALONE)))
            loner = page->rows[i];
    }
    return loner;
}

/* Its rank, or its command if that is not the job's own. */
static struct phrase command_phrase(const struct evidence *evidence, const struct row *process)
{
    const struct page *page = &evidence->summary->ledger.pages[BOOK_PROCESSES];
    struct buffer text = {0};
    struct phrase out = {""};

    if (process && row_number(process, A_RANK) != UNKNOWN)
        buffer_printf(&text, "rank %s", text_fixed(row_number(process, A_RANK), 0).text);
    else if (process && process_is_step(page, process) && process_parent(page, process))
        command_add_short(&text, process_command(process));
    text_clean(buffer_span(&text), out.text, FRAME_TEXT_MAX);
    buffer_free(&text);
    return out;
}

static void name_command(struct finding *finding, const struct phrase *command)
{
    if (!*command->text)
        return;
    span_copy(span_from(command->text), finding->on, sizeof finding->on);
    finding_advise(finding, "The process is `%s`.", command->text);
}

static bool is_same_function(struct code a, struct code b)
{
    return text_compare(a.name, b.name) == 0 && text_compare(a.path, b.path) == 0;
}

/* False also where there are too few stacks to tell. */
static bool ran_other_code(const struct evidence *evidence, const struct stake *alone,
                           const struct stake *together)
{
    const struct call_tree *calls = &evidence->store->calls;
    struct functions late, early;

    stake_choose_functions(evidence, alone, &late);
    stake_choose_functions(evidence, together, &early);
    for (size_t i = 0; late.count && i < early.count; i++)
        if (early.items[i].self_share >= SAME_WORK_SHARE_MIN &&
            is_same_function(code_of(calls, early.items[i].frame),
                             code_of(calls, late.items[0].frame)))
            return false;
    return late.count && early.count;
}

/* A process's threads may be of any sort. They are peers if they once kept more than a core busy
 * with the same code. */
static bool had_peers(const struct evidence *evidence, const struct entity *op,
                      const struct stake *alone)
{
    struct stake together = stake_gather(evidence, is_together, op->is.name);

    if (entity_total(op, M_TASKS) >= 2)
        return together.seconds >= TOGETHER_SHARE_MIN * evidence->wall_s;
    return stretch_above(evidence, op, M_CPU_TOTAL, TOGETHER_CORES_MIN) &&
           !ran_other_code(evidence, alone, &together);
}

/* Ranks spin while they wait for it, and have their share of each look. */
static double time_of_waiting_ranks(const struct evidence *evidence, const struct entity *op,
                                    double alone_s)
{
    return lesser(stake_gather(evidence, awaits_ranks, op->is.name).seconds,
                  alone_s * (double)max64(0, entity_total(op, M_TASKS) - 1));
}

void find_straggler(const struct evidence *evidence)
{
    struct stake alone = stake_of_leader(evidence, is_alone);
    int loners;

    if (!alone.operator_name || !stake_matters(evidence, alone.seconds, MATTERS_SHARE))
        return;
    const struct entity *op = evidence_operator(evidence, alone.operator_name);
    const struct row *loner = find_loner(evidence, alone.seconds, &loners);
    if (!op || !loner || !had_peers(evidence, op, &alone))
        return;
    double ranks_s = time_of_waiting_ranks(evidence, op, alone.seconds);
    if (!leaves_core_idle(evidence, alone.seconds) && ranks_s < alone.seconds / 2)
        return;
    alone.seconds += ranks_s;
    struct phrase command = command_phrase(evidence, loner);
    struct finding *finding =
        finding_add(evidence, FINDING_STRAGGLER, alone.operator_name,
                    "%s has a straggler: one of its %s works alone for %s, while the rest wait.",
                    alone.operator_name, entity_total(op, M_TASKS) < 2 ? "threads" : "tasks",
                    time_phrase(evidence, alone.seconds, M_WALL_ALONE).text);
    finding_explain(evidence, finding, &alone);
    name_command(finding, &command);
    finding_advise(finding, "Split the largest piece of work, or start it first.");
    promise_spread(evidence, finding);
    finding_figure(finding, "pid", loner->is.id);
}

/* One thread is no fault where each core has its own rank, or a GPU does the work. */
static bool is_meant_to_be_serial(const struct evidence *evidence)
{
    return evidence->store->run.rank != UNKNOWN || evidence->summary->has_cuda_context ||
           evidence->summary->gpu_devices > 0;
}

/* Mending that will change how the rest runs. */
static bool is_outweighed(const struct evidence *evidence, double seconds)
{
    const struct findings *findings = evidence->drafts->findings;

    for (size_t i = 0; i < findings->count; i++)
        if (seconds_of(findings->items[i].wall_us) >= OUTWEIGHED_BY * seconds)
            return true;
    return false;
}

static const char *serial_advice(const struct evidence *evidence, const struct finding *finding,
                                 const struct row *loner, int loners)
{
    const struct functions *functions = &finding->functions;

    if (!loner && loners >= STEPS_MIN)
        return "Run the commands side by side, as make -j and xargs -P do";
    if (strcmp(finding->operator_name, "workers") == 0)
        return "Give the pool more workers, or smaller chunks of work";
    if (command_role(process_command(loner)).len)
        return "Give it more workers, or spread the requests among them";
    if (functions->count &&
        code_of(&evidence->store->calls, functions->items[0].frame).flags & FRAME_IS_USERS)
        return "Split that work among processes or threads";
    return "Use its option for threads or workers, or split the input and run several";
}

void find_serial(const struct evidence *evidence)
{
    struct stake stake = stake_gather(evidence, is_alone, NULL);
    int loners;

    if (stake.seconds < SERIAL_S_MIN || !stake_matters(evidence, stake.seconds, SERIAL_SHARE_MIN) ||
        !leaves_core_idle(evidence, stake.seconds) || is_meant_to_be_serial(evidence) ||
        is_outweighed(evidence, stake.seconds))
        return;
    const struct row *loner = find_loner(evidence, stake.seconds, &loners);
    struct phrase command = command_phrase(evidence, loner);
    struct finding *finding =
        finding_add(evidence, FINDING_SERIAL, stake.operator_name, "%s uses one of %s for %s.",
                    subject_of(&stake), limit_text(evidence).text,
                    time_phrase(evidence, stake.seconds, M_WALL_ALONE).text);
    finding_explain(evidence, finding, &stake);
    name_command(finding, &command);
    finding_advise(finding, "%s.", serial_advice(evidence, finding, loner, loners));
    finding_figure(finding, "free_cores", evidence_cpu(evidence, evidence->whole).room - 1);
    promise_spread(evidence, finding);
}
