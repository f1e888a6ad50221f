/* One stage holds up another that has work of its own. The chains of waits show that. Without them,
 * operators are judged by run, queued and asleep: on a full machine, a saturated worker's CPU
 * percent looks half idle. */
#include <stdio.h>

#include "analysis/findings/rule.h"
#include "config/config.h"

#define WAITING_ASLEEP_MIN 0.30
#define BUSY_ASLEEP_MAX 0.20
#define IDLE_ASLEEP_MIN 0.75
#define CROWDED_QUEUED_MIN 0.25
#define STRETCH_S_MIN 0.4
#define INPUT_SHARE_MIN 0.20

#define FULL_CORES_SHARE_MIN 0.5
#define TAKER_CPU_MIN 0.015 /* against the time that it is held up */

enum { STAGES_MAX = 16, IDLE_WORKERS_MIN = 4, STEADY_STEPS_MIN = 4 };

/* The built-in operators that feed `main`. A parent that only waits for a pool to finish is
 * healthy, so `main` must do work of its own, though for a loader that may be very little. */
static const struct pool {
    const char *name;
    double main_run_min;
} pools[] = {{"loader", 0.001}, {"workers", 0.03}};

struct pair {
    struct load maker, taker;
    stretch parts;
};

static bool load_pair(const struct evidence *evidence, const struct entity *maker,
                      const struct entity *taker, struct pair *pair)
{
    if (!maker || !taker || maker == taker)
        return false;
    pair->parts = stretch_with(evidence, maker) & stretch_with(evidence, taker);
    pair->maker = evidence_load(evidence, maker, pair->parts);
    pair->taker = evidence_load(evidence, taker, pair->parts);
    return stretch_seconds(evidence, pair->parts) >= STRETCH_S_MIN && pair->maker.tasks > 0 &&
           pair->taker.tasks > 0;
}

static bool load_pool(const struct evidence *evidence, const struct pool *pool, struct pair *pair)
{
    return load_pair(evidence, evidence_operator(evidence, pool->name),
                     evidence_operator(evidence, "main"), pair);
}

static bool is_named(const struct entity *op, const char *name)
{
    return strcmp(op->is.name, name) == 0;
}

/* Keeping every core busy is no fault of a pool or a pipeline. A loader only serves the real work,
 * and a stage that the user named is one that they asked about. */
static bool is_fault(const struct entity *maker, struct cpu_use cpu)
{
    return cpu.free >= FREE_CORES_MIN || is_named(maker, "loader") ||
           maker->is.id < GENERATED_ID_FIRST;
}

static void advise_stage(struct finding *finding, const struct pair *pair, struct cpu_use cpu)
{
    const struct load *maker = &pair->maker;
    bool is_pool = is_named(maker->op, "loader") || is_named(maker->op, "workers");
    double gain = 1;

    if (is_pool && operator_restarts_often(maker->op)) {
        finding_advise(finding, "Its workers were started at least %s times: keep them alive%s.",
                       text_fixed(entity_total(maker->op, M_TASKS_SEEN), 0).text,
                       is_named(maker->op, "loader") ? " (persistent_workers=True)" : "");
    } else if (cpu.free < FREE_CORES_MIN) {
        finding_advise(finding,
                       "More workers won't help: of its %s, none is free. Give the job more cores, "
                       "or make the work cheaper.",
                       cores_text(cpu.limit).text);
    } else if (maker->queued >= CROWDED_QUEUED_MIN) {
        finding_advise(finding,
                       "More workers won't help: they queue %s of the time though other cores are "
                       "idle. Check their affinity.",
                       share_text(maker->queued).text);
    } else {
        finding_advise(finding, "Add workers%s: the job has %s to spare.",
                       is_pool ? "" : " or threads to this stage", cores_text(cpu.free).text);
        gain = 1 - maker->tasks * maker->run / cpu.limit;
    }
    finding_promise(finding, gain);
    finding_add_load(finding, maker);
    finding_figure(finding, "consumer_asleep_percent", 100 * pair->taker.asleep);
    finding_figure(finding, "free_cores", cpu.free);
}

