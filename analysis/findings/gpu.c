/* The accelerator waits for the host. */
#include "analysis/findings/rule.h"
#include "store/gpu_gaps.h"

#define IDLE_BUSY_MAX 0.5
#define KNOWN_MIN 0.8
#define STRETCH_S_MIN 1.0

struct idleness {
    stretch parts;
    double busy; /* the busiest of the job's devices */
    int devices;
};

/* Where the driver's lists can't show the job, as with foreign pids or under MPS, it is enough that
 * every device which might be the job's is idle. */
static bool may_be_jobs(const struct evidence *evidence, const struct entity *gpu)
{
    int64_t devices = max64(0, entity_number(evidence->tree, A_GPU_DEVICES));
    bool may_hide_job = max64(0, entity_number(gpu, A_GPU_GAPS)) >> GAP_FOREIGN_PIDS & 1 ||
                        (!devices && entity_total(gpu, M_GPU_PROCESSES) > 0);

    return (gpu->is.id < 63 && devices >> gpu->is.id & 1) ||
           (may_hide_job && evidence->summary->has_cuda_context);
}

/* The parts in which a gauge was above 0 at both ends. */
static stretch stretch_above_zero(const struct evidence *evidence, const struct entity *entity,
                                  enum metric_id metric)
{
    stretch parts = 0;

    for (int i = 0; i < evidence->store->trend_count; i++)
        parts |= (stretch)(entity_trend(entity, metric)[i] > 0) << i;
    return parts & parts << 1;
}

/* The steady time in which the job held a GPU. */
static stretch stretch_on_gpus(const struct evidence *evidence)
{
    stretch parts = stretch_above_zero(evidence, evidence->tree, M_GPU_HELD);
    bool is_known = parts;

    LIST_EACH (struct entity, gpu, &evidence->store->living, link)
        if (!is_known && gpu->is.scope == SCOPE_GPU && may_be_jobs(evidence, gpu))
            parts |= stretch_above_zero(evidence, gpu, M_GPU_PROCESSES);
    return parts & evidence->steady;
}

static bool is_idle(const struct evidence *evidence, struct idleness *idleness)
{
    LIST_EACH (struct entity, gpu, &evidence->store->living, link) {
        if (gpu->is.scope != SCOPE_GPU || !may_be_jobs(evidence, gpu))
            continue;
        double known = evidence_rate(evidence, gpu, M_GPU_KNOWN, idleness->parts);
        if (known < KNOWN_MIN * US_PER_S)
            return false;
        double busy = evidence_rate(evidence, gpu, M_GPU_BUSY, idleness->parts) / known;
        idleness->busy = busy > idleness->busy ? busy : idleness->busy;
        idleness->devices++;
    }
    return idleness->devices && idleness->busy < IDLE_BUSY_MAX;
}

/* Of the operators that are saturated, the one that used the most CPU. */
static struct load find_saturated(const struct evidence *evidence, stretch *parts)
{
    struct load found = {0};
    stretch held = *parts;

    LIST_EACH (struct entity, op, &evidence->store->living, link) {
        stretch both = op->is.scope == SCOPE_OPERATOR ? held & stretch_with(evidence, op) : 0;
        if (2 * stretch_seconds(evidence, both) < stretch_seconds(evidence, held))
            continue;
        struct load load = evidence_load(evidence, op, both);
        if (evidence_is_saturated(evidence, &load, both) &&
            load.tasks * load.run > found.tasks * found.run) {
            found = load;
            *parts = both;
        }
    }
    return found;
}

static void advise(const struct evidence *evidence, struct finding *finding,
                   const struct load *load, stretch parts)
{
    struct cpu_use cpu = evidence_cpu(evidence, parts);

    if (strcmp(load->op->is.name, "main") == 0)
        finding_advise(finding, "Move its data preparation to workers, or give the GPU more work "
                                "for each call, as with larger batches.");
    else if (operator_restarts_often(load->op))
        finding_advise(finding, "Its workers are started again and again: keep them alive.");
    else if (cpu.free >= FREE_CORES_MIN)
        finding_advise(finding, "Add workers: the job has %s to spare.", cores_text(cpu.free).text);
    else
        finding_advise(finding, "Give the job more cores, or move some of that work to the GPU.");
    finding_figure(finding, "free_cores", cpu.free);
}

void find_gpu_starvation(const struct evidence *evidence)
{
    struct idleness idleness = {.parts = stretch_on_gpus(evidence)};

    if (stretch_seconds(evidence, idleness.parts) < STRETCH_S_MIN)
        return;
    struct load load = find_saturated(evidence, &idleness.parts);
    if (!load.op || !is_idle(evidence, &idleness))
        return;
    struct finding *finding = finding_add(
        evidence, FINDING_GPU_STARVED, load.op->is.name,
        "%s for %s: %s busy %s%s of the time, while %s %s.",
        idleness.devices == 1 ? "The GPU waits" : "The GPUs wait", load.op->is.name,
        idleness.devices == 1 ? "it is" : "they are", idleness.devices == 1 ? "" : "at most ",
        share_text(idleness.busy).text, load.op->is.name,
        load.asleep <= SATURATED_ASLEEP_MAX ? "never sleeps" : "keeps every core busy");
    struct stake work = stake_gather(evidence, piece_is_work, load.op->is.name);
    stake_choose_functions(evidence, &work, &finding->functions);
    struct phrase place = place_phrase(evidence, &finding->functions, true);
    if (*place.text)
        finding_advise(finding, "It is mostly in %s.", place.text);
    finding_set_time(evidence, finding, stretch_seconds(evidence, idleness.parts));
    finding_figure(finding, "gpu_percent", 100 * idleness.busy);
    finding_add_load(finding, &load);
    advise(evidence, finding, &load, idleness.parts);
    finding_promise(finding, 1 - idleness.busy);
}
