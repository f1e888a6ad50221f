/* Prints the nanoseconds of two clock reads, of a region with no listener and of one with, and
 * then the summary. Built against the shared library, as a user's program is. */
#include <mssample.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    BATCH = 2000,
    ROUNDS = 301
}; /* a batch fits the queue, so no pair takes the cheap way out */

static void read_clock_twice(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    clock_gettime(CLOCK_MONOTONIC, &time);
}

static void begin_and_end(void)
{
    mss_region_begin("decode");
    mss_region_end();
}

static double time_batch(void (*pair)(void))
{
    int64_t start_ns = mss_now_ns();
    for (int i = 0; i < BATCH; i++)
        pair();
    return (double)(mss_now_ns() - start_ns) / BATCH;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, compare);
    return values[ROUNDS / 2];
}

static void require_ok(int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s\n", mss_last_error());
    exit(EXIT_FAILURE);
}

int main(void)
{
    static double bare[ROUNDS], unheard[ROUNDS], heard[ROUNDS];
    cpu_sampler_options options = {.size = sizeof options};
    cpu_sampler *sampler;
    char *summary;

    for (int round = 0; round < ROUNDS; round++)
        unheard[round] = time_batch(begin_and_end);
    require_ok(cpu_sampler_open(&options, &sampler));
    for (int round = 0; round < ROUNDS; round++) {
        require_ok(cpu_sampler_sample_now(sampler));
        bare[round] = time_batch(read_clock_twice);
        heard[round] = time_batch(begin_and_end);
    }
    require_ok(cpu_sampler_sample_now(sampler));
    require_ok(cpu_sampler_get_summary(sampler, &summary));
    printf("%f %f %f\n%s", median(bare), median(unheard), median(heard), summary);
    free(summary);
    return cpu_sampler_close(sampler) != 0;
}
