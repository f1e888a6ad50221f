#include "store/events/durations.h"

enum { FRACTION_BITS = 4 };
_Static_assert(1 << FRACTION_BITS == BUCKETS_PER_DOUBLING, "they must agree");

static int bucket_of(int64_t ns)
{
    int shift = ns < BUCKETS_PER_DOUBLING ? 0 : 63 - __builtin_clzll((uint64_t)ns) - FRACTION_BITS;
    return (int)min64(shift * BUCKETS_PER_DOUBLING + (ns >> shift), DURATION_BUCKETS - 1);
}

static int64_t middle_of(int bucket)
{
    int shift = bucket < BUCKETS_PER_DOUBLING ? 0 : bucket / BUCKETS_PER_DOUBLING - 1;
    return ((int64_t)(2 * (bucket - shift * BUCKETS_PER_DOUBLING) + 1) << shift) / 2;
}

void durations_add(struct durations *durations, int64_t ns)
{
    durations->least_ns = durations->count ? min64(durations->least_ns, ns) : ns;
    durations->most_ns = max64(durations->most_ns, ns);
    durations->total_ns = add_saturating(durations->total_ns, ns);
    durations->count++;
    if (++durations->buckets[bucket_of(ns)] >= INT32_MAX) /* only their proportions matter */
        for (int i = 0; i < DURATION_BUCKETS; i++)
            durations->buckets[i] -= durations->buckets[i] / 2;
}

void durations_merge(struct durations *durations, const struct durations *more)
{
    durations->least_ns =
        durations->count ? min64(durations->least_ns, more->least_ns) : more->least_ns;
    durations->most_ns = max64(durations->most_ns, more->most_ns);
    durations->total_ns = add_saturating(durations->total_ns, more->total_ns);
    durations->count = add_saturating(durations->count, more->count);
    for (int i = 0; i < DURATION_BUCKETS; i++)
        durations->buckets[i] =
            (uint32_t)min64((int64_t)durations->buckets[i] + more->buckets[i], INT32_MAX - 1);
}

int64_t durations_percentile(const struct durations *durations, int percent)
{
    int64_t left = 0;

    for (int i = 0; i < DURATION_BUCKETS; i++)
        left += durations->buckets[i];
    left = (left * percent + 99) / 100;
    for (int i = 0; left && i < DURATION_BUCKETS; i++) {
        if (left <= durations->buckets[i])
            return clamp64(middle_of(i), durations->least_ns, durations->most_ns);
        left -= durations->buckets[i];
    }
    return UNKNOWN;
}
