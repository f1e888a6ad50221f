/* The job waits for storage: for its own files, or for pages that it has no room to keep. */
#include "analysis/findings/rule.h"

#define STALL_SHARE_MIN 0.30
#define BYTES_PER_S_MIN (256.0 * KIB)
#define STORAGE_SHARE_MIN 0.20
#define STREAMING_BYTES_PER_S_MIN (100.0 * MIB) /* of waiting */
#define WAITING_SHARE_MIN 0.05
#define OWN_IO_SHARE_MIN 0.1 /* of the machine's */
#define REFAULTED_SHARE_MIN 0.5
#define REFAULTED_BYTES_MIN (16 * MIB)

/* In bytes a second. */
struct traffic {
    double read, written;
};

static struct traffic traffic_of(const struct evidence *evidence, stretch parts)
{
    double written = evidence_rate(evidence, evidence->tree, M_IO_WRITE, parts) -
                     evidence_rate(evidence, evidence->tree, M_IO_CANCELLED, parts);

    return (struct traffic){evidence_rate(evidence, evidence->tree, M_IO_READ, parts),
                            written > 0 ? written : 0};
}

/* The cgroup's own pressure, or the machine's, or failing both, its iowait. */
static double stall_share(const struct evidence *evidence)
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

/* With no waits to go by, a stall may be a neighbour's. So the job must sleep as long, and do a
 * good part of the machine's I/O. */
static struct stake estimate_stall(const struct evidence *evidence)
{
    struct traffic traffic = traffic_of(evidence, evidence->steady);
    struct load busiest =
        evidence_load(evidence, evidence_operator(evidence, NULL), evidence->steady);
    double share = lesser(stall_share(evidence), busiest.asleep);

    if (traffic.read + traffic.written < BYTES_PER_S_MIN || share < STALL_SHARE_MIN ||
        (traffic.read + traffic.written) * evidence->wall_s <
            OWN_IO_SHARE_MIN * (double)entity_total(evidence->system, M_HOST_IO) ||
        evidence_cpu(evidence, evidence->steady).free < FREE_CORES_MIN / 2)
        return (struct stake){0};
    return (struct stake){.seconds = share * evidence->wall_s,
                          .operator_name = operator_name_of(busiest.op)};
}

/* A sync also keeps the kernel busy. */
static bool awaits_sync(const struct piece *piece)
{
    return piece->manner == MANNER_SYNCING || piece->activities & ACTIVITY_SYNCING;
}

static bool awaits_storage(const struct piece *piece)
{
    return piece->state == WAIT_STORAGE || piece->state == WAIT_PAGING || awaits_sync(piece);
}

/* A fast disk's wait often ends before a look has read it, and then passes for running. That shows
 * as more time running than the job had CPU. */
static double time_too_brief_to_see(const struct evidence *evidence, double running_s)
{
    return running_s - seconds_of(entity_total(evidence->tree, M_CPU_TOTAL));
}

/* Evicting pages and mapping them again keep the kernel busy. */
static double time_in_kernel(const struct evidence *evidence, double running_s)
{
    return evidence_kernel_share(evidence) * running_s;
}

/* The waits for storage, and the part of the running time that `hidden` finds. False if that is not
 * worth a finding. */
static bool find_stake(const struct evidence *evidence,
                       double (*hidden)(const struct evidence *, double), struct stake *stake)
{
    *stake = evidence->is_inspected ? stake_gather(evidence, awaits_storage, NULL)
                                    : estimate_stall(evidence);
    stake->test = awaits_storage;
    struct stake running = stake_gather(evidence, piece_is_running, NULL);
    double hidden_s = stake->seconds >= WAITING_SHARE_MIN * evidence->wall_s
                          ? hidden(evidence, running.seconds)
                          : 0;
    stake->seconds += hidden_s > 0 ? hidden_s : 0;
    if (!stake_matters(evidence, stake->seconds, STORAGE_SHARE_MIN))
        return false;
    if (hidden_s > 0)
        stake_claim_part(evidence, &running, hidden_s);
    return true;
}

/* What the job read that had been evicted just before. The machine's count has everyone's. */
static int64_t refaulted_bytes(const struct evidence *evidence)
{
    int64_t own = entity_total(evidence->tree, M_REFAULTED);

    if (own == UNKNOWN &&
        entity_total(evidence->tree, M_IO_READ) < entity_total(evidence->system, M_HOST_IO) / 2)
        return 0;
    return min64(own != UNKNOWN ? own : entity_total(evidence->system, M_REFAULTED),
                 entity_total(evidence->tree, M_IO_READ));
}

