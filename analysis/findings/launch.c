/* The host can't launch kernels as fast as the device runs them. */
#include "analysis/device_text.h"
#include "analysis/findings/rule.h"

#define RUN_SHARE_MIN 0.1
#define RECORDED_S_MIN 0.5 /* an imported trace is a sample of a run, so it may be brief */

enum { GAPS_MIN = 20, RECORDED_PER_DROPPED_MIN = 100 };

static int64_t launching_ns(const struct device_split *split)
{
    return device_split_idle_for(split, IDLE_LAUNCHING);
}

static bool is_launch_bound(const struct evidence *evidence, const struct device_split *split)
{
    double seconds = (double)launching_ns(split) / NS_PER_S;

    return split->launch_gaps >= GAPS_MIN && split->unplaced_ns <= launching_ns(split) / 10 &&
           (double)launching_ns(split) >= MATTERS_SHARE * (double)device_split_wall(split) &&
           seconds >= RUN_SHARE_MIN * evidence->wall_s &&
           (seconds >= RECORDED_S_MIN || evidence->summary->run.mode == RUN_IMPORTED);
}

void find_launch_bound(const struct evidence *evidence)
{
    const struct summary *summary = evidence->summary;
    const struct devices *devices = &summary->tally.devices;
    const struct device_split *worst = NULL;
    int count = 0;

    /* A kernel that was lost looks like a gap. */
    if (devices->is_unknown ||
        summary->values[F_EVENTS_DROPPED] >
            max64(0, summary->values[F_EVENTS_RECORDED]) / RECORDED_PER_DROPPED_MIN)
        return;
    for (size_t i = 0; i < devices->count; i++) {
        const struct device_split *split = &devices->splits[i];
        if (!is_launch_bound(evidence, split))
            continue;
        count++;
        worst = !worst || launching_ns(split) > launching_ns(worst) ? split : worst;
    }
    if (!worst)
        return;
    int64_t ns = launching_ns(worst), gap_ns = ns / worst->launch_gaps;
    double wall_ns = (double)device_split_wall(worst);
    struct finding *finding = finding_add(
        evidence, FINDING_LAUNCH_BOUND, NULL,
        "The host can't launch kernels fast enough: device %s waits for the next launch %s of its "
        "time (%s), in %s gaps of about %s.",
        device_name(devices, worst).text, device_share_text(worst, ns).text, text_duration(ns).text,
        text_fixed(worst->launch_gaps, 0).text, text_duration(gap_ns).text);
    if (count > 1)
        finding_advise(finding, "%d devices wait like that.", count);
    finding_advise(finding,
                   "Launch fewer and larger kernels: larger batches, fused operations, or "
                   "a captured graph. Tracing slows each launch, so the gain may be less.");
    finding_set_time(evidence, finding, (double)ns / NS_PER_S);
    finding_figure(finding, "device", worst->device);
    finding_figure(finding, "idle_percent", 100 * (double)device_split_idle(worst) / wall_ns);
    finding_figure(finding, "launching_percent", 100 * (double)ns / wall_ns);
    finding_figure(finding, "gaps", (double)worst->launch_gaps);
    finding_figure(finding, "mean_gap_us", (double)gap_ns / NS_PER_US);
    finding_promise(finding, 1);
}
