/* msgpack-c's packer, writing to a buffer. */
#pragma once

#include <msgpack.h>

#include "base/buffer.h"

static inline int pack_append(void *buffer, const char *bytes, size_t len)
{
    buffer_add(buffer, bytes, len);
    return 0;
}

static inline msgpack_packer pack_into(struct buffer *buffer)
{
    return (msgpack_packer){.data = buffer, .callback = pack_append};
}

static inline void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str(packer, strlen(text));
    msgpack_pack_str_body(packer, text, strlen(text));
}

static inline void pack_flag(msgpack_packer *packer, bool value)
{
    value ? msgpack_pack_true(packer) : msgpack_pack_false(packer);
}

/* A negative value is nil. */
static inline void pack_known(msgpack_packer *packer, int64_t value)
{
    value < 0 ? msgpack_pack_nil(packer) : msgpack_pack_int64(packer, value);
}

static inline void pack_pair(msgpack_packer *packer, const char *key, int64_t value)
{
    pack_text(packer, key);
    pack_known(packer, value);
}

static inline void pack_text_pair(msgpack_packer *packer, const char *key, const char *text)
{
    pack_text(packer, key);
    pack_text(packer, text);
}

/* The items follow. */
static inline void pack_array_pair(msgpack_packer *packer, const char *key, size_t count)
{
    pack_text(packer, key);
    msgpack_pack_array(packer, count);
}

/* An array whose length is known only once its items are packed. */
struct open_array {
    size_t at;
    uint32_t count;
};

static inline struct open_array pack_open_array(msgpack_packer *packer)
{
    struct open_array array = {.at = ((struct buffer *)packer->data)->len};
    msgpack_pack_array(packer, UINT32_MAX);
    return array;
}

static inline void pack_close_array(msgpack_packer *packer, struct open_array array)
{
    struct buffer *buffer = packer->data;
    for (size_t i = 0; i < 4 && !buffer->failed; i++)
        buffer->data[array.at + 4 - i] = (char)(array.count >> 8 * i);
}
