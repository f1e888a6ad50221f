#include "recording/payload.h"

#include <zstd.h>

enum { OBJECTS_MAX = 4 << 20, ZONE_BYTES = 1 << 16 };

/* How the msgpack types from 0xc0 to 0xdf say their size. */
static const struct shape {
    uint8_t length_bytes; /* of a big-endian count that follows the type */
    uint8_t fixed_bytes;
    uint8_t items; /* objects per count; 0 if it counts bytes */
} shapes[32] = {
    [0x04] = {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0},          {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0},          {0, 8, 0},                                   /* float */
    {0, 1, 0},          {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0},          {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0},          {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0},          {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1},          {4, 0, 1}, {2, 0, 2}, {4, 0, 2},             /* array, map */
};

/* msgpack-c allocates whatever a header declares, so this first checks that all of it is there. */
static bool declares_only_what_it_holds(struct span raw)
{
    const unsigned char *at = (const unsigned char *)raw.at;
    const unsigned char *end = at + raw.len;

    for (int64_t wanted = 1, objects = 1; wanted > 0; wanted--) {
        if (wanted > end - at || objects > OBJECTS_MAX)
            return false;
        unsigned type = *at++;
        if (type < 0x80 || type >= 0xE0)
            continue;
        struct shape shape = type >= 0xC0 ? shapes[type - 0xC0]
                                          : (struct shape){.items = type < 0x90 ? 2 : type < 0xA0};
        int64_t count = type >= 0xC0 ? 0 : type < 0xA0 ? type & 15 : type & 31;
        if (shape.length_bytes > end - at)
            return false;
        for (int i = 0; i < shape.length_bytes; i++)
            count = count << 8 | *at++;
        int64_t bytes = shape.fixed_bytes + (shape.items ? 0 : count);
        if (bytes > end - at)
            return false;
        at += bytes;
        wanted += count * shape.items;
        objects += count * shape.items;
    }
    return true;
}

int payload_load(struct payload *payload, const struct scan *scan)
{
    const char *path = parts_at(scan->parts, scan->frame_at)->path;
    size_t raw_bytes = scan->frame.raw_bytes;
    size_t used = 0;

    if (!payload->decompressor)
        payload->decompressor = ZSTD_createDCtx();
    if (!payload->zone)
        payload->zone = msgpack_zone_new(ZONE_BYTES);
    buffer_reset(&payload->raw);
    char *raw = buffer_reserve(&payload->raw, raw_bytes);
    if (!payload->decompressor || !payload->zone || !raw)
        return error_no_memory();
    msgpack_zone_clear(payload->zone);
    payload->root.type = MSGPACK_OBJECT_NIL;
    if (ZSTD_decompressDCtx(payload->decompressor, raw, raw_bytes, scan->packed.data,
                            scan->packed.len) != raw_bytes)
        return error_set(-EBADMSG, "%s has a chunk that doesn't decompress to its declared size",
                         path);
    if (!declares_only_what_it_holds(span_of(raw, raw_bytes)))
        return error_set(
            -EBADMSG, "%s has a chunk that declares more than it holds, or than is allowed", path);
    msgpack_unpack_return result =
        msgpack_unpack(raw, raw_bytes, &used, payload->zone, &payload->root);
    return result > 0 ? 0 : error_set(-EBADMSG, "%s has a chunk that is not valid msgpack", path);
}

void payload_free(struct payload *payload)
{
    ZSTD_freeDCtx(payload->decompressor);
    if (payload->zone)
        msgpack_zone_free(payload->zone);
    buffer_free(&payload->raw);
    *payload = (struct payload){0};
}

const msgpack_object *object_get(const msgpack_object *map, const char *key)
{
    for (uint32_t i = 0; map && map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++)
        if (span_equals(object_text(&map->via.map.ptr[i].key), key))
            return &map->via.map.ptr[i].val;
    return NULL;
}
