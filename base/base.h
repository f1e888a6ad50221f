/* Small definitions that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every measured figure is a non-negative int64_t, or this. */
#define UNKNOWN INT64_C(-1)

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define US_PER_S INT64_C(1000000)
#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* `low` wins when the bounds cross. */
static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return max64(low, min64(value, high));
}

/* -1, 0 or 1, as qsort wants. */
static inline int compare64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* For figures that come from a file, which may hold anything. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return b > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

/* The sum of those that are known. */
static inline int64_t add_known(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? max64(a, b) : add_saturating(a, b);
}

/* Rounds a non-negative number, and saturates where a cast would be undefined. */
static inline int64_t round64(double value)
{
    return value < 9e18 ? (int64_t)(value + 0.5) : INT64_MAX;
}

/* After a sleep, every cache line is a miss. Asked for just before a system call, they arrive while
 * the kernel works. */
static inline void prefetch(const void *start, size_t bytes)
{
    enum { LINE_BYTES = 64 };
    for (size_t at = 0; start && at < bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)start + at);
}
