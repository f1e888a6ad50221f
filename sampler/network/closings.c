/* The kernel tells us the final bytes of every TCP socket in the namespace, but not whose it was.
 * It is the job's if we knew it, or if it came to the job's listener. Of the others, those that may
 * be the job's are counted as unseen. */
#include <poll.h>

#include "sampler/network/internal.h"

/* A socket is freed a while after its owner has closed it. */
#define LINGER_NS NS_PER_S
#define LAST_WAIT_NS (50 * NS_PER_MS)

enum { CLOSINGS_PER_CHARGE = 64 };

struct hearing {
    struct tick *tick;
    int64_t cpu_ns, count;
};

static int64_t opened_by_ns(const struct tick *tick, const struct inet_socket *closed)
{
    return tick->now_ns - max64(closed->since_sent_ms, closed->since_received_ms) * NS_PER_MS;
}

static bool may_be_jobs(struct tick *tick, const struct inet_socket *closed)
{
    const struct network *network = network_of(tick);
    struct inet_id other_end = inet_id_reversed(&closed->id);
    bool is_jobs_client = intmap_get(&network->by_ends, inet_id_key(&other_end)) ||
                          (intmap_get(&network->by_port, closed->id.ends.idiag_dport) &&
                           find_listener(network_of(tick), &other_end) != UNKNOWN);

    /* A look would have found one that is old enough. */
    return tick->now_ns - network->ran_ns <= LINGER_NS &&
           opened_by_ns(tick, closed) >= network->caught_up_ns - LINGER_NS &&
           (!is_jobs_client || network->talks_to_itself);
}

static void take_stranger(struct tick *tick, const struct inet_socket *closed)
{
    struct network *network = network_of(tick);
    const struct job_socket *own = intmap_get(&network->by_port, closed->id.ends.idiag_sport);
    int64_t bytes = closed->sent_bytes + closed->received_bytes;

    if (bytes <= 0 || tick->number == 1 ||
        opened_by_ns(tick, closed) < tick->first_ns - LINGER_NS ||
        (!own && !may_be_jobs(tick, closed)))
        return;
    int64_t listener = find_listener(network, &closed->id);
    bool is_caught_up = !network->waiting.count && !network->has_new;

    if (own && !own->is_shared &&
        (listener == UNKNOWN || intmap_get(&network->by_inode, listener))) {
        job_socket_count(tick, &(struct job_socket){.id = closed->id, .is_accepted = true}, closed);
    } else if (own || listener == UNKNOWN || !is_caught_up) {
        network->unseen_bytes += bytes;
        network->unseen_connections++;
    }
}

static bool take_closing(void *context, const struct inet_socket *closed)
{
    struct hearing *hearing = context;
    struct tick *tick = hearing->tick;
    struct network *network = network_of(tick);
    struct job_socket *socket = job_socket_of(network, &closed->id);

    if (hearing->count == 0)
        hearing->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    stir(tick);
    if (!socket) {
        take_stranger(tick, closed);
    } else {
        /* An abortive close wipes the figures. */
        if (closed->sent_bytes < socket->counted[FLOW_SENT] ||
            closed->received_bytes < socket->counted[FLOW_RECEIVED])
            network->gap_ns = tick->now_ns;
        job_socket_count(tick, socket, closed);
        job_socket_close(tick, socket);
    }
    if (++hearing->count % CLOSINGS_PER_CHARGE)
        return true;
    hearing->cpu_ns = charge(network, WORK_CLOSINGS, hearing->cpu_ns);
    return pace_left_ns(&network->paces[WORK_CLOSINGS]);
}

/* While anyone listens, the kernel works for each closing. So in a flood we leave, until half of
 * the allowance is back. */
void closings_take(struct tick *tick)
{
    struct network *network = network_of(tick);
    const struct pace *pace = &network->paces[WORK_CLOSINGS];
    bool is_whole = false;

    if (network->job_ran)
        network->ran_ns = tick->now_ns;
    if (network->closings.fd_plus_one) {
        struct hearing hearing = {tick};
        is_whole = sockets_take_closings(&network->closings, take_closing, &hearing) == 0;
        if (hearing.count)
            charge(network, WORK_CLOSINGS, hearing.cpu_ns);
        if (!pace_left_ns(pace))
            sockets_close(&network->closings);
    } else if (pace_left_ns(pace) >= PACE_BURST_NS / 2) {
        sockets_hear_closings(&network->closings);
    }
    if (is_whole && network->closings.fd_plus_one)
        return;
    stir(tick);
    if (tick->now_ns - network->ran_ns <= LINGER_NS)
        network->gap_ns = tick->now_ns;
}

static bool has_missing(const struct network *network)
{
    LIST_EACH (struct job_socket, socket, &network->sockets[SOCKET_CONNECTION], link)
        if (socket->is_missing)
            return true;
    return false;
}

void closings_await(struct tick *tick)
{
    struct network *network = network_of(tick);
    int64_t deadline_ns = clock_now_ns() + LAST_WAIT_NS;

    for (int64_t left_ns; network->closings.fd_plus_one && has_missing(network) &&
                          (left_ns = deadline_ns - clock_now_ns()) > 0;) {
        poll(&(struct pollfd){network->closings.fd_plus_one - 1, POLLIN}, 1,
             (int)(left_ns / NS_PER_MS) + 1);
        closings_take(tick);
    }
    if (has_missing(network))
        network->gap_ns = tick->now_ns;
}
