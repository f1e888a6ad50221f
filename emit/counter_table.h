/* A file of counters, which one process shares with one sampler.
 *
 * It is made, locked and handed over as a queue is. The producer fills in a row's key, and then
 * raises `used`. When a table is full, it makes another. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

#define TABLE_MAGIC UINT64_C(0x314C42415453534D) /* "MSSTABL1" */
/* While a row's time runs, `ns` is its total less the start and less this. Being one word, it is
 * never seen half changed. */
#define TABLE_RUNNING (INT64_C(1) << 62)

enum { TABLE_DOMAIN_MAX = 31, TABLE_NAME_MAX = 127, TABLE_ROWS_MAX = 1 << 15 };

struct table_row {
    _Atomic int64_t count, ns, bytes;
    int64_t id;
    char domain[TABLE_DOMAIN_MAX + 1], name[TABLE_NAME_MAX + 1];
};

struct counter_table {
    uint64_t magic;
    int32_t pid;
    uint32_t capacity;
    _Atomic uint32_t used;
    _Atomic uint32_t refused; /* rows that the producer had no room for */
    _Alignas(64) struct table_row rows[];
};

static inline size_t table_bytes(uint32_t capacity)
{
    return sizeof(struct counter_table) + capacity * sizeof(struct table_row);
}
