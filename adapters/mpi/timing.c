#include "timing.h"

#include <dlfcn.h>

/* An audit that finds more has met a page fault or lost the CPU, which few of its calls have. */
#define COST_MAX_NS (10 * NS_PER_US)

static void ignore_peers(struct mpi_awaited awaited)
{
    (void)awaited;
}

static struct mpi_lease *enter_plainly(const char *call, bool was_untimed)
{
    (void)was_untimed;
    mss_mpi_enter(call);
    return NULL;
}

static void ignore(void)
{
}

static void ignore_flag(bool flag)
{
    (void)flag;
}

struct mpi_hooks hooks = {.await = ignore_peers,
                          .enter_poll = enter_plainly,
                          .find_nothing = ignore,
                          .set_finalizing = ignore_flag};
struct mpi_lease no_lease;
int timing_holds = 1;
atomic_int timing_calls_to_audit = AUDIT_EVERY - 1;

static double untimed_cost_ns;

void timing_find_hooks(void)
{
    const void *(*find)(int version);

    *(void **)&find = dlsym(RTLD_DEFAULT, "mss_mpi_hooks");
    const struct mpi_hooks *found = find ? find(MPI_HOOKS_VERSION) : NULL;
    if (found)
        hooks = *found;
}

bool timing_open(void)
{
    if (hooks.sample_poll)
        timing_hold(-1);
    return !timing_holds;
}

void timing_set_untimed_cost(double ns)
{
    untimed_cost_ns = ns;
}

void timing_begin_audit(struct timing *timing, struct stamps *stamps, bool is_turn)
{
    if (!hooks.add_cost)
        return;
    *stamps = (struct stamps){0};
    timing->stamps = stamps;
    timing->is_turn = is_turn;
    timing_stamp(timing, FIRST);
    timing_stamp(timing, CLOCK_READ);
}

void timing_end_audit(const struct timing *timing)
{
    int64_t end_ns = clock_now_ns();
    const int64_t *at = timing->stamps->ns;
    struct poll *poll = timing->poll;

    if (!at[AFTER_MPI]) /* an error handler threw */
        return;
    /* Each span between two readings holds the time of one. */
    int64_t clock_ns = at[CLOCK_READ] - at[FIRST];
    int64_t own_ns = at[BEFORE_MPI] - at[CLOCK_READ] + end_ns - at[AFTER_MPI] - 2 * clock_ns;
    int64_t cost_ns = timing->is_turn ? AUDIT_EVERY * clamp64(own_ns, 0, COST_MAX_NS) : 0;

    if (timing->is_sample && poll->lease != &no_lease) {
        int64_t made = poll->lease->made;
        hooks.sample_poll(poll->lease, at[AFTER_MPI] - at[BEFORE_MPI] - clock_ns);
        cost_ns += (int64_t)((double)(made - poll->audited) * untimed_cost_ns);
        poll->audited = made;
    }
    hooks.add_cost(cost_ns + (STAMP_COUNT + 1) * min64(clock_ns, COST_MAX_NS));
}
