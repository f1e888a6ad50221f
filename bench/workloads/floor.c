/* The least that a sampler of threads can cost: it reads only those that ran at its start, through
 * held descriptors, with no parsing, storing or discovery. It goes on until it is killed or a
 * target ends. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

static int *held;
static size_t held_count;

static void hold(const char *pattern)
{
    glob_t found;

    if (glob(pattern, GLOB_NOSORT, NULL, &found))
        die(pattern);
    held = reallocarray(held, held_count + found.gl_pathc, sizeof *held);
    if (!held)
        die("reallocarray");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if ((held[held_count++] = open(found.gl_pathv[i], O_RDONLY)) < 0)
            die(found.gl_pathv[i]);
    globfree(&found);
}

static long long read_run_time(int fd)
{
    char text[128] = "";

    if (pread(fd, text, sizeof text - 1, 0) < 0)
        die("pread");
    return strtoll(text, NULL, 10);
}

static void drop_idle(size_t first)
{
    long long *before = calloc(held_count, sizeof *before);
    size_t kept = first;

    if (!before)
        die("calloc");
    for (size_t i = first; i < held_count; i++)
        before[i] = read_run_time(held[i]);
    sleep_until(now_ns() + 30 * NS_PER_MS);
    for (size_t i = first; i < held_count; i++)
        if (read_run_time(held[i]) != before[i])
            held[kept++] = held[i];
    held_count = kept;
    free(before);
}

/* Returns the process's CPU clock, which alone counts the threads that have exited. */
static clockid_t hold_process(int pid)
{
    char pattern[64];
    clockid_t clock;

    snprintf(pattern, sizeof pattern, "/proc/%d/statm", pid);
    hold(pattern);
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/schedstat", pid);
    size_t first_thread = held_count;
    hold(pattern);
    drop_idle(first_thread);
    if (clock_getcpuclockid(pid, &clock))
        die("clock_getcpuclockid");
    return clock;
}

int main(int argc, char **argv)
{
    static char text[64 * 1024];

    if (argc < 3)
        usage("INTERVAL_MS PID...");
    int64_t interval_ns = parse_count(argv[1]) * NS_PER_MS;
    size_t process_count = (size_t)argc - 2;
    clockid_t *clocks = calloc(process_count, sizeof *clocks);
    if (!clocks)
        die("calloc");

    hold("/proc/stat");
    hold("/proc/meminfo");
    for (size_t i = 0; i < process_count; i++)
        clocks[i] = hold_process(parse_count(argv[i + 2]));

    for (int64_t tick_ns = now_ns();; tick_ns += interval_ns) {
        struct timespec used;
        sleep_until(tick_ns);
        for (size_t i = 0; i < process_count; i++)
            clock_gettime(clocks[i], &used);
        for (size_t i = 0; i < held_count; i++)
            if (pread(held[i], text, sizeof text, 0) < 0)
                die("pread");
    }
}
