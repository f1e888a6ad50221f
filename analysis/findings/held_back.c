/* The job would run, but its quota, its neighbours or its storage hold it back. */
#include "analysis/findings/evidence.h"

#define THROTTLED_SHARE_MIN 0.10
#define STARVED_SHARE_MIN 0.25 /* of the time that the tree was runnable */
#define STARVED_WAIT_CORES_MIN 0.2
#define STARVED_USE_MAX 0.8 /* of its limit; past that, it queues behind itself */
#define OTHERS_CORES_MIN 0.4
#define IO_STALL_SHARE_MIN 0.30
#define IO_BYTES_PER_S_MIN (256.0 * KIB)
#define IO_ASLEEP_MIN 0.30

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

    for (size_t i = 0; i < evidence->targets.count && quota <= 0; i++)
        if (i == 0 || evidence->targets.items[i].throttled_us > most.throttled_us)
            most = evidence->targets.items[i];
    return most;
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
    int64_t throttled_us = min64(most.throttled_us, INT64_MAX / NS_PER_US);
    struct finding *finding =
        finding_add(evidence, FINDING_CPU_THROTTLED, NULL,
                    "%s is throttled: its cgroup's quota of %s held it back for %s.", most.title,
                    cores_text(quota).text, text_duration(throttled_us * NS_PER_US).text);
    finding_advise(finding, "Raise the container's CPU limit, or run fewer threads.");
    finding_figure(finding, "throttled_s", (double)throttled_us / US_PER_S);
    finding_figure(finding, "limit_cores", quota);
    finding_figure(finding, "used_cores", cpu.tree);
}

void find_starvation(const struct evidence *evidence)
{
    const struct run *run = &evidence->store->run;
    struct cpu_use cpu = evidence_cpu(evidence, evidence->steady);
    struct buffer names = {0};

    if (cpu.wait < STARVED_WAIT_CORES_MIN || cpu.wait < STARVED_SHARE_MIN * (cpu.tree + cpu.wait) ||
        cpu.others < OTHERS_CORES_MIN || cpu.tree > STARVED_USE_MAX * cpu.limit ||
        throttled_share(evidence) >= THROTTLED_SHARE_MIN)
        return;
    for (size_t i = 0; i < run->neighbour_count; i++)
        buffer_printf(&names, "%s %s (pid %d, %s)", i ? "," : ":", run->neighbours[i].name,
                      run->neighbours[i].pid,
                      cores_text((double)run->neighbours[i].millicores / 1000).text);
    double share = cpu.wait / (cpu.tree + cpu.wait);
    struct finding *finding =
        finding_add(evidence, FINDING_CPU_STARVED, NULL,
                    "The job is starved of CPU: it queues %s of the time that it could run, while "
                    "other processes use %s%s.",
                    share_text(share).text, cores_text(cpu.others).text, buffer_text(&names));
    finding_advise(finding, "Stop or renice them, or give the job cores of its own.");
    finding_figure(finding, "queued_percent", 100 * share);
    finding_figure(finding, "used_cores", cpu.tree);
    finding_figure(finding, "other_cores", cpu.others);
    buffer_free(&names);
}

/* The cgroup's own pressure, or the machine's, or failing both, its iowait. */
static double io_stall_share(const struct evidence *evidence)
{
    const struct entity *system = evidence->system;
    const struct entity *owner =
        entity_total(evidence->tree, M_PRESSURE_IO) != UNKNOWN ? evidence->tree : system;
    double ticks = evidence_rate(evidence, system, M_HOST_TICKS, evidence->steady);

    if (entity_total(owner, M_PRESSURE_IO) != UNKNOWN)
        return evidence_rate(evidence, owner, M_PRESSURE_IO, evidence->steady) / US_PER_S;
    double iowait = evidence_rate(evidence, system, M_HOST_IOWAIT, evidence->steady);
    return ticks > 0 ? iowait / ticks * (double)entity_total(system, M_HOST_CPUS) : 0;
}

void find_io_bound(const struct evidence *evidence)
{
    double read = evidence_rate(evidence, evidence->tree, M_IO_READ, evidence->steady);
    double written = evidence_rate(evidence, evidence->tree, M_IO_WRITE, evidence->steady) -
                     evidence_rate(evidence, evidence->tree, M_IO_CANCELLED, evidence->steady);
    double stalled = io_stall_share(evidence);
    struct load busiest =
        evidence_load(evidence, evidence_operator(evidence, NULL), evidence->steady);

    written = written > 0 ? written : 0;
    if (read + written < IO_BYTES_PER_S_MIN || stalled < IO_STALL_SHARE_MIN ||
        busiest.asleep < IO_ASLEEP_MIN || evidence_cpu(evidence, evidence->steady).free < 0.25)
        return;
    stalled = stalled < 1 ? stalled : 1;
    struct finding *finding = finding_add(evidence, FINDING_IO_BOUND, busiest.op,
                                          "The job waits for storage %s of the time, reading %s "
                                          "from it and dirtying %s of pages a second.",
                                          share_text(stalled).text, text_bytes(round64(read)).text,
                                          text_bytes(round64(written)).text);
    finding_advise(
        finding,
        "More CPU won't help. Try faster storage, larger requests, or more of them at once.");
    finding_figure(finding, "stalled_percent", 100 * stalled);
    finding_figure(finding, "read_bytes_per_s", read);
    finding_figure(finding, "write_bytes_per_s", written);
}