static void report_loads(const struct evidence *evidence, const struct pair *pair)
{
    const struct load *maker = &pair->maker;
    struct cpu_use cpu = evidence_cpu(evidence, pair->parts);
    char who[64] = "its one worker never sleeps";

    if (!is_fault(maker->op, cpu))
        return;
    if (load_count(maker) > 1)
        snprintf(who, sizeof who, "its %.24s workers %s", text_fixed(load_count(maker), 0).text,
                 maker->asleep <= SATURATED_ASLEEP_MAX ? "never sleep" : "keep every core busy");
    struct finding *finding = finding_add(
        evidence, FINDING_OPERATOR_BOTTLENECK, maker->op->is.name,
        "%s is the bottleneck: after start-up %s, while %s sleeps %s of the time.",
        maker->op->is.name, who, pair->taker.op->is.name, share_text(pair->taker.asleep).text);
    struct stake stake = stake_gather(evidence, piece_is_work, maker->op->is.name);
    if (!evidence->is_inspected)
        stake.seconds = pair->taker.asleep * stretch_seconds(evidence, pair->parts);
    finding_explain(evidence, finding, &stake);
    advise_stage(finding, pair, cpu);
}

static bool is_bottleneck(const struct evidence *evidence, const struct pair *pair,
                          double taker_run_min)
{
    return evidence_is_saturated(evidence, &pair->maker, pair->parts) &&
           pair->taker.asleep >= WAITING_ASLEEP_MIN * (1 - pair->taker.queued) &&
           pair->taker.run >= taker_run_min;
}

static bool is_stage(const struct entity *op)
{
    return op->is.scope == SCOPE_OPERATOR &&
           (op->is.id < GENERATED_ID_FIRST || strcmp(op->is.name, "main") == 0);
}

/* Operators that the user defined are taken to be the stages of a pipeline. Those that were only
 * grouped by name may have nothing to do with each other. */
static void find_stage_bottleneck(const struct evidence *evidence)
{
    const struct entity *maker = NULL;
    struct pair pair, found = {0};
    int saturated = 0;

    LIST_EACH (struct entity, op, &evidence->store->living, link) {
        struct load load = is_stage(op) ? evidence_load(evidence, op, stretch_with(evidence, op))
                                        : (struct load){0};
        if (load.tasks > 0 && load.asleep <= SATURATED_ASLEEP_MAX) {
            maker = op;
            saturated++;
        }
    }
    if (saturated != 1 || strcmp(maker->is.name, "main") == 0)
        return;
    LIST_EACH (struct entity, op, &evidence->store->living, link)
        if (is_stage(op) && load_pair(evidence, maker, op, &pair) &&
            is_bottleneck(evidence, &pair, pools[1].main_run_min) &&
            pair.taker.run > found.taker.run)
            found = pair;
    if (found.parts)
        report_loads(evidence, &found);
}

/* The operator that waits longest for that one, and does some work itself. Or NULL. A parent that
 * only waits for its child to end is no stage. */
static const struct entity *find_taker(const struct evidence *evidence, const struct entity *maker,
                                       double held_s)
{
    const struct wait_rows *waits = &evidence->summary->waits;
    const struct entity *main = evidence_operator(evidence, "main");

    if (main && is_named(maker, "loader"))
        return main;
    for (size_t i = 0; i < waits->count; i++) {
        const struct wait_row *row = &waits->items[i];
        if (seconds_of(row->us) < held_s / 2)
            break;
        if (!row->is_on_operator || text_compare(row->on, maker->is.name) || !row->operator_name ||
            row->state == WAIT_CHILD || row->state == WAIT_GIL ||
            wait_row_is_of(row, maker->is.name))
            continue;
        const struct entity *taker = evidence_operator(evidence, row->operator_name);
        if (taker && !is_named(maker, "main") &&
            seconds_of(entity_total(taker, M_CPU_TOTAL)) >= TAKER_CPU_MIN * held_s)
            return taker;
    }
    return NULL;
}

static void find_by_waits(const struct evidence *evidence, const struct entity *maker)
{
    struct stake stake = stake_gather(evidence, piece_is_work, maker->is.name);
    struct pair pair;

    if (!stake_matters(evidence, stake.seconds, MATTERS_SHARE) ||
        !load_pair(evidence, maker, find_taker(evidence, maker, stake.seconds), &pair))
        return;
    struct cpu_use cpu = evidence_cpu(evidence, pair.parts);
    if (!is_fault(maker, cpu) || (cpu.free < FREE_CORES_MIN &&
                                  !stake_matters(evidence, stake.seconds, FULL_CORES_SHARE_MIN)))
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_OPERATOR_BOTTLENECK, maker->is.name,
                    "%s is the bottleneck: %s waits for it %s.", maker->is.name,
                    pair.taker.op->is.name, time_phrase(evidence, stake.seconds, M_NONE).text);
    finding_explain(evidence, finding, &stake);
    advise_stage(finding, &pair, cpu);
}

