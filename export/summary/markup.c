/* The summary as Markdown or HTML. It is made from the text, so every section is in it. */
#include "export/summary/summary.h"

void summary_write_markup(const struct summary *summary, const struct markup *markup,
                          struct buffer *out)
{
    struct buffer outline = outline_new();

    summary_write_text(summary, &outline);
    for (size_t i = 0; i < summary->run.note_count; i++) {
        if (!summary->run.notes[i].is_warning)
            continue;
        buffer_add_text(&outline, "Warning: ");
        text_add_printable(&outline, summary->run.notes[i].text);
        buffer_add_char(&outline, '\n');
    }
    markup_write(markup, &outline, out);
}
