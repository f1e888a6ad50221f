#include "export/timeline/packed.h"

#include <stdlib.h>

static struct packed_field measure(const int64_t *values, size_t stride, size_t offset)
{
    int64_t least = *values, most = *values;

    for (size_t row = 1; row < PACKED_ROWS; row++) {
        least = min64(least, values[row * stride]);
        most = max64(most, values[row * stride]);
    }
    uint64_t range = (uint64_t)most - (uint64_t)least;
    return (struct packed_field){least, (uint32_t)offset,
                                 range ? (uint32_t)(71 - __builtin_clzll(range)) / 8 : 0};
}

bool packed_seal(struct packed *packed, size_t fields)
{
    struct packed_field heads[PACKED_FIELDS_MAX];
    size_t place = packed->count / PACKED_ROWS, size = fields * sizeof *heads;
    const int64_t *tail = packed->tail;

    for (size_t field = 0; field < fields; field++) {
        heads[field] = measure(tail + field, fields, size);
        size += (size_t)heads[field].bytes * PACKED_ROWS;
    }
    if (!array_reserve(&packed->blocks, &packed->block_capacity, place + 1,
                       sizeof(struct packed_field *)))
        return false;
    /* Values are written and read a whole word at a time, so a word's room follows the last. */
    void *block = packed->blocks[place] = malloc(size + sizeof(uint64_t));
    if (!block)
        return false;
    memcpy(block, heads, fields * sizeof *heads);
    memset((char *)block + size, 0, sizeof(uint64_t));
    for (size_t field = 0; field < fields; field++) {
        const struct packed_field head = heads[field];
        for (size_t row = 0; head.bytes && row < PACKED_ROWS; row++) {
            uint64_t word = htole64((uint64_t)tail[row * fields + field] - (uint64_t)head.least);
            memcpy((char *)block + head.offset + row * head.bytes, &word, sizeof word);
        }
    }
    return true;
}

void packed_free(struct packed *packed)
{
    for (size_t place = 0; place < packed->count / PACKED_ROWS; place++)
        free(packed->blocks[place]);
    free(packed->blocks);
    free(packed->tail);
    *packed = (struct packed){0};
}
