/* The answer: the verdict and the findings. */
#include <stdio.h>

#include "export/code.h"
#include "export/summary/sections.h"

static void write_neighbours(struct encoder *json, const struct run *run)
{
    encode_begin(json, "processes", false, 0);
    for (size_t i = 0; i < run->neighbour_count; i++) {
        encode_begin(json, NULL, true, 0);
        encode_number(json, "pid", run->neighbours[i].pid, 0);
        encode_text(json, "name", run->neighbours[i].name);
        encode_number(json, "cores", run->neighbours[i].millicores, 3);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

static void write_finding(struct encoder *json, const struct finding *finding,
                          const struct summary *summary)
{
    char text[2 * FINDING_TEXT_MAX];

    snprintf(text, sizeof text, "%s%s%s", finding->headline, *finding->advice ? " " : "",
             finding->advice);
    encode_begin(json, NULL, true, 0);
    encode_text(json, "kind", finding_names[finding->kind]);
    encode_text(json, "operator", *finding->operator_name ? finding->operator_name : NULL);
    encode_text(json, "text", text);
    encode_text(json, "headline", finding->headline);
    encode_text(json, "advice", finding->advice);
    encode_number(json, "wall_s", finding->wall_us, 6);
    encode_number(
        json, "percent",
        finding->wall_us == UNKNOWN
            ? UNKNOWN
            : round64(1e4 * (double)finding->wall_us / (double)max64(1, summary->values[F_WALL_S])),
        2);
    encode_number(json, "gain_s", finding->gain_us, 6);
    encode_text(json, "on", *finding->on ? finding->on : NULL);
    functions_encode(summary->explanations.is_known ? &finding->functions : NULL,
                     &summary->explanations.calls, json);
    encode_begin(json, "figures", true, 0);
    for (size_t i = 0; i < finding->figure_count; i++)
        encode_number(json, finding->figures[i].name, finding->figures[i].thousandths, 3);
    json->as->end(json, true);
    if (finding->kind == FINDING_CPU_STARVED)
        write_neighbours(json, &summary->run);
    json->as->end(json, true);
}

void summary_findings_json(const struct summary *summary, struct encoder *json)
{
    encode_text(json, "verdict", summary->findings.verdict);
    encode_begin(json, "findings", false, 0);
    for (size_t i = 0; i < summary->findings.count; i++)
        if (summary->findings.items[i].kind)
            write_finding(json, &summary->findings.items[i], summary);
    json->as->end(json, false);
}

/* A finding that has time at stake says what the verdict would, and more. */
void summary_findings_text(const struct summary *summary, struct buffer *out)
{
    const struct findings *findings = &summary->findings;

    buffer_add_char(out, '\n');
    if (!findings->count || findings->items[0].wall_us == UNKNOWN) {
        text_add_printable(out, findings->verdict);
        buffer_add_char(out, '\n');
    }
    for (size_t i = 0; i < findings->count && findings->items[i].kind; i++) {
        text_add_printable(out, findings->items[i].headline);
        buffer_add_text(out, "\n  ");
        text_add_printable(out, findings->items[i].advice);
        buffer_add_char(out, '\n');
    }
}
