/* What the rest of the job does while a chain ends at a thread. A look sees every thread that may
 * be awake, so this is measured at each moment, and holds for a job of any number of phases. */
#include "sampler/waits/picture.h"

/* A program takes about this long to start, and faults its pages in all the while. A brief process
 * that has got to its work has stopped doing that. */
#define STARTING_RUN_NS (8 * NS_PER_MS)
#define PYTHON_STARTING_RUN_NS (30 * NS_PER_MS)
#define STARTING_NS_PER_FAULT (40 * NS_PER_US)

enum { CONTENDERS_CHECKED_MAX = 64 };

void manner_note_wait(struct picture *picture, struct seen_thread *thread)
{
    list_discard(&picture->contenders, &thread->contender_link);
    if (thread->wait.is_contended)
        list_append(&picture->contenders, &thread->contender_link);
}

/* A lock with no holder may be a signal, which a thread waits on for good. */
static int count_contenders(struct picture *picture)
{
    int checked = 0;

    LIST_EACH_SAFE (struct seen_thread, thread, &picture->contenders, contender_link) {
        if (checked++ == CONTENDERS_CHECKED_MAX)
            break;
        if (thread->is_gone ||
            !(thread->wait.tid || thread->wait.lead_count || thread_is_warm(picture, thread)))
            list_remove(&picture->contenders, &thread->contender_link);
    }
    return (int)picture->contenders.count;
}

struct company manner_survey(struct picture *picture, int ends)
{
    struct company company = {.ends = ends, .contenders = count_contenders(picture)};
    int awake = 0;

    LIST_EACH (struct seen_thread, thread, &picture->hot, hot_link) {
        if (thread->is_gone || thread->is_ours)
            continue;
        awake += thread_is_running(thread);
        company.working += thread->wait.state == WAIT_RUNNING;
        if (thread->wait.state == WAIT_GIL)
            thread->process->gil_wanted_look = picture->look;
    }
    /* Full cores are shared evenly, so the spinners' share of the threads is the time they waste.
     */
    company.is_crowded =
        picture->cpus && awake > picture->cpus && picture_random(picture, awake) >= company.working;
    return company;
}

static bool is_starting(struct picture *picture, const struct seen_thread *thread)
{
    struct task_stat stat;
    struct span text;

    if ((thread != thread->process->main && thread->process->is_known) ||
        thread->times.run_ns >=
            (thread->process->python ? PYTHON_STARTING_RUN_NS : STARTING_RUN_NS))
        return false;
    return picture_avoids(picture, thread->process->pid) ||
           picture_read(picture, thread->process->pid, thread->tid, "stat", NULL, &text) ||
           procfs_parse_task_stat(text, &stat) ||
           stat.minor_faults >= thread->times.run_ns / STARTING_NS_PER_FAULT;
}

enum manner manner_of(struct picture *picture, const struct company *company,
                      const struct visit *end, enum wait_state state)
{
    const struct seen_thread *thread = end->thread;
    bool is_awake = wait_state_is_awake(state);

    if (company->is_crowded)
        return MANNER_CROWDED;
    if (state == WAIT_STORAGE && thread->wait.is_sync)
        return MANNER_SYNCING;
    if (state == WAIT_NETWORK && end->end.is_restful)
        return MANNER_IDLE;
    if (thread->wait.is_contended ||
        (company->contenders >= company->ends && company->working < max64(2, picture->cpus)))
        return MANNER_LOCKED;
    /* A child that is gone before it can be read was brief too. */
    if (is_awake ? is_starting(picture, thread)
                 : state == WAIT_UNKNOWN && thread->wait.state == WAIT_CHILD)
        return MANNER_STARTING;
    if (is_awake && thread->process->gil_wanted_look == picture->look)
        return MANNER_GIL;
    return is_awake && company->working <= 1 ? MANNER_ALONE : MANNER_PLAIN;
}
