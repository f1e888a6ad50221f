/* libyaml does the decoding. Only ASCII matters here, so the text is read as code units. */
#include "config/yaml_source.h"

#include <stdlib.h>

#include "base/error.h"

static size_t unit_size(const struct yaml_source *source)
{
    return source->encoding == YAML_UTF8_ENCODING ? 1 : 2;
}

/* 0 past the end. */
static unsigned unit_at(const struct yaml_source *source, size_t offset)
{
    if (offset + unit_size(source) > source->len)
        return 0;
    const unsigned char *at = source->bytes + offset;
    if (source->encoding == YAML_UTF8_ENCODING)
        return at[0];
    return source->encoding == YAML_UTF16LE_ENCODING ? at[1] * 256U + at[0] : at[0] * 256U + at[1];
}

static bool is_any_of(unsigned unit, const char *characters)
{
    return unit > 0 && unit < 0x80 && strchr(characters, (int)unit);
}

static size_t skip_blanks(const struct yaml_source *source, size_t offset)
{
    while (is_any_of(unit_at(source, offset), " \t"))
        offset += unit_size(source);
    return offset;
}

/* On a line that is blank or a comment, and after a list's dash, a tab is not indentation. */
static void replace_harmless_tabs(struct yaml_source *source, size_t line_start)
{
    size_t from = line_start, to = skip_blanks(source, line_start);
    unsigned first = unit_at(source, to);

    if (first == '-') {
        from = to + unit_size(source);
        to = skip_blanks(source, from);
    } else if (first && !is_any_of(first, "#\r\n")) {
        return;
    }
    for (; from < to; from++)
        if (source->bytes[from] == '\t')
            source->bytes[from] = ' ';
}

int yaml_source_open(struct yaml_source *source, struct span text, const char *file)
{
    *source = (struct yaml_source){.file = file, .encoding = YAML_UTF8_ENCODING};
    if (span_skip_prefix(&text, "\xFF\xFE"))
        source->encoding = YAML_UTF16LE_ENCODING;
    else if (span_skip_prefix(&text, "\xFE\xFF"))
        source->encoding = YAML_UTF16BE_ENCODING;
    else
        span_skip_prefix(&text, "\xEF\xBB\xBF");

    source->len = text.len;
    source->bytes = malloc(text.len + 1);
    if (!source->bytes)
        return error_no_memory();
    span_copy(text, (char *)source->bytes, text.len + 1);
    for (size_t at = 0; at < source->len; at += unit_size(source))
        if (at == 0 || is_any_of(unit_at(source, at - unit_size(source)), "\r\n"))
            replace_harmless_tabs(source, at);
    return 0;
}

void yaml_source_close(struct yaml_source *source)
{
    free(source->bytes);
}

struct position yaml_source_position(const struct yaml_source *source, yaml_mark_t mark)
{
    return (struct position){source->file, (int)mark.line + 1, (int)mark.column + 1};
}

/* Moves past one character, and returns the next one's offset. */
static size_t advance(const struct yaml_source *source, size_t offset, yaml_mark_t *mark)
{
    unsigned unit = unit_at(source, offset);

    offset += unit_size(source);
    mark->column++;
    if (unit == '\n' || (unit == '\r' && unit_at(source, offset) != '\n'))
        *mark = (yaml_mark_t){.line = mark->line + 1};
    if (unit_size(source) == 2)
        return (unit & 0xFC00) == 0xD800 ? offset + 2 : offset;
    while (unit >= 0xC0 && (unit_at(source, offset) & 0xC0) == 0x80)
        offset++;
    return offset;
}

static size_t offset_of(const struct yaml_source *source, yaml_mark_t wanted)
{
    size_t offset = 0;
    for (yaml_mark_t mark = {0};
         offset < source->len &&
         (mark.line < wanted.line || (mark.line == wanted.line && mark.column < wanted.column));)
        offset = advance(source, offset, &mark);
    return offset;
}

