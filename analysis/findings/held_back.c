/* The job would run, but its quota, its neighbours or its binding hold it back. */
#include "analysis/findings/rule.h"

#define THROTTLED_SHARE_MIN 0.10
#define STARVED_SHARE_MIN 0.25 /* of the time that the tree was runnable */
#define STARVED_WAIT_CORES_MIN 0.2
#define TALKING_BYTES_PER_S_MIN (64.0 * KIB)
#define FULL_CORE_MIN 0.8 /* tasks that only wake together may also queue on one core */
#define PHASE_S_MIN 1.0
#define TALKING_SHARE_MIN 0.05 /* of the run, spent waiting for it */
#define OTHERS_CORES_MIN 0.4

static double throttled_share(const struct evidence *evidence)
{
    return evidence_rate(evidence, evidence->tree, M_CGROUP_THROTTLED, evidence->steady) / US_PER_S;
}

/* The most throttled of the targets whose quotas differ, or else the whole job. */
static struct target_limit most_throttled(const struct evidence *evidence)
{
    int64_t quota = entity_column(evidence->tree, M_LIMIT_QUOTA)->last;
    /* A recording of version 1.0.0 has only the least of the limits. */
    struct target_limit most = {
        .title = "The job",
        .millicores = quota > 0 ? quota : entity_column(evidence->tree, M_LIMIT_CPUS)->last,
        .throttled_us = entity_total(evidence->tree, M_CGROUP_THROTTLED)};

    for (size_t i = 0; i < evidence->summary->targets.count && quota <= 0; i++)
        if (i == 0 || evidence->summary->targets.items[i].throttled_us > most.throttled_us)
            most = evidence->summary->targets.items[i];
    return most;
}

static bool is_queued(const struct piece *piece)
{
    return piece->state == WAIT_QUEUED;
}

/* Some of the time in the queue may be spent behind the job's own threads. */
static void take_queued(const struct evidence *evidence, struct finding *finding, double lost_s)
{
    struct stake stake = stake_gather(evidence, is_queued, NULL);

    stake.seconds = lost_s;
    finding_claim(evidence, finding, &stake);
    finding_promise(finding, 1);
}

/* The kernel's own figure sums over CPUs, so it can be longer than the run. */
static double time_lost_to_quota(const struct evidence *evidence)
{
    struct cpu_use cpu = evidence_cpu(evidence, evidence->whole);
    double held =
        evidence_rate(evidence, evidence->tree, M_CGROUP_THROTTLED, evidence->whole) / US_PER_S;
    double wanted = cpu.tree + (cpu.wait > 0 ? lesser(held, cpu.wait) : held);

    return wanted > cpu.tree ? evidence->wall_s * (1 - cpu.tree / wanted) : 0;
}

void find_throttling(const struct evidence *evidence)
{
    struct cpu_use cpu = evidence_cpu(evidence, evidence->steady);
    struct target_limit most = most_throttled(evidence);
    double quota = (double)most.millicores / 1000;

    /* The cgroup may be throttled for another's sake while this job sleeps. */
    if (throttled_share(evidence) < THROTTLED_SHARE_MIN || quota <= 0 || most.throttled_us <= 0 ||
        cpu.tree + cpu.wait < (quota < cpu.limit ? quota : cpu.limit) / 2)
        return;
    double lost_s = time_lost_to_quota(evidence);
    struct finding *finding =
        finding_add(evidence, FINDING_CPU_THROTTLED, NULL,
                    "%s is throttled: its cgroup's quota of %s held it back for %s.", most.title,
                    cores_text(quota).text, time_phrase(evidence, lost_s, M_NONE).text);
    finding_advise(finding, "Raise the container's CPU limit, or run fewer threads.");
    take_queued(evidence, finding, lost_s);
    finding_figure(finding, "throttled_s", seconds_of(most.throttled_us));
    finding_figure(finding, "limit_cores", quota);
    finding_figure(finding, "used_cores", cpu.tree);
}

/* The share of its speed that the job lacks, if it had these cores too. */
static double lost_share(struct cpu_use cpu, double cores)
{
    double wanted = lesser(lesser(cpu.wait, cores), cpu.limit - cpu.tree);

    return wanted >= STARVED_WAIT_CORES_MIN ? wanted / (cpu.tree + wanted) : 0;
}

static double lost_to_others(struct cpu_use cpu)
{
    return cpu.others >= OTHERS_CORES_MIN ? lost_share(cpu, cpu.others) : 0;
}

/* Cores of the job's are idle, even if all other processes run on its cores too. */
static double lost_to_binding(struct cpu_use cpu)
{
    double idle = cpu.limit - cpu.tree - cpu.others;

    return idle >= FREE_CORES_MIN && cpu.tree >= FULL_CORE_MIN ? lost_share(cpu, idle) : 0;
}

