/* One thread works, and the job's other cores stand idle. */
#include "analysis/commands.h"
#include "analysis/findings/rule.h"

#define SERIAL_SHARE_MIN 0.35
#define SERIAL_S_MIN 1.5
#define TOGETHER_SHARE_MIN 0.02 /* of the run */
#define TOGETHER_TASKS_MIN 1.1  /* brief ones are only partly seen */
#define TOGETHER_CORES_MIN 1.3
#define OUTWEIGHED_BY 0.2 /* another finding's time, against the serial time */

enum { SAME_WORK_SHARE_MIN = 3000, STEPS_MIN = 4 };

static bool is_alone(const struct piece *piece)
{
    return piece->manner == MANNER_ALONE && piece_is_work(piece);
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

    if (process && row_number(process, A_RANK) != UNKNOWN && evidence->store->run.rank == UNKNOWN)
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
    struct stake together = stake_gather(evidence, piece_is_together, op->is.name);

    if (entity_total(op, M_TASKS) >= 2)
        return together.seconds >= TOGETHER_SHARE_MIN * evidence->wall_s &&
               stretch_above(evidence, op, M_TASKS_RUN, TOGETHER_TASKS_MIN);
    return stretch_above(evidence, op, M_CPU_TOTAL, TOGETHER_CORES_MIN) &&
           !ran_other_code(evidence, alone, &together);
}

/* Ranks spin while they wait for it, and have their share of each look. */
static double time_of_waiting_ranks(const struct evidence *evidence, const struct entity *op,
                                    double alone_s)
{
    return lesser(stake_gather(evidence, piece_awaits_ranks, op->is.name).seconds,
                  alone_s * (double)max64(0, entity_total(op, M_TASKS) - 1));
}

void find_straggler(const struct evidence *evidence)
{
    struct stake alone = stake_of_leader(evidence, is_alone);
    int loners;

    if (!alone.operator_name || !stake_matters(evidence, alone.seconds, MATTERS_SHARE) ||
        is_found(evidence, FINDING_SLOW_RANK))
        return;
    const struct entity *op = evidence_operator(evidence, alone.operator_name);
    const struct row *loner = find_loner(evidence, alone.seconds, &loners);
    if (!op || !loner || !had_peers(evidence, op, &alone))
        return;
    double ranks_s = time_of_waiting_ranks(evidence, op, alone.seconds);
    /* Threads that spin at a barrier may do so only because our own look took a core. */
    if (!stake_leaves_core_idle(evidence, alone.seconds) && ranks_s < alone.seconds / 2)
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
    finding_promise_spread(evidence, finding);
    finding_figure(finding, "pid", loner->is.id);
}

/* One thread is no fault where each core has its own rank, or a GPU does the work. */
static bool is_meant_to_be_serial(const struct evidence *evidence)
{
    const struct run *run = &evidence->store->run;

    return (run->rank != UNKNOWN && run->world_size != 1) || evidence->summary->has_cuda_context ||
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
        !stake_leaves_core_idle(evidence, stake.seconds) || is_meant_to_be_serial(evidence) ||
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
    finding_promise_spread(evidence, finding);
}
