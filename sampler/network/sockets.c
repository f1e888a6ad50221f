/* The job's sockets, from the scan that finds an inode until a moment after they close. */
#include <netinet/in.h>
#include <stdlib.h>

#include "sampler/network/internal.h"

#define CLOSED_KEPT_NS (2 * NS_PER_S)

struct listing {
    struct tick *tick;
    uint8_t outsiders_ports[(UINT16_MAX + 1) / 8]; /* a bit for each that another listens on */
};

static int64_t cookie_of(const struct inet_id *id)
{
    return (int64_t)((uint64_t)id->ends.idiag_cookie[1] << 32 | id->ends.idiag_cookie[0]);
}

struct job_socket *job_socket_of(const struct network *network, const struct inet_id *id)
{
    return intmap_get(&network->by_cookie, cookie_of(id));
}

struct job_socket *job_socket_add(struct tick *tick, int64_t inode)
{
    struct network *network = network_of(tick);
    struct job_socket *socket = intmap_add_new(&network->by_inode, inode, sizeof *socket);

    if (!socket) {
        tick->counts[M_FAILED_ALLOCATIONS]++;
        return NULL;
    }
    socket->inode = inode;
    list_append(&network->sockets[SOCKET_UNLISTED], &socket->link);
    network->has_new = true;
    network->found_ns = tick->now_ns;
    return socket;
}

static void set_kind(struct tick *tick, struct job_socket *socket, enum socket_kind kind)
{
    list_remove(&network_of(tick)->sockets[socket->kind], &socket->link);
    list_append(&network_of(tick)->sockets[kind], &socket->link);
    socket->kind = kind;
    socket->seen_ns = tick->now_ns;
}

void job_socket_close(struct tick *tick, struct job_socket *socket)
{
    set_kind(tick, socket, SOCKET_CLOSED);
}

static void unmap(struct intmap *map, int64_t key, const struct job_socket *socket)
{
    if (intmap_get(map, key) == socket)
        intmap_remove(map, key);
}

static void forget(struct network *network, struct job_socket *socket)
{
    list_remove(&network->sockets[socket->kind], &socket->link);
    unmap(&network->by_inode, socket->inode, socket);
    unmap(&network->by_cookie, cookie_of(&socket->id), socket);
    unmap(&network->by_ends, inet_id_key(&socket->id), socket);
    unmap(&network->by_port, socket->id.ends.idiag_sport, socket);
    free(socket);
}

/* TCP is also busy while the receiver puts off its acknowledgement, often by 40 ms. It does so for
 * a last segment or two, or for more once it has stopped reading, and then nothing is heard. */
static struct wire read_wire(struct job_socket *socket, const struct inet_socket *now)
{
    enum { DELAYED_SEGMENTS_MAX = 2, SILENCE_MS_MIN = 8 /* two of the kernel's ticks */ };
    int64_t refused_us = max64(0, now->refused_us - socket->refused_us);
    struct wire wire = {max64(0, now->busy_us - socket->busy_us - refused_us)};

    socket->busy_us = max64(socket->busy_us, now->busy_us);
    socket->refused_us += refused_us;
    wire.seen_busy = now->unacknowledged_bytes > 0 && refused_us <= wire.busy_us;
    wire.seen_full = wire.seen_busy &&
                     now->unacknowledged_bytes > DELAYED_SEGMENTS_MAX * now->segment_bytes &&
                     now->since_acknowledged_ms <= SILENCE_MS_MIN + now->shortest_trip_us / 1000;
    wire.shortest_trip_us =
        now->sent_bytes > 0 && now->shortest_trip_us < INT32_MAX ? now->shortest_trip_us : 0;
    return wire;
}

bool job_socket_count(struct tick *tick, struct job_socket *socket, const struct inet_socket *now)
{
    const int64_t totals[FLOW_COUNT] = {now->sent_bytes, now->received_bytes,
                                        now->retransmitted_bytes};
    int64_t grown[FLOW_COUNT];
    struct wire wire = read_wire(socket, now);
    bool is_busy = wire.busy_us > 0 && !socket->predates_run;
    bool has_grown = false;

    for (enum flow flow = 0; flow < FLOW_COUNT; flow++) {
        grown[flow] = max64(0, totals[flow] - socket->counted[flow]);
        socket->counted[flow] += grown[flow];
        has_grown |= grown[flow] > 0 && !socket->predates_run;
    }
    socket->predates_run = false;
    if (has_grown || is_busy)
        peers_book(tick, socket, grown, wire);
    return has_grown;
}

