/* fnmatch follows the host program's locale, and can't match the start of a pattern. */
#include "config/match.h"

enum { KEPT_NAME_LEN = 15 };

/* Takes a character from text that is not empty. UTF-8 sorts as its code points do, so the packed
 * bytes serve for ranges. A broken sequence counts as one character. */
static uint32_t take_character(struct span *text)
{
    const unsigned char *at = (const unsigned char *)text->at;
    size_t wanted = at[0] < 0xC0 ? 1 : at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    uint32_t packed = at[0];
    size_t len = 1;

    for (; len < wanted && len < text->len && (at[len] & 0xC0) == 0x80; len++)
        packed = packed << 8 | at[len];
    span_take(text, len);
    return packed;
}

static void skip_escape(struct span *pattern)
{
    if (pattern->len > 1)
        span_skip_prefix(pattern, "\\");
}

static bool take_named_class(struct span *pattern, uint32_t character, bool *found)
{
    static const struct {
        const char *name, *ranges;
    } classes[] = {
        {"[:digit:]", "09"},      {"[:lower:]", "az"},     {"[:upper:]", "AZ"},
        {"[:alpha:]", "azAZ"},    {"[:alnum:]", "azAZ09"}, {"[:space:]", "\t\r  "},
        {"[:xdigit:]", "09afAF"},
    };

    for (size_t i = 0; i < COUNT_OF(classes) && *pattern->at == '['; i++) {
        if (!span_skip_prefix(pattern, classes[i].name))
            continue;
        for (const char *range = classes[i].ranges; *range; range += 2)
            *found |= character >= (uint32_t)range[0] && character <= (uint32_t)range[1];
        return true;
    }
    return false;
}

/* Takes "[...]". False, with nothing taken, if it is never closed. */
static bool take_set(struct span *pattern, uint32_t character, bool *holds)
{
    struct span rest = span_of(pattern->at + 1, pattern->len - 1);
    bool negated = span_skip_prefix(&rest, "!") || span_skip_prefix(&rest, "^");
    bool found = false;

    do {
        if (rest.len == 0)
            return false;
        if (take_named_class(&rest, character, &found))
            continue;
        skip_escape(&rest);
        uint32_t low = take_character(&rest), high = low;
        if (rest.len > 1 && rest.at[1] != ']' && span_skip_prefix(&rest, "-")) {
            skip_escape(&rest);
            high = take_character(&rest);
        }
        found |= character >= low && character <= high;
    } while (!span_skip_prefix(&rest, "]"));
    *pattern = rest;
    *holds = found != negated;
    return true;
}

/* Takes one item other than `*` from the pattern, and what it matches from the text. Literals go
 * byte by byte, since the kernel may cut a name inside a character. */
static bool take_item(struct span *pattern, struct span *text)
{
    if (pattern->len == 0)
        return false;
    if (*pattern->at == '?' || *pattern->at == '[') {
        struct span rest = *text;
        uint32_t character = take_character(&rest);
        bool holds = true;
        if (span_skip_prefix(pattern, "?") || take_set(pattern, character, &holds)) {
            *text = rest;
            return holds;
        }
    }
    skip_escape(pattern);
    return *span_take(pattern, 1).at == *span_take(text, 1).at;
}

static bool skip_stars(struct span *pattern)
{
    size_t before = pattern->len;
    for (; pattern->len && *pattern->at == '*'; pattern->len--)
        pattern->at++;
    return pattern->len < before;
}

bool glob_matches_span(const char *glob, struct span text)
{
    struct span pattern = span_from(glob);
    /* Only the last star is ever retried, so no pattern takes exponential time. */
    struct span retry_pattern = {0}, retry_text = {0};

    while (text.len) {
        if (skip_stars(&pattern)) {
            if (pattern.len == 0)
                return true;
            retry_pattern = pattern;
            retry_text = text;
        } else if (!take_item(&pattern, &text)) {
            if (retry_text.len == 0)
                return false;
            take_character(&retry_text);
            pattern = retry_pattern;
            text = retry_text;
        }
    }
    skip_stars(&pattern);
    return pattern.len == 0;
}

bool glob_matches(const char *pattern, const char *text)
{
    return glob_matches_span(pattern, span_from(text));
}

/* Stops at the first star, or "*worker" would match every name that was cut. */
static bool begins_with(struct span pattern, struct span name)
{
    while (name.len)
        if (skip_stars(&pattern) || !take_item(&pattern, &name))
            return false;
    return true;
}

bool glob_matches_task_name(const char *pattern, const char *name)
{
    struct span text = span_from(name);
    return glob_matches_span(pattern, text) ||
           (text.len == KEPT_NAME_LEN && begins_with(span_from(pattern), text));
}
