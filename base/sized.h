/* A caller's struct that starts with its own size, so that a later release can add fields. */
#pragma once

#include <string.h>

#include "base/error.h"

#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

enum { STRUCT_BYTES_MAX = 4096 };

/* `least` is its size in the first release. */
static inline int sized_check(const void *sized, size_t least)
{
    if (!sized)
        return error_set(-EINVAL, "the struct is NULL");
    size_t size = *(const size_t *)sized;
    return size >= least && size <= STRUCT_BYTES_MAX
               ? 0
               : error_set(-EINVAL, "the struct's size is %zu; set it to its sizeof", size);
}

/* Copies as much of `from` as the caller's struct has room for, and keeps its size. */
static inline void sized_fill(void *sized, const void *from, size_t size)
{
    size_t room = *(size_t *)sized;
    memcpy((size_t *)sized + 1, (const size_t *)from + 1,
           (room < size ? room : size) - sizeof(size_t));
}
