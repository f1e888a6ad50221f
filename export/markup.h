/* An outline (base/table.h) as Markdown or HTML, in which every name stays text. */
#pragma once

#include "base/table.h"

/* GitHub's Markdown, and a part of a page. */
extern const struct markup markdown_markup, html_markup;

static inline struct buffer outline_new(void)
{
    struct buffer outline = {0};

    buffer_add_char(&outline, OUTLINE_START);
    return outline;
}

/* The first line, unless empty, is the heading. A line is stressed if a table or an indented line
 * comes straight after it. Frees the outline. */
void markup_write(const struct markup *markup, struct buffer *outline, struct buffer *out);
