/* A frame's payload as msgpack objects, with accessors that give a default for anything missing or
 * of another type, which is how a reader skips what it doesn't know. */
#pragma once

#include <msgpack.h>

#include "recording/scan.h"

struct payload {
    struct ZSTD_DCtx_s *decompressor;
    struct buffer raw;
    msgpack_zone *zone;
    msgpack_object root;
};

/* Of the frame that `scan` last found. */
int payload_load(struct payload *payload, const struct scan *scan);
void payload_free(struct payload *payload);

/* NULL is fine as an argument to any of these. */
const msgpack_object *object_get(const msgpack_object *map, const char *key);

static inline size_t object_len(const msgpack_object *array)
{
    return array && array->type == MSGPACK_OBJECT_ARRAY ? array->via.array.size : 0;
}

static inline const msgpack_object *object_at(const msgpack_object *array, size_t index)
{
    return index < object_len(array) ? &array->via.array.ptr[index] : NULL;
}

/* Within +-RECORDED_TIME_MAX, so that a few can be added safely; UNKNOWN if it is no integer. */
static inline int64_t object_int(const msgpack_object *object)
{
    if (object && object->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        return object->via.u64 > RECORDED_TIME_MAX ? RECORDED_TIME_MAX : (int64_t)object->via.u64;
    return object && object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER
               ? max64(object->via.i64, -RECORDED_TIME_MAX)
               : UNKNOWN;
}

static inline struct span object_text(const msgpack_object *object)
{
    return object && object->type == MSGPACK_OBJECT_STR
               ? span_of(object->via.str.ptr, object->via.str.size)
               : span_from("");
}

/* An array's item, as an integer that is at least `least`. */
static inline int64_t number_at(const msgpack_object *array, size_t index, int64_t least)
{
    return max64(least, object_int(object_at(array, index)));
}

static inline bool object_is_true(const msgpack_object *object)
{
    return object && object->type == MSGPACK_OBJECT_BOOLEAN && object->via.boolean;
}
