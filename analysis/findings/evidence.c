#include "analysis/findings/evidence.h"

#include <stdarg.h>
#include <stdio.h>

_Static_assert(TREND_MARKS <= 32, "a stretch has a bit for each");

double stretch_seconds(const struct evidence *evidence, stretch parts)
{
    return __builtin_popcount(parts) * (double)evidence->store->trend_step_ns / NS_PER_S;
}

double evidence_rate(const struct evidence *evidence, const struct entity *entity,
                     enum metric_id metric, stretch parts)
{
    const int64_t *trend = entity_trend(entity, metric);
    double grown = 0;

    for (int i = 0; i < evidence->store->trend_count; i++)
        grown += parts >> i & 1 ? (double)trend[i] - (i ? (double)trend[i - 1] : 0) : 0;
    return grown > 0 ? grown / stretch_seconds(evidence, parts) : 0;
}

static double cores_of(const struct evidence *evidence, const struct entity *entity,
                       enum metric_id metric, stretch parts)
{
    return evidence_rate(evidence, entity, metric, parts) / US_PER_S;
}

stretch stretch_with(const struct evidence *evidence, const struct entity *op)
{
    stretch parts = 0;

    for (int i = 0; i < evidence->store->trend_count; i++)
        parts |= (stretch)(cores_of(evidence, op, M_TASKS_TIME, 1U << i) >= 0.5) << i;
    return parts & (parts - 1) & evidence->steady;
}

struct load evidence_load(const struct evidence *evidence, const struct entity *op, stretch parts)
{
    struct load load = {.op = op};

    if (!op || entity_total(op, M_TASKS_QUEUED) == UNKNOWN)
        return load;
    double run = cores_of(evidence, op, M_TASKS_RUN, parts);
    double queued = cores_of(evidence, op, M_TASKS_QUEUED, parts);
    load.tasks = cores_of(evidence, op, M_TASKS_TIME, parts);
    double whole = load.tasks > run + queued ? load.tasks : run + queued;
    if (load.tasks > 0)
        load =
            (struct load){op, load.tasks, run / whole, queued / whole, 1 - (run + queued) / whole};
    return load;
}

struct cpu_use evidence_cpu(const struct evidence *evidence, stretch parts)
{
    double online = (double)entity_column(evidence->system, M_HOST_CPUS)->last;
    double ticks = evidence_rate(evidence, evidence->system, M_HOST_TICKS, parts);
    double busy =
        ticks > 0 ? online * evidence_rate(evidence, evidence->system, M_HOST_TOTAL, parts) / ticks
                  : 0;
    struct cpu_use use = {.limit = (double)entity_column(evidence->tree, M_LIMIT_CPUS)->last / 1000,
                          .tree = cores_of(evidence, evidence->tree, M_CPU_TOTAL, parts),
                          .wait = cores_of(evidence, evidence->tree, M_CPU_WAIT, parts)};

    use.limit = use.limit > 0 ? use.limit : online;
    use.others = busy > use.tree ? busy - use.tree : 0;
    use.free = (use.limit < online - use.others ? use.limit : online - use.others) - use.tree;
    use.free = use.free > 0 ? use.free : 0;
    return use;
}

/* With more workers than cores, those that are ahead sleep until the others' batches are taken. */
bool evidence_is_saturated(const struct evidence *evidence, const struct load *load, stretch parts)
{
    struct cpu_use cpu = evidence_cpu(evidence, parts);

    return load->tasks > 0 &&
           (load->asleep <= SATURATED_ASLEEP_MAX ||
            (cpu.free < FREE_CORES_MIN && load->tasks * (1 - load->asleep) > cpu.limit));
}

const struct entity *evidence_operator(const struct evidence *evidence, const char *name)
{
    const struct entity *busiest = NULL;

    LIST_EACH (struct entity, op, &evidence->store->living, link)
        if (op->is.scope == SCOPE_OPERATOR && (!name || strcmp(op->is.name, name) == 0) &&
            (!busiest || entity_total(op, M_CPU_TOTAL) > entity_total(busiest, M_CPU_TOTAL)))
            busiest = op;
    return busiest;
}

static __attribute__((format(printf, 2, 0))) void write_text(char out[FINDING_TEXT_MAX],
                                                             const char *format, va_list arguments)
{
    char raw[FINDING_TEXT_MAX + 4]; /* a character that is cut here would not have fitted */

    vsnprintf(raw, sizeof raw, format, arguments);
    text_clean(span_from(raw), out, FINDING_TEXT_MAX);
}

struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
                            const struct entity *op, const char *format, ...)
{
    struct findings *findings = evidence->findings;
    va_list arguments;

    findings->count += findings->count < FINDINGS_MAX;
    struct finding *finding = &findings->items[findings->count - 1];
    *finding = (struct finding){.kind = kind};
    span_copy(span_from(op ? op->is.name : ""), finding->operator_name,
              sizeof finding->operator_name);
    va_start(arguments, format);
    write_text(finding->headline, format, arguments);
    va_end(arguments);
    return finding;
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_text(finding->advice, format, arguments);
    va_end(arguments);
}

void finding_figure(struct finding *finding, const char *name, double value)
{
    if (finding->figure_count < FINDING_FIGURES_MAX)
        finding->figures[finding->figure_count++] =
            (struct finding_figure){name, value >= 0 ? round64(1000 * value) : UNKNOWN};
}

int64_t load_count(const struct load *load)
{
    return max64(1, entity_total(load->op, M_TASKS));
}

void finding_add_load(struct finding *finding, const struct load *load)
{
    finding_figure(finding, "tasks", (double)load_count(load));
    finding_figure(finding, "run_percent", 100 * load->run);
    finding_figure(finding, "queued_percent", 100 * load->queued);
    finding_figure(finding, "asleep_percent", 100 * load->asleep);
}

struct number_text share_text(double share)
{
    struct number_text out;

    snprintf(out.text, sizeof out.text, "%d%%",
             (int)clamp64(round64(100 * (share > 0 ? share : 0)), 0, 9999));
    return out;
}

struct number_text cores_text(double cores)
{
    int64_t tenths = round64(10 * (cores > 0 ? cores : 0));
    struct number_text out;

    snprintf(out.text, sizeof out.text, "%.24s core%s",
             (tenths % 10 ? text_fixed(tenths, 1) : text_fixed(tenths / 10, 0)).text,
             tenths == 10 ? "" : "s");
    return out;
}
