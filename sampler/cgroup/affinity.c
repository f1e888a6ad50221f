/* The CPUs that the tree may run on. */
#include <sched.h>

#include "sampler/cgroup/internal.h"
#include "sampler/host/host.h"

enum { CPUS_MAX = 8192, PROCESSES_ASKED_MAX = 256 };

typedef cpu_set_t wide_cpu_set[CPUS_MAX / CPU_SETSIZE];

static void add_affinity(struct tick *tick, int pid, int tid, wide_cpu_set all)
{
    wide_cpu_set own;
    struct task_status status;
    struct span text;
    int64_t first, last;

    if (tick->files.is_ours) {
        if (sched_getaffinity(tid, sizeof own, own) == 0)
            CPU_OR_S(sizeof own, all, all, own);
    } else if (proc_read(&tick->files, (struct proc_path){.pid = pid, .name = "status"}, NULL,
                         HOLD_NEVER, &text) == 0 &&
               procfs_parse_status(text, &status) == 0) {
        while (span_next_range(&status.cpus_allowed, &first, &last))
            for (; first <= min64(last, CPUS_MAX - 1); first++)
                CPU_SET_S((size_t)first, sizeof own, all);
    }
}

/* The CPUs that any task may use, since a job often pins each to its own. */
void affinity_read(struct tick *tick)
{
    struct affinity *affinity = &limits_of(tick)->affinity;
    wide_cpu_set all = {0};
    int count = 0;
    int asked = 0;

    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        if (process->state == PROCESS_GONE)
            continue;
        add_affinity(tick, process->pid, process->pid, all);
        if (tick->files.is_ours && CPU_COUNT_S(sizeof all, all) < host_of(tick)->online)
            LIST_EACH (struct thread, thread, &process->warm, link)
                add_affinity(tick, process->pid, thread->tid, all);
        count = CPU_COUNT_S(sizeof all, all);
        if (count >= host_of(tick)->online || ++asked == PROCESSES_ASKED_MAX)
            break;
    }
    affinity->is_doubted = false;
    if (!count)
        return;
    affinity->cpus = count;
    affinity->usable_before = affinity->usable;
    affinity->usable = asked == PROCESSES_ASKED_MAX ? max64(count, host_of(tick)->online) : count;
    affinity->read_tick = tick->number;
}

int64_t cgroup_usable_cpus(const struct tick *tick)
{
    const struct affinity *affinity = &limits_of(tick)->affinity;

    if (!tick->files.is_ours) /* its times may be on another clock */
        return 0;
    /* One that has just been narrowed was wider for part of this sample. */
    return max64(affinity->usable,
                 affinity->read_tick == tick->number ? affinity->usable_before : 0);
}

void cgroup_doubt_usable_cpus(struct tick *tick)
{
    struct affinity *affinity = &limits_of(tick)->affinity;
    affinity->is_doubted = affinity->cpus < host_of(tick)->online;
}
