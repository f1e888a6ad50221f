#include "recording/payload.h"

#include <endian.h>
#include <zstd.h>

enum { OBJECTS_MAX = 4 << 20, DEPTH_MAX = 32, ZONE_BYTES = 1 << 16, SLACK_BYTES = 9 };
enum fault { NO_FAULT, DECLARES_TOO_MUCH, IS_INVALID, LACKS_MEMORY };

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

/* msgpack-c's own parser allocates whatever a header declares, and takes five times as long over
 * the lists of integers that are nearly all of a recording. */
struct parser {
    const unsigned char *at, *end; /* SLACK_BYTES past the end may be read */
    msgpack_zone *zone;
    int64_t objects;
};

/* Takes integers until something else comes. Their sizes are as good as random, so it doesn't
 * branch on them. Returns the first object that it left unfilled. */
static msgpack_object *take_integers(struct parser *parser, msgpack_object *out,
                                     const msgpack_object *out_end)
{
    static const uint8_t following[256] = {[0xCC] = 1, 2, 4, 8, 1, 2, 4, 8};
    const unsigned char *at = parser->at, *end = parser->end;

    for (; out < out_end && at < end; out++) {
        unsigned type = *at, bytes = following[type];
        uint64_t word;
        if ((bytes | ((uint8_t)(type + 32) < 160)) == 0)
            break;
        memcpy(&word, at + (bytes != 0), sizeof word);
        word = be64toh(word);
        unsigned shift = 64 - 8 * (bytes + (bytes == 0));
        uint64_t is_negative = word >> 63 & (type >= 0xD0);
        out->type = (msgpack_object_type)(MSGPACK_OBJECT_POSITIVE_INTEGER + is_negative);
        out->via.u64 = (word ^ -is_negative) >> shift ^ -is_negative;
        at += 1 + bytes;
    }
    parser->at = at;
    return out;
}

_Static_assert(MSGPACK_OBJECT_NEGATIVE_INTEGER == MSGPACK_OBJECT_POSITIVE_INTEGER + 1 &&
                   sizeof(msgpack_object_kv) == 2 * sizeof(msgpack_object),
               "the parser counts on these");

static enum fault take_objects(struct parser *parser, msgpack_object *out, int64_t count,
                               int depth);

static enum fault take_container(struct parser *parser, msgpack_object *out, int64_t count,
                                 bool is_map, int depth)
{
    int64_t objects = count << is_map;

    if (objects > parser->end - parser->at || (parser->objects += objects) > OBJECTS_MAX)
        return DECLARES_TOO_MUCH;
    if (depth == DEPTH_MAX)
        return IS_INVALID;
    void *items = msgpack_zone_malloc(parser->zone, (size_t)objects * sizeof *out);
    out->type = is_map ? MSGPACK_OBJECT_MAP : MSGPACK_OBJECT_ARRAY;
    if (is_map)
        out->via.map = (msgpack_object_map){(uint32_t)count, items};
    else
        out->via.array = (msgpack_object_array){(uint32_t)count, items};
    return items ? take_objects(parser, items, objects, depth + 1) : LACKS_MEMORY;
}

/* Of anything but an integer. What no recording holds, such as a float, becomes nil. */
static enum fault take_other(struct parser *parser, msgpack_object *out, int depth)
{
    unsigned type = *parser->at++;
    struct shape shape =
        type >= 0xC0 ? shapes[type - 0xC0] : (struct shape){.items = type < 0x90 ? 2 : type < 0xA0};
    int64_t count = type >= 0xC0 ? 0 : type < 0xA0 ? type & 15 : type & 31;

    if (shape.length_bytes > parser->end - parser->at)
        return DECLARES_TOO_MUCH;
    for (int i = 0; i < shape.length_bytes; i++)
        count = count << 8 | *parser->at++;
    if (shape.items)
        return take_container(parser, out, count, shape.items == 2, depth);
    if (shape.fixed_bytes + count > parser->end - parser->at)
        return DECLARES_TOO_MUCH;
    if (type < 0xC0 || (type >= 0xD9 && type <= 0xDB))
        *out = (msgpack_object){MSGPACK_OBJECT_STR,
                                .via.str = {(uint32_t)count, (const char *)parser->at}};
    else if (type == 0xC2 || type == 0xC3)
        *out = (msgpack_object){MSGPACK_OBJECT_BOOLEAN, .via.boolean = type == 0xC3};
    else
        *out = (msgpack_object){MSGPACK_OBJECT_NIL};
    parser->at += shape.fixed_bytes + count;
    return type == 0xC1 ? IS_INVALID : NO_FAULT;
}

static enum fault take_objects(struct parser *parser, msgpack_object *out, int64_t count, int depth)
{
    const msgpack_object *out_end = out + count;
    enum fault fault = NO_FAULT;

    while (!fault && (out = take_integers(parser, out, out_end)) < out_end)
        fault = parser->at < parser->end ? take_other(parser, out++, depth) : DECLARES_TOO_MUCH;
    return !fault && parser->at > parser->end ? DECLARES_TOO_MUCH : fault;
}

int payload_load(struct payload *payload, const struct scan *scan)
{
    const char *path = parts_at(scan->parts, scan->frame_at)->path;
    size_t raw_bytes = scan->frame.raw_bytes;

    if (!payload->decompressor)
        payload->decompressor = ZSTD_createDCtx();
    if (!payload->zone)
        payload->zone = msgpack_zone_new(ZONE_BYTES);
    buffer_reset(&payload->raw);
    char *raw = buffer_reserve(&payload->raw, raw_bytes + SLACK_BYTES);
    if (!payload->decompressor || !payload->zone || !raw)
        return error_no_memory();
    msgpack_zone_clear(payload->zone);
    payload->root.type = MSGPACK_OBJECT_NIL;
    if (ZSTD_decompressDCtx(payload->decompressor, raw, raw_bytes, scan->packed.data,
                            scan->packed.len) != raw_bytes)
        return error_set(-EBADMSG, "%s has a chunk that doesn't decompress to its declared size",
                         path);
    memset(raw + raw_bytes, 0, SLACK_BYTES);
    struct parser parser = {(unsigned char *)raw, (unsigned char *)raw + raw_bytes, payload->zone,
                            1};
    enum fault fault = take_objects(&parser, &payload->root, 1, 0);
    if (!fault)
        return 0;
    payload->root.type = MSGPACK_OBJECT_NIL;
    if (fault == LACKS_MEMORY)
        return error_no_memory();
    return error_set(-EBADMSG, "%s has a chunk that %s", path,
                     fault == IS_INVALID ? "is not valid msgpack"
                                         : "declares more than it holds, or than is allowed");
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
