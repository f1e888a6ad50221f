/* Dates a wait that began before the run.
 *
 * The scheduler notes when each thread last ran, on a clock that each CPU keeps for itself and that
 * leaves out interrupts and stolen time. We compare that clock with ours by running there once. */
#include <sched.h>
#include <unistd.h>

#include "sampler/waits/picture.h"

static int64_t read_last_run(struct picture *picture, int pid, int tid)
{
    int64_t ran_ns = UNKNOWN;
    struct span text;

    if (picture_read(picture, pid, tid, "sched", NULL, &text) == 0)
        procfs_parse_sched(text, &ran_ns);
    return ran_ns;
}

/* The monotonic time at which that CPU's clock read 0, or INT64_MIN. */
static int64_t measure_offset(struct picture *picture, int cpu)
{
    cpu_set_t before, only;

    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_getaffinity(0, sizeof before, &before) || sched_setaffinity(0, sizeof only, &only))
        return INT64_MIN;
    own_cpu_ns(); /* brings our own note up to date */
    int64_t ran_ns = read_last_run(picture, getpid(), gettid());
    int64_t now_ns = clock_now_ns();
    sched_setaffinity(0, sizeof before, &before);
    return ran_ns > 0 ? now_ns - ran_ns : INT64_MIN;
}

int64_t since_find(struct picture *picture, const struct seen_thread *thread)
{
    struct task_stat stat;
    struct span text;

    if (picture_avoids(picture, thread->process->pid) ||
        picture_read(picture, thread->process->pid, thread->tid, "stat", NULL, &text) ||
        procfs_parse_task_stat(text, &stat) || stat.cpu < 0 || stat.cpu >= CPU_SETSIZE)
        return UNKNOWN;
    int64_t *offset_ns = intmap_get(&picture->clock_offsets, stat.cpu);
    if (!offset_ns &&
        (offset_ns = intmap_add_new(&picture->clock_offsets, stat.cpu, sizeof(int64_t))))
        *offset_ns = measure_offset(picture, (int)stat.cpu);
    int64_t ran_ns = read_last_run(picture, thread->process->pid, thread->tid);
    if (!offset_ns || *offset_ns == INT64_MIN || ran_ns <= 0)
        return UNKNOWN;
    return clamp64(ran_ns + *offset_ns, 0, picture->now_ns);
}
