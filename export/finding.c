#include "export/finding.h"

#include <stdio.h>

#include "base/text.h"
#include "export/code.h"

void finding_encode(const struct finding *finding, int64_t run_us, const struct call_tree *calls,
                    struct encoder *json)
{
    char text[2 * FINDING_TEXT_MAX];

    snprintf(text, sizeof text, "%s%s%s", finding->headline, *finding->advice ? " " : "",
             finding->advice);
    encode_text(json, "kind", finding_names[finding->kind]);
    encode_text(json, "operator", *finding->operator_name ? finding->operator_name : NULL);
    encode_text(json, "text", text);
    encode_text(json, "headline", finding->headline);
    encode_text(json, "advice", finding->advice);
    encode_number(json, "wall_s", finding->wall_us, 6);
    encode_number(json, "percent",
                  finding->wall_us == UNKNOWN
                      ? UNKNOWN
                      : round64(1e4 * (double)finding->wall_us / (double)max64(1, run_us)),
                  2);
    encode_number(json, "gain_s", finding->gain_us, 6);
    encode_text(json, "on", *finding->on ? finding->on : NULL);
    functions_encode(calls ? &finding->functions : NULL, calls, json);
    encode_begin(json, "ranks", false, finding->rank_count);
    for (size_t i = 0; i < finding->rank_count; i++)
        json->as->numbers(json, &finding->ranks[i], 1, 1, 0);
    json->as->end(json, false);
    encode_begin(json, "figures", true, 0);
    for (size_t i = 0; i < finding->figure_count; i++)
        encode_number(json, finding->figures[i].name, finding->figures[i].thousandths, 3);
    json->as->end(json, true);
}

void finding_write_text(const struct finding *finding, struct buffer *out)
{
    text_add_printable(out, finding->headline);
    buffer_add_text(out, "\n  ");
    text_add_printable(out, finding->advice);
    buffer_add_char(out, '\n');
}