/* Whether a finding already says what holds up the work, and not the machine or the start. */
static bool has_inner_cause(const struct evidence *evidence)
{
    const struct findings *findings = evidence->drafts->findings;

    for (size_t i = 0; i < findings->count; i++) {
        enum finding_kind kind = findings->items[i].kind;
        if (kind != FINDING_CPU_STARVED && kind != FINDING_CPU_THROTTLED &&
            kind != FINDING_GPU_STARVED && kind != FINDING_STARTUP_BOUND)
            return true;
    }
    return false;
}

void find_bottleneck(const struct evidence *evidence)
{
    const struct page *operators = &evidence->summary->ledger.pages[BOOK_OPERATORS];
    struct pair pair;

    for (size_t i = 0; evidence->is_inspected && i < operators->count && i < STAGES_MAX; i++) {
        const struct entity *op = evidence_operator(evidence, operators->rows[i]->is.name);
        if (op)
            find_by_waits(evidence, op);
    }
    /* On full cores, the taker queues behind the workers, and its chain ends there. */
    if (evidence->is_inspected && has_inner_cause(evidence))
        return;
    for (const struct pool *pool = pools; pool < pools + COUNT_OF(pools); pool++)
        if (load_pool(evidence, pool, &pair) && is_bottleneck(evidence, &pair, pool->main_run_min))
            report_loads(evidence, &pair);
    if (!is_found(evidence, FINDING_OPERATOR_BOTTLENECK))
        find_stage_bottleneck(evidence);
}

void find_idle_workers(const struct evidence *evidence)
{
    struct pair pair;

    for (const struct pool *pool = pools; pool < pools + COUNT_OF(pools); pool++) {
        if (!load_pool(evidence, pool, &pair) || pair.taker.asleep > BUSY_ASLEEP_MAX ||
            pair.maker.asleep < WAITING_ASLEEP_MIN)
            continue;
        int64_t count = load_count(&pair.maker);
        bool is_wasteful = count >= IDLE_WORKERS_MIN && pair.maker.asleep >= IDLE_ASLEEP_MIN;
        struct finding *finding =
            finding_add(evidence, is_wasteful ? FINDING_IDLE_WORKERS : FINDING_RULED_OUT,
                        pair.maker.op->is.name,
                        "%s is not the bottleneck: it sleeps %s of the time, while main is busy.",
                        pair.maker.op->is.name, share_text(pair.maker.asleep).text);
        /* Twice what is busy on average leaves room for bursts. */
        if (is_wasteful)
            finding_advise(
                finding, "%s of its %s workers would do, and take less memory.",
                text_fixed(
                    min64(count - 1, 1 + (int64_t)(2 * (double)count * (1 - pair.maker.asleep))), 0)
                    .text,
                text_fixed(count, 0).text);
        finding_add_load(finding, &pair.maker);
    }
}

void find_input_bound(const struct evidence *evidence)
{
    const struct tally *tally = &evidence->store->tally;
    const struct tally_row *data = tally_find(tally, EVENT_REGION, "data");

    if (!data || tally->steady_steps < STEADY_STEPS_MIN || tally->steady_ns <= 0)
        return;
    double share = (double)data->steady_step_ns / (double)tally->steady_ns;
    if (share < INPUT_SHARE_MIN)
        return;
    const struct entity *loader = evidence_operator(evidence, "loader");
    int64_t step_ns = tally->steady_ns / tally->steady_steps;
    int64_t data_ns = data->steady_step_ns / tally->steady_steps;
    struct finding *finding = finding_add(
        evidence, FINDING_INPUT_BOUND, operator_name_of(loader),
        "%s of each step is spent waiting for data: %s of %s.", share_text(share).text,
        text_duration_within(data_ns, step_ns).text, text_duration_within(step_ns, step_ns).text);
    struct load load = evidence_load(evidence, loader, loader ? stretch_with(evidence, loader) : 0);
    if (data->cpu_ns > data->durations.total_ns / 2)
        finding_advise(finding,
                       "The loop's own thread prepares it. Move that to workers (num_workers).");
    else if (load.tasks > 0 && load.asleep >= WAITING_ASLEEP_MIN)
        finding_advise(finding,
                       "The loader sleeps %s of the time too, so it waits for something itself: "
                       "more workers, or faster storage, should help.",
                       share_text(load.asleep).text);
    else
        finding_advise(finding, "With the data always ready, a step would take %s.",
                       text_duration_within(max64(0, step_ns - data_ns), step_ns).text);
    finding_set_time(evidence, finding, (double)data->steady_step_ns / NS_PER_S);
    finding->gain_us = finding->wall_us;
    finding_figure(finding, "data_percent", 100 * share);
    finding_figure(finding, "steps", (double)tally->steady_steps);
    finding_figure(finding, "step_s",
                   (double)tally->steady_ns / (double)tally->steady_steps / NS_PER_S);
}
