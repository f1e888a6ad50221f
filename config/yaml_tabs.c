#include "config/yaml_tabs.h"

#include "base/span.h"

void yaml_replace_harmless_tabs(char *text, size_t len)
{
    struct span rest = span_of(text, len);
    /* In UTF-16, an ASCII character is its byte with a zero before or after it. */
    bool zero_leads = span_skip_prefix(&rest, "\xFE\xFF");
    size_t step = zero_leads || span_skip_prefix(&rest, "\xFF\xFE") ? 2 : 1;
    enum { INDENT, AFTER_DASH, CONTENT } place = INDENT;

    if (step == 1)
        span_skip_prefix(&rest, "\xEF\xBB\xBF");
    for (size_t at = len - rest.len, blanks = at; at <= len; at += step) {
        int c = at + step > len                       ? '\n'
                : step == 2 && text[at + !zero_leads] ? '?'
                                                      : text[at + zero_leads];
        bool ends_line = c == '\n' || c == '\r';

        if (c == ' ' || c == '\t')
            continue;
        if (place == AFTER_DASH || (place == INDENT && (ends_line || c == '#')))
            for (; blanks < at; blanks += step)
                text[blanks + zero_leads] = ' ';
        place = ends_line ? INDENT : place == INDENT && c == '-' ? AFTER_DASH : CONTENT;
        blanks = at + step;
    }
}
