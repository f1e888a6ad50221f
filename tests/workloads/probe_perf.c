/* Exits 0 if the kernel lets this user count its own CPU time with a perf event. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .exclude_kernel = 1};

    if (syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0) {
        perror("perf_event_open");
        return 1;
    }
    return 0;
}
