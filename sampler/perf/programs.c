/* --programs: names the processes that start and end between two samples.
 *
 * Such a process enters the tree as one that is already gone, with its CPU pending. From there it
 * is appended, and expected of its parent, like any other. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/perf/internal.h"

enum { LIVES_MAX = 20000, ATTACHED_EVENTS_MAX = 2048 };

/* What the records say of one process. They arrive in any order, from several buffers. */
struct life {
    struct link link;
    int pid, ppid;
    bool saw_fork, saw_exec, is_gone;
    int64_t cpu_ns, named_at_ns;
    char name[16];
};

static void refuse(struct tick *tick, int status)
{
    char scratch[128];

    if (status == PERF_NO_LOCKED_MEMORY)
        tick_warn(
            tick,
            "--programs is off, as this user has no locked memory left for perf's buffers (see "
            "ulimit -l and kernel.perf_event_mlock_kb); brief processes stay unattributed");
    else
        tick_warn(
            tick,
            "--programs is off, as the kernel refused perf events (%s%s); brief processes stay "
            "unattributed",
            strerror_r(-status, scratch, sizeof scratch),
            status == -EACCES || status == -EPERM ? "; see kernel.perf_event_paranoid" : "");
}

/* Each try starts over, so that all the buffers shrink alike. */
static void turn_on(struct tick *tick, int (*follow)(struct tick *, int64_t buffer_bytes))
{
    int64_t bytes = PERF_BUFFER_BYTES;
    int status;

    while ((status = follow(tick, bytes))) {
        perf_close(&programs_of(tick)->perf);
        if (status != PERF_NO_LOCKED_MEMORY || (bytes /= 2) < sysconf(_SC_PAGESIZE)) {
            refuse(tick, status);
            return;
        }
    }
    programs_of(tick)->is_on = true;
    if (bytes < PERF_BUFFER_BYTES)
        tick_note(tick,
                  "--programs had locked memory for buffers of only %d KiB, so a burst of exits is "
                  "more easily lost; see ulimit -l and kernel.perf_event_mlock_kb",
                  (int)(bytes / KIB));
}

/* Covers every command that this thread starts from now on. */
static int follow_launches(struct tick *tick, int64_t buffer_bytes)
{
    return perf_follow(&programs_of(tick)->perf, 0, 1, buffer_bytes);
}

static void programs_prepare_launch(struct tick *tick)
{
    if (tick->config->programs)
        turn_on(tick, follow_launches);
}

/* Only tasks started later inherit an event, so each thread that exists needs its own. */
static int follow_attached(struct tick *tick, int64_t buffer_bytes)
{
    struct perf *perf = &programs_of(tick)->perf;
    int64_t most = min64(ATTACHED_EVENTS_MAX, tick->files.budget - tick->files.held);
    int status = tick->files.is_ours ? 0 : -ENOTSUP;

    LIST_EACH (struct process, process, &tick->tree->processes, link) {
        for (struct thread *thread = process_first_thread(process); thread && !status;
             thread = thread_next(thread)) {
            status = (int64_t)perf->fd_count + perf_descriptors_per_thread(perf) > most
                         ? -EMFILE
                         : perf_follow(perf, thread->tid, max64(1, tick->tree->thread_count),
                                       buffer_bytes);
            status = status == -ESRCH ? 0 : status;
        }
    }
    return status;
}

static void forget(struct programs *programs, struct life *life)
{
    intmap_remove(&programs->by_pid, life->pid);
    list_remove(&programs->lives, &life->link);
    free(life);
}

static struct life *life_of(struct programs *programs, int pid)
{
    struct life *life = intmap_get(&programs->by_pid, pid);

    if (life || programs->lives.count >= LIVES_MAX ||
        !(life = intmap_add_new(&programs->by_pid, pid, sizeof *life)))
        return life;
    life->pid = pid;
    list_append(&programs->lives, &life->link);
    return life;
}

static void take_record(void *context, const struct perf_record *record)
{
    struct tick *tick = context;
    struct life *life = record->kind == PERF_LOST ? NULL : life_of(programs_of(tick), record->pid);

    if (!life) {
        programs_of(tick)->dropped += record->kind == PERF_LOST ? record->amount : 1;
    } else if (record->kind == PERF_FORK) {
        if (life->saw_fork) /* its pid came round again within one interval */
            *life = (struct life){.link = life->link, .pid = life->pid};
        life->saw_fork = true;
        life->ppid = record->ppid;
    } else if (record->kind == PERF_CPU_TIME) {
        life->cpu_ns += record->amount;
        programs_of(tick)->has_seen_exit = true;
    } else {
        life->saw_exec |= record->is_exec;
        if (record->time_ns >= life->named_at_ns)
            span_copy(record->name, life->name, sizeof life->name);
        life->named_at_ns = max64(life->named_at_ns, record->time_ns);
    }
}

