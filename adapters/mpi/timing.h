/* Which calls are timed, and what measuring them costs.
 *
 * Polls that come very fast go untimed, under a lease from the library. Now and then a timed call
 * is audited: more clock readings tell the MPI's own time from ours. */
#pragma once

#include <mssample.h>

#include "base/clock.h"
#include "emit/mpi_hooks.h"
#include "host.h"

enum stamp { FIRST, CLOCK_READ, BEFORE_MPI, AFTER_MPI, STAMP_COUNT };
/* A prime, so that no loop shows only one of its calls. */
enum { AUDIT_EVERY = 61, IN_UNTIMED_POLL = 1 << 30 };

struct stamps {
    int64_t ns[STAMP_COUNT];
};

/* One kind of poll. */
struct poll {
    struct mpi_lease *lease;
    int64_t audited; /* what its lease had made by the last audit */
};

/* Of one call. */
struct timing {
    struct poll *poll;     /* or NULL */
    struct stamps *stamps; /* if it is audited */
    bool has_found;        /* a poll that completed something */
    bool is_ignored;       /* MPI made it, within an untimed poll */
    bool is_sample;        /* of a poll's own time */
    bool is_turn;          /* it stands for AUDIT_EVERY calls */
};

#pragma GCC visibility push(hidden) /* or each use would first load its address */
/* They do nothing where the job's libmssample has none. */
extern struct mpi_hooks hooks;
extern struct mpi_lease no_lease;
/* The reasons to time every poll: open calls, and large requests. Under MPI_THREAD_MULTIPLE it
 * stays 1, since another thread could be given a handle before an untimed poll had looked it up. */
extern int timing_holds;
/* Threads may overwrite each other's count, which only moves an audit. */
extern atomic_int timing_calls_to_audit;
#pragma GCC visibility pop

void timing_find_hooks(void);
/* True if polls may go untimed. */
bool timing_open(void);
void timing_set_untimed_cost(double ns);
void timing_begin_audit(struct timing *timing, struct stamps *stamps, bool is_turn);
void timing_end_audit(const struct timing *timing);

static inline void timing_hold(int change)
{
    if (!host.has_threads)
        timing_holds += change;
}

/* True if this poll goes untimed, until timing_end_skip. It is then counted. */
static inline bool timing_skip(const struct poll *poll)
{
    if (timing_holds)
        return false;
    struct mpi_lease *lease = poll->lease;
    int64_t made = atomic_load_explicit(&lease->made, memory_order_relaxed);

    if (made >= atomic_load_explicit(&lease->limit, memory_order_relaxed))
        return false;
    atomic_store_explicit(&lease->made, made + 1, memory_order_relaxed);
    timing_holds = IN_UNTIMED_POLL;
    return true;
}

static inline void timing_end_skip(const char *scope)
{
    (void)scope;
    timing_holds -= IN_UNTIMED_POLL;
}

static inline void timing_begin(struct timing *timing, struct stamps *stamps, const char *name,
                                struct poll *poll, bool was_untimed)
{
    if ((timing->is_ignored = timing_holds >= IN_UNTIMED_POLL / 2))
        return;
    int to_audit = atomic_load_explicit(&timing_calls_to_audit, memory_order_relaxed);

    atomic_store_explicit(&timing_calls_to_audit, to_audit ? to_audit - 1 : AUDIT_EVERY - 1,
                          memory_order_relaxed);
    timing->poll = poll;
    timing->is_sample = poll && !was_untimed && !timing_holds;
    if (!to_audit || (timing->is_sample && poll->lease->made != poll->audited))
        timing_begin_audit(timing, stamps, !to_audit);
    timing_hold(1);
    if (!poll) {
        mss_mpi_enter(name);
        return;
    }
    struct mpi_lease *lease = hooks.enter_poll(name, was_untimed);
    if (lease && !host.has_threads)
        poll->lease = lease;
}

static inline void timing_stamp(const struct timing *timing, enum stamp stamp)
{
    if (__builtin_expect(timing->stamps != NULL, 0))
        timing->stamps->ns[stamp] = clock_now_ns();
}

static inline void timing_end(const struct timing *timing, const char *group, int64_t sequence)
{
    if (timing->is_ignored)
        return;
    if (timing->poll && !timing->has_found)
        hooks.find_nothing();
    mss_mpi_leave(group, sequence);
    timing_hold(-1);
    if (timing->stamps)
        timing_end_audit(timing);
}
