/* A rank's MPI figures, from the calls that the adapter reports. docs/recording.md lists the rows.
 */
#include "emit/mpi.h"

#include <errno.h>
#include <stdlib.h>

#include "api/mssample.h"
#include "base/clock.h"
#include "base/sized.h"
#include "emit/mpi_open.h"
#include "emit/mpi_polls.h"
#include "emit/mpi_traffic.h"

#define GLOBAL "Global"
#define LONG_CALL_NS (100 * NS_PER_US)

enum { TRANSFERS_MAX = 32, SPINS_MAX = 200 };

struct total {
    struct shared_counter counter;
    bool is_running; /* one thread at a time can let a row's time run */
    struct mpi_openings openings;
    struct mpi_poll *poll; /* if it is one */
};

struct transfer {
    const char *call; /* NULL for the one that is being measured */
    int kind, peer;
    int64_t bytes;
};

/* Only `is_locked` may be touched without the lock. */
static struct {
    atomic_bool is_locked;
    bool has_ended;
    struct mpi_regions regions;
    struct mpi_polls polls;
    struct mpi_streak streak;
    struct shared_counter cost;
    int64_t step_origin_ns; /* of the time in MPI */
    struct intmap calls;    /* of totals, by their names' addresses */
    struct mpi_traffic traffic;
} rank;

static _Thread_local struct caller {
    bool is_observer, holds_lock;
    unsigned depth;   /* of MPI calls, since MPI makes some of its own */
    const char *name; /* of the call that is being measured, or NULL */
    struct total *total;
    bool runs_total, found_nothing;
    struct mpi_opening *opening;
    struct mpi_awaited awaited;
    int64_t start_ns, bytes;
    unsigned transfer_count;
    struct transfer transfers[TRANSFERS_MAX];
    struct mpi_region *regions[QUEUE_DEPTH_MAX];
} caller;

atomic_int mpi_pid;
/* An untimed poll is counted whichever thread makes it, so then all are timed. */
static atomic_bool has_observer;

/* Hides where it came from, or the compiler would call __tls_get_addr at each use. */
static inline struct caller *this_caller(void)
{
    struct caller *self = &caller;

    __asm__("" : "+r"(self));
    return self;
}

/* It is held for nanoseconds, twice in every MPI call, where a mutex would cost twice as much.
 * False before mss_mpi_init, in a forked child, and in a signal handler that interrupted it. */
static inline bool lock(struct caller *self)
{
    int pid = atomic_load_explicit(&mpi_pid, memory_order_acquire);

    if (!pid || pid != listeners->pid || self->holds_lock)
        return false;
    self->holds_lock = true;
    atomic_signal_fence(memory_order_seq_cst);
    for (int spins = 0; atomic_exchange_explicit(&rank.is_locked, true, memory_order_acquire);)
        if (++spins > SPINS_MAX)
            clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 1}, NULL);
    return true;
}

