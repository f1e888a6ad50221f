/* The truth that tests compare with: the kernel's account, as the task itself reads it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "actor.h"

enum { RUSAGE_BLOCK = 512 };

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static double clock_seconds(clockid_t clock)
{
    return (double)read_clock(clock) / 1e9;
}

/* 0 where there is no schedstat. */
static double queued_seconds(void)
{
    char text[128] = "";
    char *after_run_time;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;
    check(read(fd, text, sizeof text - 1) > 0, "schedstat");
    close(fd);
    (void)strtod(text, &after_run_time);
    return strtod(after_run_time, NULL) / 1e9;
}

/* One line in one write, so that tasks don't interleave. The "family" is the process and all
 * that it has waited for. */
void step_say(struct call call)
{
    struct rusage self, children;
    char line[1024];

    check(getrusage(RUSAGE_SELF, &self) == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0,
          "getrusage");
    double process_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    int len = snprintf(
        line, sizeof line,
        "{\"label\": \"%.64s\", \"pid\": %d, \"tid\": %d, \"ppid\": %d, "
        "\"unix_ns\": %lld, \"thread_cpu_s\": %.6f, \"thread_wait_s\": %.6f, "
        "\"process_cpu_s\": %.6f, \"process_system_s\": %.6f, "
        "\"family_cpu_s\": %.6f, \"family_read_bytes\": %ld, "
        "\"family_write_bytes\": %ld}\n",
        call.words[0], getpid(), gettid(), getppid(), (long long)read_clock(CLOCK_REALTIME),
        clock_seconds(CLOCK_THREAD_CPUTIME_ID), queued_seconds(), process_s, seconds(self.ru_stime),
        process_s + seconds(children.ru_utime) + seconds(children.ru_stime),
        (self.ru_inblock + children.ru_inblock) * RUSAGE_BLOCK,
        (self.ru_oublock + children.ru_oublock) * RUSAGE_BLOCK);
    check(write(STDOUT_FILENO, line, (size_t)len) == len, "write");
}
