#include "export/markup.h"

#include <strings.h>

#include "base/ascii.h"

struct tags {
    const char *open, *close;
};

struct markup {
    struct tags whole, heading, paragraph, stressed, indented, table, row;
    struct tags cells[2][2]; /* by whether it is a title, and whether it is aligned right */
    const char *rules[2];    /* under a title, likewise; NULL if there are none */
    void (*add_text)(struct buffer *out, struct span text, bool is_in_cell);
};

static void add_html_character(struct buffer *out, char c)
{
    if (c == '&' || c == '<' || c == '>')
        buffer_add_text(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;");
    else
        buffer_add_char(out, c);
}

static void add_html(struct buffer *out, struct span text, bool is_in_cell)
{
    (void)is_in_cell;
    for (size_t i = 0; i < text.len; i++)
        add_html_character(out, text.at[i]);
}

/* GitHub finds mentions, issues, addresses, emoji and formulas after it has undone every escape,
 * but it leaves code alone. */
static bool must_be_code(struct span word)
{
    for (size_t i = 0; i < word.len; i++) {
        const char *at = word.at + i;
        size_t left = word.len - i;
        if (strchr("@#$:", *at) || (left > 4 && strncasecmp(at, "www.", 4) == 0) ||
            (left > 3 && strncasecmp(at, "gh-", 3) == 0 && ascii_is_digit(at[3])))
            return true;
    }
    return false;
}

static void add_code(struct buffer *out, struct span word, bool is_in_cell)
{
    size_t longest = 0;

    for (size_t i = 0, run = 0; i < word.len; i++) {
        run = word.at[i] == '`' ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    for (size_t i = 0; i <= longest; i++)
        buffer_add_char(out, '`');
    buffer_add_text(out, longest ? " " : "");
    for (size_t i = 0; i < word.len; i++) {
        buffer_add_text(out, is_in_cell && word.at[i] == '|' ? "\\" : "");
        buffer_add_char(out, word.at[i]);
    }
    buffer_add_text(out, longest ? " " : "");
    for (size_t i = 0; i <= longest; i++)
        buffer_add_char(out, '`');
}

/* At the start of a line, "-", "+", "1." and "1)" would begin a list. */
static void add_escaped(struct buffer *out, struct span word, bool starts_line)
{
    for (size_t i = 0; i < word.len; i++) {
        char c = word.at[i];
        bool is_last = i + 1 == word.len;
        bool is_inside = i && !is_last && ascii_is_alphanumeric(word.at[i - 1]) &&
                         ascii_is_alphanumeric(word.at[i + 1]);
        if (strchr("\\`*[]|~", c) || (c == '_' && !is_inside) ||
            (starts_line && (i ? is_last && strchr(".)", c) : strchr("-+", c) != NULL)))
            buffer_add_char(out, '\\');
        starts_line &= ascii_is_digit(c);
        add_html_character(out, c);
    }
}

static void add_markdown(struct buffer *out, struct span text, bool is_in_cell)
{
    struct span word;

    for (bool is_first = true; span_next_field(&text, ' ', &word); is_first = false) {
        struct span core = word;
        while (span_skip_prefix(&core, "("))
            ;
        while (core.len && strchr(").,;:", core.at[core.len - 1]))
            core.len--;
        buffer_add_text(out, is_first ? "" : " ");
        if (!must_be_code(core)) {
            add_escaped(out, word, is_first && !is_in_cell);
            continue;
        }
        add_escaped(out, span_take(&word, (size_t)(core.at - word.at)), false);
        add_code(out, span_take(&word, core.len), is_in_cell);
        add_escaped(out, word, false);
    }
}

const struct markup markdown_markup = {
    .whole = {"", ""},
    .heading = {"### ", "\n\n"},
    .paragraph = {"", "\n\n"},
    .stressed = {"**", "**\n\n"},
    .indented = {"> ", "\n\n"},
    .table = {"", "\n"},
    .row = {"|", "\n"},
    .cells = {{{" ", " |"}, {" ", " |"}}, {{" ", " |"}, {" ", " |"}}},
    .rules = {":--|", "--:|"},
    .add_text = add_markdown,
};

#define CELL(tag, side)                                          \
    {                                                            \
        "<" tag " style=\"text-align: " side "\">", "</" tag ">" \
    }

/* The classes keep a notebook from taking what lies between two dollar signs for a formula. */
const struct markup html_markup = {
    .whole = {"<div class=\"mssample tex2jax_ignore mathjax_ignore\">\n", "</div>\n"},
    .heading = {"<h4>", "</h4>\n"},
    .paragraph = {"<p>", "</p>\n"},
    .stressed = {"<p><strong>", "</strong></p>\n"},
    .indented = {"<p style=\"margin-left: 1.5em\">", "</p>\n"},
    .table = {"<table style=\"margin: 0 0 1em\">\n", "</table>\n"},
    .row = {"<tr>", "</tr>\n"},
    .cells = {{CELL("td", "left"), CELL("td", "right")}, {CELL("th", "left"), CELL("th", "right")}},
    .add_text = add_html,
};

/* A terminal's wide gaps would close up, so they become dots. */
static void add_line(const struct markup *markup, struct tags tags, struct span line,
                     struct buffer *out)
{
    buffer_add_text(out, tags.open);
    line = span_trim(line, " ");
    for (const char *gap; (gap = memmem(line.at, line.len, "   ", 3));
         line = span_trim(line, " ")) {
        markup->add_text(out, span_take(&line, (size_t)(gap - line.at)), false);
        buffer_add_text(out, " · ");
    }
    markup->add_text(out, line, false);
    buffer_add_text(out, tags.close);
}

static void add_row(const struct markup *markup, struct span sides, struct span cells,
                    bool is_titles, struct buffer *out)
{
    buffer_add_text(out, markup->row.open);
    for (size_t i = 0; i < sides.len; i++) {
        struct tags tags = markup->cells[is_titles][sides.at[i] == 'r'];
        struct span cell = span_from("");
        if (cells.len)
            span_next_field(&cells, '\t', &cell);
        buffer_add_text(out, tags.open);
        buffer_add_text(out, i == 0 && span_starts_with(cell, "  ") ? "&emsp;" : "");
        markup->add_text(out, span_trim(cell, " "), true);
        buffer_add_text(out, tags.close);
    }
    buffer_add_text(out, markup->row.close);
    if (!is_titles || !markup->rules[0])
        return;
    buffer_add_text(out, markup->row.open);
    for (size_t i = 0; i < sides.len; i++)
        buffer_add_text(out, markup->rules[sides.at[i] == 'r']);
    buffer_add_text(out, markup->row.close);
}

static void add_table(const struct markup *markup, struct span sides, struct span *rest,
                      struct buffer *out)
{
    struct span cells;

    buffer_add_text(out, markup->table.open);
    for (bool is_titles = true; span_skip_prefix(rest, "\t") && span_next_line(rest, &cells);
         is_titles = false)
        add_row(markup, sides, cells, is_titles, out);
    buffer_add_text(out, markup->table.close);
}

void markup_write(const struct markup *markup, struct buffer *outline, struct buffer *out)
{
    static const char table_mark[] = {OUTLINE_TABLE, '\0'};
    struct span rest = buffer_span(outline), line;

    buffer_add_text(out, markup->whole.open);
    if (span_skip_prefix(&rest, (const char[]){OUTLINE_START, '\0'}) &&
        span_next_line(&rest, &line) && line.len)
        add_line(markup, markup->heading, line, out);
    while (span_next_line(&rest, &line)) {
        bool leads = span_starts_with(rest, table_mark) || span_starts_with(rest, "  ");
        if (span_skip_prefix(&line, table_mark))
            add_table(markup, line, &rest, out);
        else if (span_trim(line, " ").len)
            add_line(markup,
                     span_starts_with(line, "  ") ? markup->indented
                     : leads                      ? markup->stressed
                                                  : markup->paragraph,
                     line, out);
    }
    buffer_add_text(out, markup->whole.close);
    out->failed |= outline->failed;
    buffer_free(outline);
}