void find_thrashing(const struct evidence *evidence)
{
    int64_t refaulted = refaulted_bytes(evidence);
    int64_t limit = entity_column(evidence->tree, M_LIMIT_MEMORY)->last;
    int64_t room = limit > 0 ? limit : entity_total(evidence->system, M_HOST_MEMORY_TOTAL);

    /* A page that was evicted long before the job also counts, but only once. */
    if (refaulted < max64(REFAULTED_BYTES_MIN, room) ||
        (double)refaulted < REFAULTED_SHARE_MIN * (double)entity_total(evidence->tree, M_IO_READ))
        return;
    struct stake stake;
    if (!find_stake(evidence, time_in_kernel, &stake))
        return;
    struct finding *finding =
        finding_add(evidence, FINDING_MEMORY_THRASHING, stake.operator_name,
                    "%s %s thrashing: %s goes to reading back %s%s that there was no room to keep.",
                    subject_of(&stake), limit > 0 ? "is" : "seems to be",
                    time_phrase(evidence, stake.seconds, M_NONE).text, text_bytes(refaulted).text,
                    phrase_if(" of ", stake.on).text);
    finding_explain(evidence, finding, &stake);
    if (limit > 0)
        finding_advise(finding,
                       "Its cgroup's memory limit of %s is too low, as cached files count too. "
                       "Raise it.",
                       text_bytes(limit).text);
    else
        finding_advise(finding, "Give it more memory, or work on less data at a time.");
    finding_figure(finding, "refaulted_bytes", (double)refaulted);
    finding_figure(finding, "limit_bytes", (double)limit);
}

static struct finding *report_waits(const struct evidence *evidence, const struct stake *stake)
{
    bool is_sync = stake_gather(evidence, awaits_sync, NULL).seconds > stake->seconds / 2;
    bool is_streaming = traffic_of(evidence, evidence->whole).written * evidence->wall_s >=
                        STREAMING_BYTES_PER_S_MIN * stake->seconds;
    struct finding *finding = finding_add(
        evidence, FINDING_IO_BOUND, stake->operator_name, "%s is held up by %s%s for %s.",
        subject_of(stake), is_sync ? "fsync" : "storage", phrase_if(" on ", stake->on).text,
        time_phrase(evidence, stake->seconds, M_WALL_STORAGE).text);

    finding_explain_own(evidence, finding, stake);
    finding_advise(finding, "%s",
                   is_sync && is_streaming
                       ? "Write less, or sync less often, or get faster storage."
                   : is_sync ? "Sync less often: write or commit many items at once."
                             : "More CPU won't help. Try larger requests, more of them at once, or "
                               "faster storage.");
    return finding;
}

static struct finding *report_pressure(const struct evidence *evidence, const struct stake *stake,
                                       struct traffic traffic)
{
    struct finding *finding = finding_add(
        evidence, FINDING_IO_BOUND, stake->operator_name,
        "The job seems to wait for storage %s of the time, reading %s from it and dirtying %s of "
        "pages a second.",
        share_text(stake->seconds / evidence->wall_s).text, text_bytes(round64(traffic.read)).text,
        text_bytes(round64(traffic.written)).text);

    finding_set_time(evidence, finding, stake->seconds);
    finding_advise(finding, "More CPU won't help. Try larger requests, more of them at once, or "
                            "faster storage.");
    return finding;
}

void find_io_bound(const struct evidence *evidence)
{
    struct traffic traffic =
        traffic_of(evidence, evidence->is_inspected ? evidence->whole : evidence->steady);
    struct stake stake;

    if (is_found(evidence, FINDING_MEMORY_THRASHING) ||
        !find_stake(evidence, time_too_brief_to_see, &stake))
        return;
    struct finding *finding = evidence->is_inspected ? report_waits(evidence, &stake)
                                                     : report_pressure(evidence, &stake, traffic);
    finding_figure(finding, "stalled_percent", 100 * stake.seconds / evidence->wall_s);
    finding_figure(finding, "read_bytes_per_s", traffic.read);
    finding_figure(finding, "write_bytes_per_s", traffic.written);
}