static inline void unlock(struct caller *self)
{
    atomic_store_explicit(&rank.is_locked, false, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    self->holds_lock = false;
}

__attribute__((cold)) static struct total *make_total(const char *name)
{
    static struct total unseen;
    struct total *total = intmap_add_new(&rank.calls, (intptr_t)name, sizeof *total);

    if (!total) {
        shared_counters_refuse();
        return &unseen;
    }
    shared_counter_make(&total->counter, "mpi.call", name, UNKNOWN);
    return total;
}

static inline struct total *total_of_call(const char *name)
{
    struct total *total = intmap_get(&rank.calls, (intptr_t)name);

    return total ? total : make_total(name);
}

/* The time at which a region or step may begin, end or be read. */
static int64_t settle(void)
{
    int64_t now_ns = clock_now_ns();

    mpi_polls_settle(&rank.polls, &rank.regions, now_ns);
    return now_ns;
}

int mss_mpi_init(const char *library, int world_rank, int world_size)
{
    static atomic_flag was_called = ATOMIC_FLAG_INIT;

    if (!library || world_rank < 0 || world_rank >= world_size)
        return error_set(-EINVAL, "MPI needs a name, and a rank that is in its world");
    if (!mss_is_listening())
        return error_set(-ENOTCONN, "no sampler listens");
    if (atomic_flag_test_and_set(&was_called) || !shared_counters_open())
        return error_set(-EALREADY, "MPI has been measured in this process before");
    shared_counter_note("mpi.world", library, world_rank, world_size);
    shared_counter_make(&rank.cost, "mpi.cost", "", UNKNOWN);
    mpi_regions_begin(&rank.regions, GLOBAL, settle());
    rank.polls.are_all_timed = has_observer;
    mpi_pid = listeners->pid;
    return 0;
}

static void end_regions(int64_t now_ns)
{
    while (rank.regions.open) {
        struct mpi_region *region = rank.regions.open;
        if (region->openers == 1 && strcmp(region->name, GLOBAL) != 0)
            shared_counter_note("mpi.unclosed", region->name, UNKNOWN, 1);
        mpi_regions_end(&rank.regions, region, false, now_ns);
    }
}

int mss_mpi_finalize(void)
{
    /* The last step is often left open. */
    events_send_step_comm(mpi_turn_step());
    if (!lock(&caller))
        return 0;
    if (!rank.has_ended) {
        end_regions(settle());
        mpi_streak_end(&rank.streak);
        shared_counter_note("mpi.finalized", "", UNKNOWN, 1);
    }
    rank.has_ended = true;
    unlock(&caller);
    return 0;
}

__attribute__((always_inline)) static inline void open_call(struct caller *self, const char *call,
                                                            int64_t count)
{
    struct total *total = total_of_call(call);

    self->name = call;
    self->bytes = UNKNOWN;
    self->awaited = (struct mpi_awaited){0};
    self->found_nothing = false;
    self->start_ns = clock_now_ns();
    self->total = total;
    self->opening = mpi_opening_take(&total->openings, call, self->start_ns);
    self->runs_total = !total->is_running;
    total->is_running = true;
    shared_counter_add(&total->counter, count, 0, 0);
    if (self->runs_total)
        shared_counter_start(&total->counter, self->start_ns);
    mpi_regions_enter(&rank.regions, count, self->start_ns);
}

int mss_mpi_enter(const char *call)
{
    struct caller *self = this_caller();

    if (self->depth++ || self->is_observer || !call || !lock(self))
        return 0;
    if (rank.streak.of)
        mpi_streak_end(&rank.streak);
    if (!rank.has_ended)
        open_call(self, call, 1);
    unlock(self);
    return 0;
}

/* They share the call's time equally. */
static void book_transfers(struct caller *self, int64_t ns)
{
    ns = self->transfer_count > 1 ? ns / self->transfer_count : ns;
    for (unsigned i = 0; i < self->transfer_count; i++) {
        const struct transfer *moved = &self->transfers[i];
        int64_t bytes = moved->bytes;
        struct total *asker = moved->call ? total_of_call(moved->call) : self->total;
        shared_counter_add(&asker->counter, 0, 0, bytes);
        mpi_traffic_add(&rank.traffic, moved->kind, moved->peer, ns, bytes);
    }
    self->transfer_count = 0;
}

int mss_mpi_add_bytes(const char *call, int kind, int peer, int64_t bytes)
{
    struct caller *self = this_caller();

    if (self->depth != 1 || !self->name || bytes < 0)
        return 0;
    if (self->transfer_count == TRANSFERS_MAX) {
        if (!lock(self))
            return 0;
        book_transfers(self, 0);
        unlock(self);
    }
    self->transfers[self->transfer_count++] = (struct transfer){call, kind, peer, bytes};
    self->bytes = add_known(self->bytes, bytes);
    return 0;
}

int mss_mpi_leave(const char *group, int64_t sequence)
{
    struct caller *self = this_caller();
    const char *name = self->name;

    if (!self->depth || --self->depth || !name)
        return 0;
    self->name = NULL;
    if (!lock(self))
        return 0;
    int64_t now_ns = clock_now_ns();
    if (self->runs_total) {
        shared_counter_stop(&self->total->counter, now_ns);
        self->total->is_running = false;
    } else {
        shared_counter_add(&self->total->counter, 0, now_ns - self->start_ns, 0);
    }
    mpi_opening_return(&self->total->openings, self->opening);
    if (self->found_nothing)
        mpi_streak_extend(&rank.streak, &self->total->openings, name, self->awaited, now_ns);
    else if (rank.streak.of)
        mpi_streak_end(&rank.streak);
    mpi_regions_leave(&rank.regions, now_ns);
    if (self->transfer_count)
        book_transfers(self, now_ns - self->start_ns);
    unlock(self);
    if (sequence >= 0 || now_ns - self->start_ns >= LONG_CALL_NS)
        events_send_mpi_call(name, group, sequence, self->bytes, self->start_ns, now_ns);
    return 0;
}

void mpi_begin_region(unsigned depth, const char *name)
{
    struct caller *self = this_caller();
    int saved_errno = errno;

    if (depth >= QUEUE_DEPTH_MAX || self->is_observer || strcmp(name, GLOBAL) == 0 || !lock(self))
        return;
    if (!rank.has_ended)
        self->regions[depth] = mpi_regions_begin(&rank.regions, name, settle());
    unlock(self);
    errno = saved_errno;
}

void mpi_end_region(unsigned depth, bool is_cancelled)
{
    struct caller *self = this_caller();

    if (depth >= QUEUE_DEPTH_MAX || !self->regions[depth] || !lock(self))
        return;
    if (!rank.has_ended)
        mpi_regions_end(&rank.regions, self->regions[depth], is_cancelled, settle());
    self->regions[depth] = NULL;
    unlock(self);
}

int64_t mpi_turn_step(void)
{
    int64_t ns = UNKNOWN;

    if (!lock(&caller))
        return UNKNOWN;
    if (!rank.has_ended) {
        ns = mpi_regions_time_in_mpi(&rank.regions, settle()) - rank.step_origin_ns;
        rank.step_origin_ns += ns;
    }
    unlock(&caller);
    return ns;
}

int mss_thread_observer(void)
{
    caller.is_observer = true;
    has_observer = true;
    if (lock(&caller)) {
        mpi_polls_stop(&rank.polls);
        unlock(&caller);
    }
    return 0;
}

int mss_mpi_get_region(const char *name, mss_mpi_region *region)
{
    int status = sized_check(region, SIZE_THROUGH(mss_mpi_region, mpi_calls));

    if (status)
        return status;
    if (!lock(&caller))
        return error_set(-ENOTCONN, "MPI is not being measured: run under mssample --mpi, and "
                                    "ask after MPI_Init");
    name = name ? name : GLOBAL;
    const struct mpi_region *found = mpi_regions_find(&rank.regions, name);
    struct mpi_figures sum =
        found ? mpi_regions_read(&rank.regions, found, settle()) : (struct mpi_figures){0};
    unlock(&caller);
    if (!sum.entries)
        return error_set(-ENOENT, "no region '%s' has begun since MPI_Init", name);
    mss_mpi_region figures = {sizeof figures, sum.entries,
                              sum.elapsed_ns, sum.elapsed_ns - sum.mpi_ns,
                              sum.mpi_ns,     sum.calls};
    sized_fill(region, &figures, sizeof figures);
    return 0;
}

static void await(struct mpi_awaited awaited)
{
    struct caller *self = this_caller();

    if (self->depth == 1 && self->name)
        mpi_opening_await(self->opening, self->awaited = awaited);
}

static struct mpi_lease *enter_poll(const char *call, bool was_untimed)
{
    struct caller *self = this_caller();
    struct mpi_poll *poll = NULL;

    if (self->depth++ || self->is_observer || !lock(self))
        return NULL;
    if (!rank.has_ended) {
        open_call(self, call, !was_untimed);
        struct total *total = self->total;
        if (!total->poll && (total->poll = malloc(sizeof *poll)))
            *total->poll = (struct mpi_poll){.call = call, .total = &total->counter};
        if ((poll = total->poll))
            mpi_polls_renew(&rank.polls, poll, &rank.regions, self->start_ns);
    }
    unlock(self);
    return poll ? &poll->lease : NULL;
}

static void find_nothing(void)
{
    struct caller *self = this_caller();

    self->found_nothing |= self->depth == 1;
}

static void sample_poll(struct mpi_lease *lease, int64_t ns)
{
    if (!lock(&caller))
        return;
    mpi_poll_sample((struct mpi_poll *)lease, ns);
    unlock(&caller);
}

static void add_cost(int64_t ns)
{
    if (!lock(&caller))
        return;
    shared_counter_add(&rank.cost, 0, ns, 0);
    unlock(&caller);
}

static void set_finalizing(bool is_finalizing)
{
    static struct mpi_openings openings;
    static struct mpi_opening *opening;

    if (!lock(&caller))
        return;
    mpi_opening_return(&openings, opening);
    opening = is_finalizing ? mpi_opening_take(&openings, "MPI_Finalize", clock_now_ns()) : NULL;
    unlock(&caller);
}

const void *mss_mpi_hooks(int version)
{
    static const struct mpi_hooks hooks = {await,       enter_poll, find_nothing,
                                           sample_poll, add_cost,   set_finalizing};

    return version == MPI_HOOKS_VERSION ? &hooks : NULL;
}
