/* Tells whether the machine's latest forks can be the tree's, from the pids that they took.
 *
 * The fork counter moves for every process of the host, containers and all. Without this, each move
 * would cost a read of `children` for every thread that ran. */
#include <errno.h>
#include <signal.h>

#include "sampler/tasks/internal.h"

enum { PROBES_PER_READ = 16 }; /* what opening and reading a stat file costs */

int64_t newborns_read_last_pid(struct tick *tick)
{
    struct span text;
    int64_t pid = 0;

    if (proc_read(&tick->files, (struct proc_path){.name = "loadavg"}, &tasks_of(tick)->loadavg,
                  HOLD_IF_ANY, &text) == 0)
        procfs_parse_loadavg(text, &pid);
    return pid;
}

bool newborns_may_be_ours(struct tick *tick, int64_t most)
{
    struct tree *tree = tick->tree;
    int64_t *last_pids = tasks_of(tick)->last_pids;
    int64_t after = last_pids[1];
    struct task_stat stat;

    last_pids[1] = last_pids[0];
    last_pids[0] = most > 0 && tick->files.is_ours ? newborns_read_last_pid(tick) : 0;
    if (after == 0 || last_pids[0] < after || last_pids[0] - after > most)
        return true;
    for (int pid = (int)after + 1; pid <= last_pids[0]; pid++) {
        /* tgkill finds only a process's main thread. */
        if (tree_find(tree, pid) || (tgkill(pid, pid, 0) != 0 && errno == ESRCH))
            continue;
        most -= PROBES_PER_READ;
        if (most < 0 || proc_is_in_exec(&tick->files, pid) ||
            proc_read_stat(&tick->files, pid, &stat) || tree_find(tree, (int)stat.ppid))
            return true;
    }
    return false;
}
