/* What the files of cpu/ share. Reading adds to the `pending` fields, and appending takes from
 * them.
 */
#pragma once

#include "sampler/accounts/accounts.h"
#include "sampler/host/host.h"

struct cpu {
    struct buffer thread_ids;
    int64_t room_us; /* CPU that the machine has left in the sample being appended */
    bool knows_wait;
};

struct thread_cpu {
    struct held schedstat, stat;
    int64_t wait_ns;
    bool is_coarse; /* it has no schedstat, so its times are in clock ticks */
    bool wants_stat;
    int stat_patience;
    int64_t woke_tick;
    int64_t sleep_ticks; /* how long it last slept before it woke from cold */
    int64_t system_ns;   /* the estimated part of its run time */
    double system_share;
    int64_t stat_run_ns, stat_at_ns;

    int64_t run_pending_ns, system_pending_ns, wait_pending_ns;
    int64_t ran_samples[2]; /* the last two in which it ran, newest first */
    int64_t last_run_us;    /* in the newer one */
};

struct process_cpu {
    clockid_t clock;
    bool has_clock, has_coarse_threads, lost_main;
    bool lacks_threads; /* the last listing ran out of memory or descriptors */
    bool has_unlisted;  /* threads, of which the CPU so far has been put down to the process */
    bool expects_woken; /* the last sweep found one that had woken before */
    int64_t clock_ns;
    /* The cold threads start with those that never woke. From this one on come the others, the
     * longest asleep first. */
    struct link *first_woken;
    struct sweep {
        int64_t left;        /* cold threads still to read */
        int64_t least, most; /* bounds on the CPU that they have yet to explain */
    } sweep;
    struct link *sweep_next; /* NULL: the first cold thread */
    int64_t sweep_due_ns;    /* until then, a sweep for very little CPU is put off */
    int64_t forks_at_listing, forks_at_stat, found_ns, listed_ns;
    int64_t inspected_cpu_ns, inspected_ns;
    double system_share;
};

DEFINE_STATE(state_of, struct cpu, SOURCE_CPU)
DEFINE_PART(cpu_of, struct process_cpu, process, OF_PROCESS, SOURCE_CPU)
DEFINE_PART(times_of, struct thread_cpu, thread, OF_THREAD, SOURCE_CPU)

/* The part of its CPU clock that has been found in its threads, or put down to ones now gone. */
static inline int64_t seen_ns(const struct process *process)
{
    return accounts_of(process)->own[ACCOUNT_CPU];
}

/* Even a main thread that has exited stays until its process is waited for. The clock and the task
 * folder may by now be another process's, with the same pid. */
static inline bool process_is_gone(const struct process *process)
{
    return cpu_of(process)->has_clock && cpu_of(process)->lost_main;
}

static inline bool thread_has_woken(const struct thread *thread)
{
    return times_of(thread)->sleep_ticks || thread->runs > 1;
}

/* threads.c. Brings its run and wait times up to date, or ends it. */
void thread_read(struct tick *tick, struct thread *thread);
/* Adopts every thread that is not known yet. */
void threads_list_all(struct tick *tick, struct process *process);
/* Likewise, but in a storm only those that have lasted. */
void threads_list(struct tick *tick, struct process *process);
/* Rereads the names and the user/system split of the threads that are due for it. True if the main
 * thread was one, with its stat in *main_stat. */
bool threads_read_stats(struct tick *tick, struct process *process, struct task_stat *main_stat);
void thread_forget_past(struct thread *thread);
void cpu_on_thread(struct tick *tick, struct thread *thread, const struct news *news);

/* sweep.c. Brings run and wait times up to date, and finds threads that started or ended. `cpu_ns`
 * is the process's CPU time where it has no clock. False if the process is gone. */
bool sweep_process(struct tick *tick, struct process *process, int64_t cpu_ns);

/* append.c */
void cpu_append(struct tick *tick);
