#include "config/yaml_errors.h"

#include "base/ascii.h"
#include "base/error.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static bool starts_character(char byte)
{
    return (byte & 0xC0) != 0x80;
}

/* Counts lines and columns as libyaml does. */
static void pass_byte(yaml_mark_t *mark, struct span text, size_t at)
{
    bool is_crlf = span_starts_with(span_of(text.at + at, text.len - at), "\r\n");

    if (text.at[at] == '\n' || (text.at[at] == '\r' && !is_crlf))
        *mark = (yaml_mark_t){.line = mark->line + 1};
    else
        mark->column += starts_character(text.at[at]);
}

static yaml_mark_t mark_at(struct span text, size_t offset)
{
    yaml_mark_t mark = {0};

    for (size_t at = 0; at < offset && at < text.len; at++)
        pass_byte(&mark, text, at);
    return mark;
}

static size_t offset_of(struct span text, yaml_mark_t wanted)
{
    yaml_mark_t mark = {0};

    for (size_t at = 0; at < text.len; pass_byte(&mark, text, at++))
        if (mark.line == wanted.line && mark.column == wanted.column &&
            starts_character(text.at[at]))
            return at;
    return text.len;
}

/* The reader reports only a byte offset. */
static int explain_bad_character(const yaml_parser_t *parser, struct span text, const char *file)
{
    const char *problem = parser->problem_value == 0 ? "a NUL byte" : parser->problem;
    /* For a character that ends too soon, it is that of the byte after. */
    size_t offset = parser->problem_offset - (strstr(parser->problem, "trailing") != NULL);

    if (parser->encoding != YAML_UTF8_ENCODING)
        return position_error((struct position){file}, "byte %zu: %s; save the file as UTF-8 text",
                              offset, parser->problem);
    offset -= span_skip_prefix(&text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return position_error(position_of_mark(file, mark_at(text, offset)),
                          "%s; save the file as UTF-8 text", problem);
}

/* `before` is the text up to the problem. */
static bool is_in_indentation(struct span before)
{
    while (before.len && ascii_is_one_of(before.at[before.len - 1], " \t"))
        before.len--;
    return before.len == 0 || ascii_is_one_of(before.at[before.len - 1], "\r\n");
}

static bool looks_like_unquoted_text(const yaml_parser_t *parser, struct span before, char found)
{
    char last = (char)(before.len ? before.at[before.len - 1] : '\0');

    return ascii_is_one_of(found, "*?[{@%") || ascii_is_one_of(last, "*&!?") ||
           (ascii_is_one_of(last, "]}") && (unsigned char)found > ' ' &&
            !ascii_is_one_of(found, "]}")) ||
           (parser->context && strstr(parser->context, "alias")) ||
           strstr(parser->problem, "escape");
}

int yaml_explain(const yaml_parser_t *parser, struct span text, const char *file)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return error_no_memory();
    if (parser->error == YAML_READER_ERROR)
        return explain_bad_character(parser, text, file);
    /* Only libyaml decodes, so a file in UTF-16 gets no advice that needs a look at its text. */
    if (parser->encoding != YAML_UTF8_ENCODING)
        text = span_from("");
    span_skip_prefix(&text, BYTE_ORDER_MARK);

    const char *problem = parser->problem;
    struct position at = position_of_mark(file, parser->problem_mark);
    struct position start = position_of_mark(file, parser->context_mark);
    struct span before = span_of(text.at, offset_of(text, parser->problem_mark));
    char found = (char)(before.len < text.len ? text.at[before.len] : '\0');
    /* It hides its key, and libyaml notices only further on. */
    const char *colon =
        memmem(text.at, offset_of(text, (yaml_mark_t){.line = (size_t)at.line}), ":\u00A0", 3);

    if (colon)
        return position_error(position_of_mark(file, mark_at(text, (size_t)(colon + 1 - text.at))),
                              YAML_NO_BREAK_SPACE_ADVICE);
    if (found == '`')
        return position_error(at, "a backquote; remove any Markdown fence, and quote with '");
    if (strstr(problem, "expected ':'"))
        return position_error(start, "expected 'key: value', with a space after the colon");
    if (found == '\t' && is_in_indentation(before))
        return position_error(at, "a tab in the indentation; YAML indents with spaces");
    if (strstr(problem, "mapping values are not allowed"))
        return position_error(at, "unexpected ':'; check the indentation, that a space follows "
                                  "each key's colon, and that text with ': ' in it is quoted");
    if (strstr(problem, "end of stream"))
        return position_error(start, "this quote is never closed");
    if (looks_like_unquoted_text(parser, before, found))
        return position_error(at, "YAML reads this as syntax; " YAML_QUOTING_ADVICE);
    if (strstr(problem, "cannot start any token"))
        return position_error(
            at, "YAML takes no tab or symbol here; indent with spaces, and " YAML_QUOTING_ADVICE);
    if (parser->context)
        return position_error(at, "%s %s that starts at line %d", problem, parser->context,
                              start.line);
    return position_error(at, "%s", problem);
}
