/* A storm of brief threads: starts THREADS that each sleep for LIFETIME_MS, joins them, and does it
 * again. Prints a line for each wave. */
#include <stdlib.h>

#include "workload.h"

static pthread_t *threads;
static int thread_count;
static int64_t lifetime_ns;

static void *live_briefly(void *unused)
{
    sleep_until(now_ns() + lifetime_ns);
    return unused;
}

static void run_wave(void)
{
    for (int i = 0; i < thread_count; i++)
        threads[i] = start_thread(live_briefly, NULL);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        usage("THREADS LIFETIME_MS");
    thread_count = parse_count(argv[1]);
    lifetime_ns = parse_count(argv[2]) * NS_PER_MS;
    if (!(threads = calloc((size_t)thread_count, sizeof *threads)))
        die("calloc");
    repeat_with_progress(run_wave, 1);
    return 0;
}
