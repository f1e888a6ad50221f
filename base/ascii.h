/* Classes of ASCII characters. Those of <ctype.h> follow the host program's locale. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline char ascii_to_lower(char c)
{
    return (char)(ascii_is_upper(c) ? c - 'A' + 'a' : c);
}

static inline bool ascii_is_alphanumeric(char c)
{
    return ascii_is_digit(c) || (ascii_to_lower(c) >= 'a' && ascii_to_lower(c) <= 'z');
}

/* False for NUL. */
static inline bool ascii_is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}