static void programs_add_descriptors(struct tick *tick, struct buffer *fds)
{
    const struct perf *perf = &programs_of(tick)->perf;

    for (size_t i = 0; i < perf->buffer_count; i++)
        buffer_add(fds, &perf->buffers[i].fd, sizeof(int));
}

static bool programs_drain(struct tick *tick, int64_t now_ns)
{
    (void)now_ns;
    perf_drain(&programs_of(tick)->perf, take_record, tick);
    return false;
}

/* Gives a process that is gone what it used after it was last read, and its last name. */
static void complete(struct tick *tick, struct process *process, const struct life *life)
{
    int64_t tail_ns = life->cpu_ns - accounts_of(process)->own[ACCOUNT_CPU];

    if (process->was_zombie || process->predates_run)
        return;
    if (life->name[0])
        process_rename(tick, process, life->name);
    if (tail_ns > 0) {
        accounts_adjust(process, ACCOUNT_CPU, tail_ns, tail_ns);
        *tail_ns_of(process) += tail_ns;
    }
}

/* False while its parent is not in the tree, and still may come to be. */
static bool add_brief_process(struct tick *tick, const struct life *life)
{
    struct tree *tree = tick->tree;
    struct process *parent = intmap_get(&tree->by_pid, life->ppid);

    if (!parent && life->ppid != life->pid && intmap_get(&programs_of(tick)->by_pid, life->ppid))
        return false;
    programs_of(tick)->missing += life->saw_fork && life->cpu_ns == 0;
    if (!life->saw_fork || life->cpu_ns == 0)
        return true;
    struct process *process =
        process_add(tick, life->pid, parent ? parent : tree->reaper, !life->saw_exec);
    if (!process)
        return true;
    process_rename(tick, process, process->parent_name); /* a child that never execs keeps it */
    complete(tick, process, life);
    process_end(tick, process, PROCESS_GONE);
    return true;
}

/* Events end with the tasks that inherited them, so an open tree needs new ones after a restart. */
static void attach_after_restart(struct tick *tick)
{
    struct programs *programs = programs_of(tick);
    const struct process *first = tree_first_target(tick->tree);

    if (!first || first->state != PROCESS_LIVING || first->pid == programs->first_target ||
        tick->now_ns < programs->may_attach_ns)
        return;
    programs->first_target = first->pid;
    if (!programs->has_attached)
        return;
    programs->may_attach_ns = tick->now_ns + NS_PER_S;
    programs_drain(tick, tick->now_ns);
    perf_close(&programs->perf);
    programs->is_on = false;
    turn_on(tick, follow_attached);
}

static void programs_read(struct tick *tick)
{
    struct programs *programs = programs_of(tick);
    bool had_missing = programs->missing;

    if (!programs->has_attached && tick->config->programs && !tick->tree->reaper)
        turn_on(tick, follow_attached);
    if (programs->is_on && tick->tree->is_open)
        attach_after_restart(tick);
    programs->has_attached = true;
    if (!programs->is_on)
        return;
    /* A process's records are all written before it is gone, hence the second drain. */
    programs_drain(tick, tick->now_ns);
    LIST_EACH (struct life, life, &programs->lives, link)
        life->is_gone =
            !tree_find(tick->tree, life->pid) && kill(life->pid, 0) != 0 && errno == ESRCH;
    programs_drain(tick, tick->now_ns);

    for (size_t before = 0; before != programs->lives.count;) {
        before = programs->lives.count;
        LIST_EACH_SAFE (struct life, life, &programs->lives, link) {
            struct process *process = intmap_get(&tick->tree->by_pid, life->pid);
            if (process && process->state != PROCESS_LIVING)
                complete(tick, process, life);
            if (process ? process->state != PROCESS_LIVING
                        : life->is_gone && add_brief_process(tick, life))
                forget(programs, life);
        }
    }
    /* Linux's commit c418d8b4d7a4 brought these records back. */
    if (programs->missing && !had_missing && !programs->has_seen_exit)
        tick_warn(tick, "--programs can't name brief processes, as this kernel reports no CPU time "
                        "at an exit; Linux 6.19 and later do");
    tick->counts[M_LOST_EXITS] = max64(programs->dropped, programs->missing);
    stolen_time_discount(tick, host_of(tick));
}

static void programs_close(struct tick *tick)
{
    perf_close(&programs_of(tick)->perf);
    intmap_free_all(&programs_of(tick)->by_pid);
}

const struct source perf_source = {.state_bytes = sizeof(struct programs),
                                   .part_bytes = {sizeof(int64_t)},
                                   .close = programs_close,
                                   .prepare_launch = programs_prepare_launch,
                                   .read = programs_read,
                                   .add_descriptors = programs_add_descriptors,
                                   .drain = programs_drain};
