/* A view of text that need not end in NUL. The span_next and span_skip calls consume from it. */
#pragma once

#include <string.h>

#include "base/base.h"

#define SPAN_BLANKS " \t\n\v\f\r"

struct span {
    const char *at;
    size_t len;
};

static inline struct span span_of(const char *at, size_t len)
{
    return (struct span){at, len};
}

static inline struct span span_from(const char *text)
{
    return span_of(text, strlen(text));
}

static inline struct span span_or_empty(const char *text)
{
    return span_from(text ? text : "");
}

static inline bool span_equals(struct span text, const char *other)
{
    return text.len == strlen(other) && (text.len == 0 || memcmp(text.at, other, text.len) == 0);
}

/* Takes the first `len` bytes, which it must have. */
static inline struct span span_take(struct span *text, size_t len)
{
    *text = span_of(text->at + len, text->len - len);
    return span_of(text->at - len, len);
}

bool span_starts_with(struct span text, const char *prefix);
/* Words are parted by spaces, tabs and newlines. The separator after the word is not consumed. */
struct span span_next_word(struct span *text);
/* Takes the text up to `separator`, or all of it. False once nothing is left. */
bool span_next_field(struct span *text, char separator, struct span *field);
/* Takes a whole line. A last line with no newline was cut, and is left. */
bool span_next_line(struct span *text, struct span *line);
bool span_skip_prefix(struct span *text, const char *prefix);
/* Without any of `blanks` at either end. */
struct span span_trim(struct span text, const char *blanks);
/* Takes the next "3" or "0-7" of a list such as "0-7,12". */
bool span_next_range(struct span *list, int64_t *first, int64_t *last);
/* Decimal digits and nothing else. */
bool span_to_int(struct span text, int64_t *out);
/* Takes hexadecimal digits and the one character after them. */
bool span_take_hex(struct span *text, uint64_t *out);
/* Copies what fits, and ends it with NUL. */
void span_copy(struct span text, char *out, size_t size);
