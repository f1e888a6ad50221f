#include "analysis/findings/rule.h"

#include <stdio.h>

#include "analysis/code_text.h"

#define PHASE_SHARE_MAX 0.75 /* of the run */
#define PHASE_FIT_MIN 0.8    /* of the phase's length and the stake, the less to the greater */

enum { MOST = 5000 };

struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
                            const char *operator_name, const char *format, ...)
{
    struct finding *finding = drafts_add(evidence->drafts, kind, operator_name);
    va_list arguments;

    va_start(arguments, format);
    sentence_add(finding->headline, format, arguments);
    va_end(arguments);
    return finding;
}

void finding_set_time(const struct evidence *evidence, struct finding *finding, double seconds)
{
    finding->wall_us = round64(lesser(seconds, evidence->wall_s) * US_PER_S);
}

void finding_describe(const struct evidence *evidence, struct finding *finding,
                      const struct stake *stake)
{
    finding_set_time(evidence, finding, stake->seconds);
    text_clean(span_or_empty(stake->on), finding->on, sizeof finding->on);
    stake_choose_functions(evidence, stake, &finding->functions);
}

void finding_claim(const struct evidence *evidence, struct finding *finding,
                   const struct stake *stake)
{
    finding_describe(evidence, finding, stake);
    stake_claim_part(evidence, stake, stake->seconds);
}

static void explain(const struct evidence *evidence, struct finding *finding,
                    const struct stake *stake, bool names_libraries)
{
    finding_claim(evidence, finding, stake);
    struct phrase place = place_phrase(evidence, &finding->functions, names_libraries);
    if (*place.text)
        finding_advise(finding, "Most of that is in %s.", place.text);
}

void finding_explain(const struct evidence *evidence, struct finding *finding,
                     const struct stake *stake)
{
    explain(evidence, finding, stake, wait_state_is_awake(stake->state));
}

void finding_explain_own(const struct evidence *evidence, struct finding *finding,
                         const struct stake *stake)
{
    explain(evidence, finding, stake, false);
}

void finding_promise_spread(const struct evidence *evidence, struct finding *finding)
{
    double cores = evidence_cpu(evidence, evidence->whole).limit;

    finding_promise(finding, cores > 1 ? 1 - 1 / cores : 0);
    finding_figure(finding, "limit_cores", cores);
}

void finding_add_load(struct finding *finding, const struct load *load)
{
    finding_figure(finding, "tasks", (double)load_count(load));
    finding_figure(finding, "run_percent", 100 * load->run);
    finding_figure(finding, "queued_percent", 100 * load->queued);
    finding_figure(finding, "asleep_percent", 100 * load->asleep);
}

bool is_found(const struct evidence *evidence, enum finding_kind kind)
{
    return findings_find(evidence->drafts->findings, kind);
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

struct number_text limit_text(const struct evidence *evidence)
{
    return cores_text(evidence_cpu(evidence, evidence->whole).limit);
}

struct phrase time_phrase(const struct evidence *evidence, double seconds, enum metric_id metric)
{
    const struct store *store = evidence->store;
    stretch parts = metric ? stretch_above(evidence, evidence->tree, metric, 0.5) : 0;
    double step_s = stretch_seconds(evidence, 1);
    double start_s = ((double)store->origin_ns - (double)store->run.start_ns) / NS_PER_S;
    double from_s = parts ? __builtin_ctz(parts) * step_s : 0;
    double to_s = parts ? (32 - __builtin_clz(parts)) * step_s : 0;
    struct number_text share =
        share_text(seconds < evidence->wall_s ? seconds / evidence->wall_s : 1);
    struct phrase out;

    to_s = parts > evidence->whole / 2 ? evidence->wall_s : to_s;
    if (seconds < PHASE_SHARE_MAX * evidence->wall_s &&
        seconds >= PHASE_FIT_MIN * (to_s - from_s) && to_s - from_s >= PHASE_FIT_MIN * seconds)
        snprintf(out.text, sizeof out.text, "%s of the time (%s, from %s to %s)", share.text,
                 seconds_text(seconds).text, seconds_text(start_s + from_s).text,
                 seconds_text(start_s + to_s).text);
    else
        snprintf(out.text, sizeof out.text, "%s of the time (%s)", share.text,
                 seconds_text(seconds).text);
    return out;
}

struct phrase place_phrase(const struct evidence *evidence, const struct functions *functions,
                           bool is_running)
{
    const struct call_tree *calls = &evidence->store->calls;
    const struct function *leading[LEADING_FUNCTIONS_MAX];
    size_t count = functions_find_leading(functions, calls, is_running, leading);
    struct buffer text = {0};
    struct phrase out = {""};
    int64_t share = 0;

    /* A second is named if the first is not most of it, or not by far. */
    for (size_t i = 0; i < count && (share < MOST || leading[i]->self_share > share / 2); i++) {
        if (strcmp(code_of(calls, leading[i]->frame).name, GENERATED_CODE) == 0)
            break;
        buffer_add_text(&text, i ? " and " : "");
        function_add_text(&text, leading[i], calls);
        share += leading[i]->self_share;
    }
    if (share >= MOST)
        text_clean(buffer_span(&text), out.text, sizeof out.text);
    buffer_free(&text);
    return out;
}
