#include "workload.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { STACK_BYTES = 128 * 1024, LINGER_S = 600 };

void die(const char *what)
{
    fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, strerror(errno));
    _exit(1);
}

void usage(const char *synopsis)
{
    fprintf(stderr, "usage: %s %s\n", program_invocation_short_name, synopsis);
    _exit(2);
}

int parse_count(const char *text)
{
    char *end;
    long count = strtol(text, &end, 10);

    if (end == text || *end || count < 0 || count > INT_MAX) {
        fprintf(stderr, "%s: '%s' is not a count\n", program_invocation_short_name, text);
        _exit(2);
    }
    return (int)count;
}

int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void sleep_until(int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

pid_t fork_dependent(void)
{
    pid_t parent = getpid();
    pid_t child = fork();

    if (child < 0)
        die("fork");
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
        _exit(1);
    return child;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int status = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (status) {
        errno = status;
        die("pthread_create");
    }
    return thread;
}

size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

char *map_resident(size_t bytes)
{
    if (bytes == 0)
        return NULL;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        die("mmap");
    /* Huge pages would make the cost of a page walk depend on the machine's settings. */
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0, step = page_bytes(); at < bytes; at += step)
        memory[at] = 1;
    return memory;
}

void announce_ready(void)
{
    if (puts("ready") == EOF || fflush(stdout))
        die("standard output");
}

void linger(void)
{
    sleep_until(now_ns() + LINGER_S * NS_PER_S);
}

void repeat_with_progress(void (*work)(void), int calls_a_line)
{
    for (int64_t end_ns = now_ns() + LINGER_S * NS_PER_S; now_ns() < end_ns;) {
        for (int call = 0; call < calls_a_line; call++)
            work();
        if (write(STDOUT_FILENO, "\n", 1) < 0)
            die("standard output");
    }
}
