#include "base/span.h"

#include "base/ascii.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\n';
}

struct span span_next_word(struct span *text)
{
    size_t start = 0;
    while (start < text->len && is_blank(text->at[start]))
        start++;
    size_t end = start;
    while (end < text->len && !is_blank(text->at[end]))
        end++;
    if (end == 0)
        return *text;
    struct span word = span_of(text->at + start, end - start);
    span_take(text, end);
    return word;
}

bool span_next_field(struct span *text, char separator, struct span *field)
{
    if (text->len == 0)
        return false;
    const char *end = memchr(text->at, separator, text->len);
    *field = span_of(text->at, end ? (size_t)(end - text->at) : text->len);
    span_take(text, field->len + (end != NULL));
    return true;
}

bool span_next_line(struct span *text, struct span *line)
{
    const char *end = text->len ? memchr(text->at, '\n', text->len) : NULL;
    if (!end)
        return false;
    *line = span_of(text->at, (size_t)(end - text->at));
    span_take(text, line->len + 1);
    return true;
}

bool span_skip_prefix(struct span *text, const char *prefix)
{
    size_t len = strlen(prefix);
    if (text->len == 0 || text->len < len || memcmp(text->at, prefix, len) != 0)
        return false;
    span_take(text, len);
    return true;
}

bool span_starts_with(struct span text, const char *prefix)
{
    return span_skip_prefix(&text, prefix);
}

struct span span_trim(struct span text, const char *blanks)
{
    while (text.len && ascii_is_one_of(*text.at, blanks))
        span_take(&text, 1);
    while (text.len && ascii_is_one_of(text.at[text.len - 1], blanks))
        text.len--;
    return text;
}

bool span_next_range(struct span *list, int64_t *first, int64_t *last)
{
    struct span range, from;

    if (!span_next_field(list, ',', &range) || !span_next_field(&range, '-', &from) ||
        !span_to_int(from, first))
        return false;
    *last = *first;
    return range.len == 0 || span_to_int(range, last);
}

bool span_to_int(struct span text, int64_t *out)
{
    enum { DIGITS_MAX = 19 }; /* as many as can't overflow 64 unsigned bits */
    uint64_t value = 0;

    if (text.len == 0 || text.len > DIGITS_MAX)
        return false;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (unsigned)(text.at[i] - '0');
        if (digit > 9)
            return false;
        value = value * 10 + digit;
    }
    if (value > INT64_MAX)
        return false;
    *out = (int64_t)value;
    return true;
}

bool span_take_hex(struct span *text, uint64_t *out)
{
    size_t len = 0;

    for (*out = 0; len < text->len && len < 16; len++) {
        char c = text->at[len];
        if (c >= '0' && c <= '9')
            *out = *out << 4 | (uint64_t)(c - '0');
        else if (c >= 'a' && c <= 'f')
            *out = *out << 4 | (uint64_t)(c - 'a' + 10);
        else
            break;
    }
    if (len == 0 || len == text->len)
        return false;
    *text = span_of(text->at + len + 1, text->len - len - 1);
    return true;
}

void span_copy(struct span text, char *out, size_t size)
{
    size_t len = text.len < size ? text.len : size - 1;
    if (len)
        memcpy(out, text.at, len);
    out[len] = '\0';
}
