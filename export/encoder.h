/* Writes one tree of values as JSON or as msgpack, so that the two can't differ. */
#pragma once

#include "base/files.h"

struct encoder;

struct encoding {
    /* JSON ignores the count. */
    void (*begin)(struct encoder *, bool is_map, size_t count);
    void (*end)(struct encoder *, bool is_map);
    void (*key)(struct encoder *, const char *key);
    /* NULL is null. The text is valid UTF-8. */
    void (*text)(struct encoder *, const char *text);
    void (*flag)(struct encoder *, bool value);
    /* Each value / 10^decimals, `repeat` times over. A negative value is null. */
    void (*numbers)(struct encoder *, const int64_t *values, size_t count, int64_t repeat,
                    int decimals);
};

struct encoder {
    const struct encoding *as;
    struct stream *stream;
    int line_depth; /* JSON gives each item down to this depth a line of its own */
    int depth;
    bool needs_comma, follows_key, is_flat;
};

extern const struct encoding json_encoding, msgpack_encoding;

/* In these, `key` is NULL inside an array, and at the top. */
static inline void encode_number(struct encoder *encoder, const char *key, int64_t value,
                                 int decimals)
{
    if (key)
        encoder->as->key(encoder, key);
    encoder->as->numbers(encoder, &value, 1, 1, decimals);
}

static inline void encode_text(struct encoder *encoder, const char *key, const char *text)
{
    if (key)
        encoder->as->key(encoder, key);
    encoder->as->text(encoder, text);
}

static inline void encode_begin(struct encoder *encoder, const char *key, bool is_map, size_t count)
{
    if (key)
        encoder->as->key(encoder, key);
    encoder->as->begin(encoder, is_map, count);
}

static inline void encode_numbers(struct encoder *encoder, const char *key, const int64_t *values,
                                  size_t count, int decimals)
{
    encode_begin(encoder, key, false, count);
    encoder->as->numbers(encoder, values, count, 1, decimals);
    encoder->as->end(encoder, false);
}

static inline void encode_flag(struct encoder *encoder, const char *key, bool value)
{
    encoder->as->key(encoder, key);
    encoder->as->flag(encoder, value);
}
