/* Numbers and names as text. Nothing here follows the host program's locale. */
#pragma once

#include "base/buffer.h"

enum { NUMBER_TEXT_MAX = 32 };

/* Returned by value so that it can be a printf argument: text_bytes(n).text */
struct number_text {
    char text[NUMBER_TEXT_MAX];
};

extern const int64_t text_powers_of_ten[10];

/* Writes value / 10^decimals with no trailing zeros, but at least one decimal if it has any.
 * `out` has room for NUMBER_TEXT_MAX bytes. Returns the length, which is less. Adds no NUL. */
size_t text_write_fixed(char *out, int64_t value, int decimals);
struct number_text text_fixed(int64_t value, int decimals);
/* Exactly `decimals` decimals. */
struct number_text text_decimal(double value, int decimals);
/* "1.38 GiB" and "12.1 s"; "-" for UNKNOWN. */
struct number_text text_bytes(int64_t bytes);
struct number_text text_duration(int64_t ns);
/* For times that are compared: any part of a whole that is under a second is in ms. */
struct number_text text_duration_within(int64_t ns, int64_t whole_ns);

/* Copies whole characters as valid UTF-8, with U+FFFD for each broken sequence. */
void text_clean(struct span text, char *out, size_t size);
/* The same, of any length, in new memory. NULL if there is none. */
char *text_clean_copy(struct span text);
/* Adds text with whatever a terminal would obey spelled out. Returns its width in columns. */
size_t text_add_printable(struct buffer *out, const char *text);

/* The whole characters that end a text, in at most `bytes`. */
const char *text_tail(const char *text, size_t bytes);

/* As strcmp, with NULL last. */
static inline int text_compare(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : !a - !b;
}

/* The closest of `count` names, if a typing slip would explain the difference, or NULL. */
const char *text_nearest(const char *word, const char *const *names, size_t count);
