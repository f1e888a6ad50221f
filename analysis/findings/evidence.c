#include "analysis/findings/evidence.h"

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

    for (int i = 0; trend && i < evidence->store->trend_count; i++)
        grown += parts >> i & 1 ? (double)trend[i] - (i ? (double)trend[i - 1] : 0) : 0;
    return grown > 0 ? grown / stretch_seconds(evidence, parts) : 0;
}

static double cores_of(const struct evidence *evidence, const struct entity *entity,
                       enum metric_id metric, stretch parts)
{
    return evidence_rate(evidence, entity, metric, parts) / US_PER_S;
}

stretch stretch_above(const struct evidence *evidence, const struct entity *entity,
                      enum metric_id metric, double cores)
{
    stretch parts = 0;

    for (int i = 0; i < evidence->store->trend_count; i++)
        parts |= (stretch)(cores_of(evidence, entity, metric, 1U << i) >= cores) << i;
    return parts;
}

stretch stretch_with(const struct evidence *evidence, const struct entity *op)
{
    stretch parts = stretch_above(evidence, op, M_TASKS_TIME, 0.5);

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
    use.room = lesser(use.limit, online - use.others);
    use.free = use.room > use.tree ? use.room - use.tree : 0;
    return use;
}

double evidence_kernel_share(const struct evidence *evidence)
{
    return lesser(1, (double)max64(0, entity_total(evidence->tree, M_CPU_SYSTEM)) /
                         (double)max64(1, entity_total(evidence->tree, M_CPU_TOTAL)));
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

int64_t load_count(const struct load *load)
{
    return max64(1, entity_total(load->op, M_TASKS));
}

bool operator_restarts(const struct entity *op)
{
    enum { GENERATIONS_MIN = 4 };

    return op &&
           entity_total(op, M_TASKS_SEEN) / GENERATIONS_MIN >= max64(1, entity_total(op, M_TASKS));
}

bool operator_restarts_often(const struct entity *op)
{
    return operator_restarts(op) &&
           entity_total(op, M_TASKS_TIME) / entity_total(op, M_TASKS_SEEN) < US_PER_S;
}

bool peer_is_local(const char *on)
{
    static const char *const starts[] = {"127.", "[::1]", "[::ffff:127.", "/", "@"};

    for (size_t i = 0; on && i < COUNT_OF(starts); i++)
        if (span_starts_with(span_from(on), starts[i]))
            return true;
    return !on;
}
