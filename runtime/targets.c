/* What the command may ask of the sampler, about the processes that it follows. */
#include <sys/wait.h>

#include "base/clock.h"
#include "runtime/live.h"

int live_add_target(struct live *live, int pid)
{
    return sampler_add_target(live->sampler, pid);
}

int live_follow_name(struct live *live, const char *glob)
{
    return sampler_follow_name(live->sampler, glob);
}

int live_follow_cgroup(struct live *live, const char *path)
{
    return sampler_follow_cgroup(live->sampler, path);
}

int live_next_target(struct live *live)
{
    return sampler_next_target(live->sampler);
}

int live_list_processes(struct live *live,
                        int (*visit)(void *context, int pid, char state, const char *name),
                        void *context)
{
    return sampler_list_processes(live->sampler, visit, context);
}

int live_attach(struct live *live)
{
    sampler_prime(live->sampler, clock_now_ns());
    return live_start(live, clock_now_ns());
}

void live_prepare_launch(struct live *live, int helper_pid, struct buffer *event_folders)
{
    sampler_prepare_launch(live->sampler, helper_pid);
    sampler_list_event_folders(live->sampler, event_folders);
}

int live_start_launched(struct live *live, int pid, int64_t start_ns)
{
    int status = sampler_add_launched(live->sampler, pid);
    return status ? status : live_start(live, start_ns);
}

int live_reap(struct live *live, int pid)
{
    int wait_status = 0;

    if (!live->is_sampling || sampler_reap(live->sampler, pid, &wait_status))
        waitpid(pid, &wait_status, __WALL);
    return wait_status;
}

void live_leave_job(struct live *live)
{
    outputs_flush(&live->outputs);
    sampler_close_events(live->sampler);
}
