#include "emit/mpi_polls.h"

/* Timing a poll takes about 130 ns, which is 3% of this. */
#define FAST_PERIOD_NS (4 * NS_PER_US)
/* No small message takes longer, so the thread must have lost its CPU. */
#define SAMPLE_MAX_NS (20 * NS_PER_US)

/* A lease and its timed poll make a prime, so that no loop shows only one of its polls. */
enum { WINDOW_POLLS = 256, LEASE_POLLS = 1020, MEAN_OVER = 8 };

void mpi_poll_sample(struct mpi_poll *poll, int64_t ns)
{
    double sample = (double)clamp64(ns, 1, SAMPLE_MAX_NS);

    poll->mean_ns += (sample - poll->mean_ns) / (poll->mean_ns > 0 ? MEAN_OVER : 1);
}

static int64_t useful_ns(const struct mpi_regions *regions, int64_t now_ns)
{
    return now_ns - mpi_regions_time_in_mpi(regions, now_ns);
}

/* An estimate never takes more time than there was, in its stretch or in any region or step. */
static void book(const struct mpi_polls *polls, struct mpi_poll *poll, struct mpi_regions *regions,
                 int64_t now_ns)
{
    int64_t count = atomic_load_explicit(&poll->lease.made, memory_order_relaxed) - poll->booked;

    if (count) {
        int64_t room_ns =
            min64(now_ns - poll->booked_at_ns, useful_ns(regions, now_ns) - polls->useful_ns);
        int64_t ns = min64((int64_t)((double)count * poll->mean_ns), room_ns);
        shared_counter_add(poll->total, count, ns, 0);
        shared_counter_add(&poll->sampled, count, ns, 0);
        mpi_regions_add(regions, count, ns);
        poll->booked += count;
        poll->window_polls += count;
    }
    poll->booked_at_ns = now_ns;
}

static void grant(struct mpi_polls *polls, struct mpi_poll *poll)
{
    if (!poll->lease.limit) {
        shared_counter_make(&poll->sampled, "mpi.sampled", poll->call, UNKNOWN);
        poll->next = polls->leased;
        polls->leased = poll;
    }
    atomic_store_explicit(&poll->lease.limit, poll->booked + LEASE_POLLS, memory_order_relaxed);
}

void mpi_polls_renew(struct mpi_polls *polls, struct mpi_poll *poll, struct mpi_regions *regions,
                     int64_t now_ns)
{
    book(polls, poll, regions, now_ns);
    if (++poll->window_polls < WINDOW_POLLS || poll->booked < poll->lease.limit)
        return;
    if (!polls->are_all_timed && poll->mean_ns > 0 &&
        now_ns - poll->window_start_ns < poll->window_polls * FAST_PERIOD_NS)
        grant(polls, poll);
    poll->window_polls = 0;
    poll->window_start_ns = now_ns;
}

void mpi_polls_settle(struct mpi_polls *polls, struct mpi_regions *regions, int64_t now_ns)
{
    for (struct mpi_poll *poll = polls->leased; poll; poll = poll->next)
        book(polls, poll, regions, now_ns);
    polls->useful_ns = useful_ns(regions, now_ns);
}

void mpi_polls_stop(struct mpi_polls *polls)
{
    polls->are_all_timed = true;
    for (struct mpi_poll *poll = polls->leased; poll; poll = poll->next)
        poll->lease.limit = 0;
}