/* The reader reports only a byte offset. */
static int explain_bad_character(const struct yaml_source *source, const yaml_parser_t *parser)
{
    /* For a character that ends too soon, it is that of the byte after. */
    size_t offset = parser->problem_offset - (strstr(parser->problem, "trailing") != NULL);
    yaml_mark_t mark = {0}, next = {0};

    for (size_t at = advance(source, 0, &next); at <= offset;) {
        mark = next;
        at = advance(source, at, &next);
    }
    struct position position = yaml_source_position(source, mark);
    if (parser->problem_value == 0)
        return position_error(position, "a NUL byte; save the file as UTF-8 text");
    return position_error(position, "%s; save the file as UTF-8 text", parser->problem);
}

static bool is_indented_by_tab(const struct yaml_source *source, size_t line)
{
    size_t at = offset_of(source, (yaml_mark_t){.line = line});
    while (unit_at(source, at) == ' ')
        at += unit_size(source);
    return unit_at(source, at) == '\t';
}

/* It hides its key, and libyaml notices only on a later line. */
static bool find_no_break_space_after_colon(const struct yaml_source *source, size_t last_line,
                                            yaml_mark_t *mark)
{
    *mark = (yaml_mark_t){0};
    for (size_t at = 0; at < source->len && mark->line <= last_line;) {
        bool is_colon = unit_at(source, at) == ':';
        at = advance(source, at, mark);
        if (is_colon && (unit_at(source, at) == 0xA0 ||
                         (unit_at(source, at) == 0xC2 && unit_at(source, at + 1) == 0xA0)))
            return true;
    }
    return false;
}

static bool looks_like_unquoted_text(const struct yaml_source *source, const yaml_parser_t *parser)
{
    size_t at = offset_of(source, parser->problem_mark);
    unsigned here = unit_at(source, at);
    unsigned before = at ? unit_at(source, at - unit_size(source)) : 0;

    return is_any_of(here, "*?[{@%") || is_any_of(before, "*&!?") ||
           (is_any_of(before, "]}") && here > ' ' && !is_any_of(here, "]}")) ||
           (parser->context && strstr(parser->context, "alias")) ||
           strstr(parser->problem, "escape");
}

int yaml_source_explain(const struct yaml_source *source, const yaml_parser_t *parser)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return error_no_memory();
    if (parser->error == YAML_READER_ERROR)
        return explain_bad_character(source, parser);

    const char *problem = parser->problem;
    struct position at = yaml_source_position(source, parser->problem_mark);
    struct position start = yaml_source_position(source, parser->context_mark);
    unsigned found = unit_at(source, offset_of(source, parser->problem_mark));
    yaml_mark_t space;

    if (find_no_break_space_after_colon(source, parser->problem_mark.line, &space))
        return position_error(yaml_source_position(source, space), YAML_NO_BREAK_SPACE_ADVICE);
    if (found == '`')
        return position_error(at, "a backquote; remove any Markdown fence, and quote with '");
    if (strstr(problem, "expected ':'"))
        return position_error(start, "expected 'key: value', with a space after the colon");
    if (found == '\t' && is_indented_by_tab(source, parser->problem_mark.line))
        return position_error(at, "a tab in the indentation; YAML indents with spaces");
    if (strstr(problem, "mapping values are not allowed"))
        return position_error(at, "unexpected ':'; check the indentation, that a space follows "
                                  "each key's colon, and that text with ': ' in it is quoted");
    if (strstr(problem, "end of stream"))
        return position_error(start, "this quote is never closed");
    if (looks_like_unquoted_text(source, parser))
        return position_error(at, "YAML reads this as syntax; " YAML_QUOTING_ADVICE);
    if (parser->context)
        return position_error(at, "%s %s that starts at line %d", problem, parser->context,
                              start.line);
    return position_error(at, "%s", problem);
}
