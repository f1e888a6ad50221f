/* For tests of the public calls on this process. */
#pragma once

#include "api/mssample.h"
#include "base/clock.h"
#include "tests/unit/harness.h"

static inline cpu_sampler *open_with(cpu_sampler_options options)
{
    cpu_sampler *sampler;

    options.size = sizeof options;
    REQUIRE(cpu_sampler_open(&options, &sampler) == 0);
    return sampler;
}

/* One that samples only when it is told to. */
static inline cpu_sampler *open_by_hand(const char *output)
{
    return open_with((cpu_sampler_options){.interval_ns = 3600 * NS_PER_S, .output = output});
}

static inline int64_t own_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline void burn(int64_t cpu_ns)
{
    for (int64_t end = own_cpu_ns() + cpu_ns; own_cpu_ns() < end;)
        for (volatile int i = 0; i < 2000; i++)
            continue;
}

static inline void nap(int64_t ns)
{
    struct timespec time = clock_timespec(ns);
    nanosleep(&time, NULL);
}

static inline double used_ns(const cpu_sampler_util *util)
{
    return util->total_percent / 100 * (double)util->covered_ns;
}

/* False if it still doesn't hold after a time that only a failing test reaches. */
#define EVENTUALLY(condition)                                         \
    __extension__({                                                   \
        int64_t deadline_ = clock_now_ns() + 10 * NS_PER_S;           \
        bool holds_;                                                  \
        while (!(holds_ = (condition)) && clock_now_ns() < deadline_) \
            nap(NS_PER_MS);                                           \
        holds_;                                                       \
    })
