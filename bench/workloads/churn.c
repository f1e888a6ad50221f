/* Keeps PROCESSES children alive, each with THREADS threads that work in bursts for LIFETIME_MS,
 * and replaces each child as it ends. `churn 1 1 0` is a plain fork loop. Prints "ready". */
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum { BURST_GAP_US = 10000, TOTAL_S = 600 };

static void *work_until(void *deadline_ns)
{
    while (now_ns() < *(const int64_t *)deadline_ns)
        usleep(BURST_GAP_US);
    return NULL;
}

static void start_child(int threads, int64_t lifetime_ns)
{
    if (fork_dependent() > 0)
        return;
    int64_t deadline_ns = now_ns() + lifetime_ns;
    for (int thread = 1; thread < threads; thread++)
        start_thread(work_until, &deadline_ns);
    work_until(&deadline_ns);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        usage("PROCESSES THREADS LIFETIME_MS");
    int processes = parse_count(argv[1]);
    int threads = parse_count(argv[2]);
    int64_t lifetime_ns = parse_count(argv[3]) * NS_PER_MS;
    int64_t end_ns = now_ns() + TOTAL_S * NS_PER_S;

    /* The first lifetimes differ, so that the exits are spread evenly from then on. */
    for (int process = 1; process <= processes; process++)
        start_child(threads, lifetime_ns * process / processes);
    announce_ready();
    while (now_ns() < end_ns && wait(NULL) > 0)
        start_child(threads, lifetime_ns);
    return 0;
}