/* The steady part of the run, or else a phase of it, in which that much is lost. Or 0. */
static stretch find_starved(const struct evidence *evidence, double (*lost)(struct cpu_use))
{
    stretch parts = 0;

    if (lost(evidence_cpu(evidence, evidence->steady)) >= STARVED_SHARE_MIN)
        return evidence->steady;
    for (int i = 0; i < evidence->store->trend_count; i++)
        parts |= (stretch)(lost(evidence_cpu(evidence, 1U << i)) >= STARVED_SHARE_MIN) << i;
    double seconds = stretch_seconds(evidence, parts);
    return seconds >= PHASE_S_MIN &&
                   stake_matters(evidence, seconds * lost(evidence_cpu(evidence, parts)),
                                 STARVED_SHARE_MIN)
               ? parts
               : 0;
}

static bool has_local_traffic(const struct evidence *evidence)
{
    const struct page *peers = &evidence->summary->ledger.pages[BOOK_PEERS];

    for (size_t i = 0; i < peers->count; i++)
        if (peer_is_local(facts_text(peers->rows[i]->facts, A_ON)) &&
            (double)row_weight(peers->rows[i]) >= TALKING_BYTES_PER_S_MIN * evidence->wall_s)
            return true;
    return false;
}

static bool is_idle_server(const struct piece *piece)
{
    return piece->manner == MANNER_IDLE;
}

/* A client and its server are one piece of work, whichever of them is sampled. */
static bool talks_to_neighbour(const struct evidence *evidence)
{
    const struct wait_rows *waits = &evidence->summary->waits;
    bool may_serve = evidence->store->run.mode == RUN_ATTACHED ||
                     stake_gather(evidence, is_idle_server, NULL).seconds > 0;
    double waited_s = 0;

    for (size_t i = 0; i < waits->count; i++)
        if (waits->items[i].state == WAIT_NETWORK && peer_is_local(waits->items[i].on))
            waited_s += seconds_of(waits->items[i].us);
    return evidence->store->run.rank == UNKNOWN &&
           (waited_s >= TALKING_SHARE_MIN * evidence->wall_s ||
            (may_serve && has_local_traffic(evidence)));
}

static void finish_starvation(const struct evidence *evidence, struct finding *finding,
                              stretch parts, double (*lost)(struct cpu_use))
{
    struct cpu_use cpu = evidence_cpu(evidence, parts);
    double in_parts_s = lost(cpu) * stretch_seconds(evidence, parts);
    double in_all_s = lost(evidence_cpu(evidence, evidence->whole)) * evidence->wall_s;

    /* A job that mostly sleeps loses no more than it queued. */
    take_queued(evidence, finding,
                lesser(in_all_s > in_parts_s ? in_all_s : in_parts_s,
                       seconds_of(entity_total(evidence->tree, M_CPU_WAIT))));
    finding_figure(finding, "queued_percent", 100 * cpu.wait / (cpu.tree + cpu.wait));
    finding_figure(finding, "used_cores", cpu.tree);
    finding_figure(finding, "other_cores", cpu.others);
}

static void report_neighbours(const struct evidence *evidence, stretch parts)
{
    const struct run *run = &evidence->store->run;
    struct cpu_use cpu = evidence_cpu(evidence, parts);
    struct buffer names = {0};

    /* Each figure is from that process's busiest look, so they don't add up to the mean. */
    for (size_t i = 0; i < run->neighbour_count; i++)
        buffer_printf(&names, "%s %s (pid %d, up to %s)", i ? "," : ", among them",
                      run->neighbours[i].name, run->neighbours[i].pid,
                      cores_text((double)run->neighbours[i].millicores / 1000).text);
    struct finding *finding =
        finding_add(evidence, FINDING_CPU_STARVED, NULL,
                    "The job is starved of CPU: it queues %s of the time that it could run, while "
                    "other processes use %s%s.",
                    share_text(cpu.wait / (cpu.tree + cpu.wait)).text, cores_text(cpu.others).text,
                    buffer_text(&names));
    finding_advise(finding, "%s",
                   run->rank == UNKNOWN ? "Stop or renice them, or give the job cores of its own."
                                        : "Bind each rank to cores of its own.");
    finish_starvation(evidence, finding, parts, lost_to_others);
    buffer_free(&names);
}

static void report_binding(const struct evidence *evidence, stretch parts)
{
    struct cpu_use cpu = evidence_cpu(evidence, parts);
    const char *name = operator_name_of(evidence_operator(evidence, NULL));
    struct finding *finding =
        finding_add(evidence, FINDING_CPU_STARVED, name,
                    "Tasks%s queue %s of the time that they could run, with %s idle.",
                    phrase_if(" of ", name).text, share_text(cpu.wait / (cpu.tree + cpu.wait)).text,
                    cores_text(cpu.free).text);

    finding_advise(finding, "They seem to share a core. Bind each to its own, or to none: check "
                            "taskset, OMP_PROC_BIND and the launcher's binding.");
    finish_starvation(evidence, finding, parts, lost_to_binding);
}

void find_starvation(const struct evidence *evidence)
{
    stretch parts;

    if (throttled_share(evidence) >= THROTTLED_SHARE_MIN || !evidence->steady)
        return;
    if ((parts = find_starved(evidence, lost_to_binding)))
        report_binding(evidence, parts);
    else if ((parts = find_starved(evidence, lost_to_others)) && !talks_to_neighbour(evidence))
        report_neighbours(evidence, parts);
}
