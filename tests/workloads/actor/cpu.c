#include <errno.h>
#include <sys/random.h>

#include "actor.h"

#define NS_PER_S (1000 * NS_PER_MS)

int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    check(clock_gettime(clock, &now) == 0, "clock_gettime");
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void sleep_until(int64_t monotonic_ns)
{
    struct timespec until = {monotonic_ns / NS_PER_S, monotonic_ns % NS_PER_S};

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

static void work_in_user_mode(void)
{
    for (volatile int i = 0; i < 20000; i++)
        continue;
}

static void work_in_kernel(void)
{
    char bytes[16384];
    check(getrandom(bytes, sizeof bytes, 0) > 0, "getrandom");
}

static void burn(int64_t cpu_ns, void (*work)(void))
{
    int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;

    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        work();
}

void step_burn(struct call call)
{
    burn(number(call.words[0]) * NS_PER_MS, work_in_user_mode);
}

void step_burn_kernel(struct call call)
{
    burn(number(call.words[0]) * NS_PER_MS, work_in_kernel);
}

void step_duty(struct call call)
{
    const int64_t period_ns = 10 * NS_PER_MS;
    int64_t next = read_clock(CLOCK_MONOTONIC);
    int64_t end = next + number(call.words[1]) * NS_PER_MS;

    while (read_clock(CLOCK_MONOTONIC) < end) {
        burn(period_ns * number(call.words[0]) / 100, work_in_user_mode);
        next += period_ns;
        sleep_until(next);
    }
}

void step_sleep(struct call call)
{
    sleep_until(read_clock(CLOCK_MONOTONIC) + number(call.words[0]) * NS_PER_MS);
}

/* Reading its own CPU clock would update the kernel's figure, and hide the lag a sampler meets. */
void step_spin(struct call call)
{
    (void)call;
    while (!input_is_closed(0))
        work_in_user_mode();
}
