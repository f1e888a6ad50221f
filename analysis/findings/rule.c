#include "analysis/findings/rule.h"

#include <stdarg.h>
#include <stdio.h>

#include "analysis/code_text.h"

#define PHASE_SHARE_MAX 0.75 /* of the run */
#define PHASE_FIT_MIN 0.8    /* of the phase's length and the stake, the less to the greater */

enum { MOST = 5000, OBJECT_BYTES = 80 };

/* After what `out` has. */
static __attribute__((format(printf, 2, 0))) void
add_sentence(char out[FINDING_TEXT_MAX], const char *format, va_list arguments)
{
    char raw[FINDING_TEXT_MAX + 4]; /* a character that is cut here would not have fitted */
    int len = snprintf(raw, sizeof raw, "%s%s", out, *out ? " " : "");

    vsnprintf(raw + len, sizeof raw - (size_t)len, format, arguments);
    text_clean(span_from(raw), out, FINDING_TEXT_MAX);
}

struct finding *finding_add(const struct evidence *evidence, enum finding_kind kind,
                            const char *operator_name, const char *format, ...)
{
    struct drafts *drafts = evidence->drafts;
    struct findings *findings = drafts->findings;
    struct finding *finding = &drafts->spare;
    va_list arguments;

    if (array_reserve(&findings->items, &findings->capacity, findings->count + 1, sizeof *finding))
        finding = &findings->items[findings->count++];
    else
        drafts->lacks_memory = true;
    *finding = (struct finding){.kind = kind, .wall_us = UNKNOWN, .gain_us = UNKNOWN};
    text_clean(span_from(operator_name ? operator_name : ""), finding->operator_name,
               sizeof finding->operator_name);
    va_start(arguments, format);
    add_sentence(finding->headline, format, arguments);
    va_end(arguments);
    return finding;
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_sentence(finding->advice, format, arguments);
    va_end(arguments);
}

void finding_set_time(const struct evidence *evidence, struct finding *finding, double seconds)
{
    finding->wall_us = round64(lesser(seconds, evidence->wall_s) * US_PER_S);
}

void finding_describe(const struct evidence *evidence, struct finding *finding,
                      const struct stake *stake)
{
    finding_set_time(evidence, finding, stake->seconds);
    text_clean(span_from(stake->on ? stake->on : ""), finding->on, sizeof finding->on);
    stake_choose_functions(evidence, stake, &finding->functions);
}

void finding_claim(const struct evidence *evidence, struct finding *finding,
                   const struct stake *stake)
{
    finding_describe(evidence, finding, stake);
    stake_claim(evidence, stake);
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

void finding_promise(struct finding *finding, double share)
{
    finding->gain_us = round64((double)finding->wall_us * (share < 0 ? 0 : lesser(share, 1)));
    finding_advise(finding, "At best, that saves %s.",
                   seconds_text(seconds_of(finding->gain_us)).text);
}

void finding_promise_spread(const struct evidence *evidence, struct finding *finding)
{
    double cores = evidence_cpu(evidence, evidence->whole).limit;

    finding_promise(finding, cores > 1 ? 1 - 1 / cores : 0);
    finding_figure(finding, "limit_cores", cores);
}

void finding_figure(struct finding *finding, const char *name, double value)
{
    if (finding->figure_count < FINDING_FIGURES_MAX)
        finding->figures[finding->figure_count++] =
            (struct finding_figure){name, value >= 0 ? round64(1000 * value) : UNKNOWN};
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

struct number_text limit_text(const struct evidence *evidence)
{
    return cores_text(evidence_cpu(evidence, evidence->whole).limit);
}

struct number_text seconds_text(double seconds)
{
    return field_text(FIELD_SECONDS, round64(seconds * US_PER_S));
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

struct phrase phrase_if(const char *before, const char *text)
{
    struct phrase out = {""};

    if (!text || !*text)
        return out;
    const char *tail = text_tail(text, OBJECT_BYTES);
    snprintf(out.text, sizeof out.text, "%s%s%s", before, tail > text ? "…" : "", tail);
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