int64_t find_listener(struct network *network, const struct inet_id *id)
{
    struct inet_id wanted = inet_id_listener(id);
    struct inet_socket found = {0};

    return sockets_find(&network->diag, &wanted, &found) == 0 && found.is_listening ? found.inode
                                                                                    : UNKNOWN;
}

static bool is_outsiders_port(const struct listing *listing, uint16_t port)
{
    return listing->outsiders_ports[port / 8] >> port % 8 & 1;
}

/* A family's listeners come before its connections. */
static bool take_listed(void *context, const struct inet_socket *listed)
{
    struct listing *listing = context;
    struct network *network = network_of(listing->tick);
    struct job_socket *socket = intmap_get(&network->by_inode, listed->inode);
    uint16_t port = listed->id.ends.idiag_sport;

    if (!socket && listed->is_listening)
        listing->outsiders_ports[port / 8] |= (uint8_t)(1U << port % 8);
    /* Newer kernels also list those that are only bound. */
    if (!socket || !(listed->is_listening || listed->id.ends.idiag_dport) ||
        socket->kind >= SOCKET_CONNECTION)
        return true;
    socket->id = listed->id;
    socket->is_accepted = intmap_get(&network->by_port, port) || is_outsiders_port(listing, port);
    set_kind(listing->tick, socket, listed->is_listening ? SOCKET_LISTENER : SOCKET_CONNECTION);
    if (!intmap_put(&network->by_cookie, cookie_of(&socket->id), socket) ||
        !(listed->is_listening ? intmap_put(&network->by_port, port, socket)
                               : intmap_put(&network->by_ends, inet_id_key(&socket->id), socket)))
        listing->tick->counts[M_FAILED_ALLOCATIONS]++;
    struct inet_id other_end = inet_id_reversed(&socket->id);
    network->talks_to_itself |=
        !listed->is_listening && intmap_get(&network->by_ends, inet_id_key(&other_end));
    if (!network->has_tcp) /* what looking in vain has cost must not hold back what comes now */
        memset(network->paces, 0, sizeof network->paces);
    network->has_tcp = true;
    return true;
}

/* One that was not listed may connect later, so we try again, ever more seldom. */
static bool is_listing_due(const struct tick *tick)
{
    const struct network *network = network_of(tick);

    return network->has_new ||
           (network->sockets[SOCKET_UNLISTED].count && network->stirred_ns >= network->listed_ns &&
            (tick->is_last ||
             tick->now_ns - network->listed_ns > 2 * (network->listed_ns - network->found_ns)));
}

void job_sockets_list(struct tick *tick)
{
    struct network *network = network_of(tick);

    if (!is_listing_due(tick) ||
        !(tick->is_last || network->has_predating || pace_left_ns(&network->paces[WORK_LISTINGS])))
        return;
    struct listing listing = {tick};
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int status = sockets_each(&network->diag, AF_INET, IPPROTO_TCP, take_listed, &listing);

    if (status == 0)
        status = sockets_each(&network->diag, AF_INET6, IPPROTO_TCP, take_listed, &listing);
    charge(network, WORK_LISTINGS, cpu_ns);
    if (status) {
        network->gap_ns = tick->now_ns;
        return;
    }
    network->has_new = false;
    network->listed_ns = tick->now_ns;
    LIST_EACH_SAFE (struct job_socket, socket, &network->sockets[SOCKET_LISTENER], link) {
        socket->is_shared |= is_outsiders_port(&listing, socket->id.ends.idiag_sport);
        if (socket->seen_ns != tick->now_ns)
            job_socket_close(tick, socket);
    }
    LIST_EACH_SAFE (struct job_socket, socket, &network->sockets[SOCKET_UNLISTED], link) {
        socket->predates_run = false; /* it has moved nothing yet */
        if (tick->now_ns - socket->seen_ns > ABSENT_KEPT_NS)
            forget(network, socket);
    }
}

void job_sockets_forget_old(struct tick *tick)
{
    struct network *network = network_of(tick);

    LIST_EACH_SAFE (struct job_socket, socket, &network->sockets[SOCKET_CLOSED], link) {
        if (tick->now_ns - socket->seen_ns <= CLOSED_KEPT_NS)
            break;
        forget(network, socket);
    }
}

void job_sockets_free(struct network *network)
{
    intmap_free_all(&network->by_inode);
    intmap_free(&network->by_cookie);
    intmap_free(&network->by_ends);
    intmap_free(&network->by_port);
}
