#include "analysis/findings/draft.h"

#include <stdio.h>

#include "analysis/summary.h"

enum { OBJECT_BYTES = 80 };

void sentence_add(char out[FINDING_TEXT_MAX], const char *format, va_list arguments)
{
    char raw[FINDING_TEXT_MAX + 4]; /* a character that is cut here would not have fitted */
    int len = snprintf(raw, sizeof raw, "%s%s", out, *out ? " " : "");

    vsnprintf(raw + len, sizeof raw - (size_t)len, format, arguments);
    text_clean(span_from(raw), out, FINDING_TEXT_MAX);
}

struct finding *drafts_add(struct drafts *drafts, enum finding_kind kind, const char *operator_name)
{
    struct findings *findings = drafts->findings;
    struct finding *finding = &drafts->spare;

    if (array_reserve(&findings->items, &findings->capacity, findings->count + 1, sizeof *finding))
        finding = &findings->items[findings->count++];
    else
        drafts->lacks_memory = true;
    *finding = (struct finding){.kind = kind, .wall_us = UNKNOWN, .gain_us = UNKNOWN};
    text_clean(span_or_empty(operator_name), finding->operator_name, sizeof finding->operator_name);
    return finding;
}

void finding_tell(struct finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    sentence_add(finding->headline, format, arguments);
    va_end(arguments);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    sentence_add(finding->advice, format, arguments);
    va_end(arguments);
}

void finding_promise(struct finding *finding, double share)
{
    finding->gain_us = round64((double)finding->wall_us * (share < 0 ? 0 : lesser(share, 1)));
    finding_advise(finding, "At best, that saves %s.",
                   seconds_text(seconds_of(finding->gain_us)).text);
}

void finding_figure(struct finding *finding, const char *name, double value)
{
    if (finding->figure_count < FINDING_FIGURES_MAX)
        finding->figures[finding->figure_count++] =
            (struct finding_figure){name, value >= 0 ? round64(1000 * value) : UNKNOWN};
}

void finding_name_rank(struct finding *finding, int64_t rank)
{
    if (finding->rank_count < FINDING_RANKS_MAX)
        finding->ranks[finding->rank_count++] = rank;
}

struct number_text share_text(double share)
{
    struct number_text out;

    snprintf(out.text, sizeof out.text, "%d%%",
             (int)clamp64(round64(100 * (share > 0 ? share : 0)), 0, 9999));
    return out;
}

struct number_text seconds_text(double seconds)
{
    return field_text(FIELD_SECONDS, round64(seconds * US_PER_S));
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
