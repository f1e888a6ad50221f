/* A list of rows of integers that only grows. In each block of rows, a field is stored as its
 * distance from the least, in as few bytes as the greatest needs. Any row is read in constant time.
 * Every call names the same count of fields. Zeroed memory is an empty one. */
#pragma once

#include <endian.h>

#include "base/buffer.h"

enum { PACKED_ROWS = 128, PACKED_FIELDS_MAX = 4 };

/* A block is one of these for each field, and then their bytes. */
struct packed_field {
    int64_t least;
    uint32_t offset, bytes;
};

struct packed {
    size_t count;
    struct packed_field **blocks;
    int64_t *tail; /* the rows that don't yet fill a block */
    size_t block_capacity, tail_capacity;
};

/* For packed_add. */
bool packed_seal(struct packed *packed, size_t fields);
void packed_free(struct packed *packed);

/* False if memory ran out. */
static inline bool packed_add(struct packed *packed, size_t fields, const int64_t *row)
{
    size_t used = packed->count % PACKED_ROWS * fields;

    if (used + fields > packed->tail_capacity &&
        !array_reserve(&packed->tail, &packed->tail_capacity, used + fields, sizeof *row))
        return false;
    for (size_t field = 0; field < fields; field++)
        packed->tail[used + field] = row[field];
    if (packed->count % PACKED_ROWS == PACKED_ROWS - 1 && !packed_seal(packed, fields))
        return false;
    packed->count++;
    return true;
}

static inline int64_t packed_at(const struct packed *packed, size_t fields, size_t row,
                                size_t field)
{
    static const uint64_t masks[] = {0,          0xFF,         0xFFFF,         0xFFFFFF,
                                     0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF,
                                     UINT64_MAX};
    uint64_t word;

    if (row / PACKED_ROWS == packed->count / PACKED_ROWS)
        return packed->tail[row % PACKED_ROWS * fields + field];
    const struct packed_field *block = packed->blocks[row / PACKED_ROWS];
    memcpy(&word,
           (const char *)block + block[field].offset + row % PACKED_ROWS * block[field].bytes,
           sizeof word);
    return (int64_t)((uint64_t)block[field].least + (le64toh(word) & masks[block[field].bytes]));
}
