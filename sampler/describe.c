/* What is read apart from the samples: the run's host, command and rank, and our own peak. */
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "sampler/cgroup/cgroup.h"
#include "sampler/ranks/ranks.h"
#include "sampler/reader/reader.h"
#include "store/command.h"

static struct placement find_own_placement(void)
{
    struct buffer env = {0};

    for (char **entry = environ; entry && *entry; entry++)
        buffer_add(&env, *entry, strlen(*entry) + 1);
    struct placement placement = ranks_find(buffer_span(&env));
    buffer_free(&env);
    return placement;
}

static bool read_target(struct tick *tick, int pid, const char *name, struct span *text)
{
    return pid && reader_read(tick, pid, 0, name, text) == 0;
}

/* An open tree has no one command, so the flag that chose it stands for that. */
static bool describe_choice(struct tick *tick, struct run *run)
{
    const char *path = cgroup_followed_path(tick);

    return run_add_argument(run, span_from(path ? "--cgroup" : "--name")) &&
           (!tick->config->arguments ||
            run_add_argument(run, span_from(path ? path : tree_first_name(tick))));
}

void sampler_describe_run(struct sampler *sampler, struct run *run)
{
    struct tick *tick = sampler_tick(sampler);
    int target_pid = tree_first_added_pid(tick);
    struct placement placement = {.rank = UNKNOWN};
    struct utsname machine;
    struct span text;

    if (uname(&machine) == 0)
        text_clean(span_from(machine.nodename), run->host, sizeof run->host);
    run->pid = target_pid ? target_pid : getpid();
    if (target_pid != tick->files.own_pid && read_target(tick, target_pid, "environ", &text))
        placement = ranks_find(text);
    if (placement.rank == UNKNOWN)
        placement = find_own_placement();
    run->rank = placement.rank;
    run->world_size = placement.world_size;
    run->job = placement.job;
    if (tick->tree->is_open)
        tick->counts[M_FAILED_ALLOCATIONS] += !describe_choice(tick, run);
    else if (read_target(tick, target_pid, "cmdline", &text))
        tick->counts[M_FAILED_ALLOCATIONS] +=
            !run_add_command(run, command_unpadded(text), tick->config->arguments);
}

/* ru_maxrss would report whatever launched us. */
int64_t sampler_own_peak(struct sampler *sampler)
{
    struct task_status status;
    struct span text;

    if (proc_read(&sampler_tick(sampler)->files, (struct proc_path){.name = "/proc/self/status"},
                  NULL, HOLD_NEVER, &text) ||
        procfs_parse_status(text, &status))
        return UNKNOWN;
    return status.high_water_bytes;
}
