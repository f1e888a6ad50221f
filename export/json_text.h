/* JSON written a member at a time, for formats that have a small object on each of many lines. */
#pragma once

#include "base/text.h"

/* The text is valid UTF-8. */
void json_add_string(struct buffer *out, const char *text);

/* These follow an earlier member. A key needs no escapes. */
static inline void json_add_key(struct buffer *out, const char *key)
{
    buffer_add_text(out, ",\"");
    buffer_add_text(out, key);
    buffer_add_text(out, "\":");
}

static inline void json_add_text(struct buffer *out, const char *key, const char *text)
{
    json_add_key(out, key);
    json_add_string(out, text);
}

/* value / 10^decimals, whatever its sign. */
static inline void json_add_number(struct buffer *out, const char *key, int64_t value, int decimals)
{
    json_add_key(out, key);
    buffer_add_text(out, text_fixed(value, decimals).text);
}

/* Leaves the member out if it is UNKNOWN. */
static inline void json_add_known(struct buffer *out, const char *key, int64_t value)
{
    if (value >= 0)
        json_add_number(out, key, value, 0);
}
