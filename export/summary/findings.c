/* The answer: the verdict and the findings. */
#include "export/finding.h"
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
    encode_begin(json, NULL, true, 0);
    finding_encode(finding, summary->values[F_WALL_S],
                   summary->explanations.is_known ? &summary->explanations.calls : NULL, json);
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
    for (size_t i = 0; i < findings->count && findings->items[i].kind; i++)
        finding_write_text(&findings->items[i], out);
}
