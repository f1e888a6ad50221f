/* Asks the kernel about the sockets of our network namespace, through sock_diag. That needs no
 * privilege. Each call returns 0 or a negative errno.
 *
 * For a TCP socket's figures the kernel takes its lock, which a task may hold for ever in a send()
 * from a file that is mapped on a dead mount. So a tick must set `skips_figures`. */
#pragma once

#include <linux/inet_diag.h>

#include "base/span.h"

enum { ADDRESS_TEXT_MAX = 64, SOCKET_PATH_MAX = 109 };

/* Zeroed memory is one that is not open yet. Only one thread may use it. */
struct sockets {
    int fd_plus_one;
    uint32_t sequence;
    bool skips_figures; /* they are all UNKNOWN */
};

/* All that the kernel needs to find one at once. */
struct inet_id {
    uint8_t family, protocol;
    struct inet_diag_sockid ends;
};

struct inet_socket {
    struct inet_id id;
    int64_t inode; /* 0 until it is accepted, and once it is closed */
    bool is_listening, is_connecting;
    /* Of TCP's payload; UNKNOWN where the kernel is too old. What is sent again counts once. The
     * other end's FIN counts as a byte received, if any data was. */
    int64_t sent_bytes, received_bytes, retransmitted_bytes;
    /* How long it has had data under way, in all, and the part in which the other end was full. */
    int64_t busy_us, refused_us;
    int64_t unacknowledged_bytes, segment_bytes; /* the first with what waits to be sent */
    int64_t shortest_trip_us, since_acknowledged_ms;
    int64_t since_sent_ms, since_received_ms;
};

struct unix_socket {
    int64_t peer_inode; /* or 0 */
    bool is_listening;
    bool is_unaccepted;         /* it is connected, but the other end is nobody's yet */
    char path[SOCKET_PATH_MAX]; /* may be empty; an abstract one begins with @ */
};

/* Whether the kernel will tell of TCP sockets at all. */
int sockets_probe(struct sockets *sockets);
/* Every one that a process may hold, until `visit` returns false. It walks the kernel's whole
 * table, which takes a millisecond on a large machine. */
int sockets_each(struct sockets *sockets, int family, int protocol,
                 bool (*visit)(void *context, const struct inet_socket *), void *context);
/* -ENOENT if there is none. Where there is no such connection, it may give the port's listener. */
int sockets_find(struct sockets *sockets, const struct inet_id *id, struct inet_socket *out);
int sockets_find_unix(struct sockets *sockets, int64_t inode, struct unix_socket *out);
/* The listener in whose queue an unaccepted socket waits. It walks the kernel's whole table. */
int sockets_find_unix_listener(struct sockets *sockets, int64_t inode, int64_t *listener_inode);
void sockets_close(struct sockets *sockets);

/* From now on the kernel tells `closings` of each TCP socket that it frees, whoever had it, with
 * its final figures and no inode. Ask nothing else through it. */
int sockets_hear_closings(struct sockets *closings);
/* Visits those that are waiting, until `visit` returns false. -ENOBUFS if some were lost. */
int sockets_take_closings(struct sockets *closings,
                          bool (*visit)(void *context, const struct inet_socket *), void *context);

/* From /proc/net/sockstat. */
struct socket_counts {
    int64_t all_kinds, tcp_in_use, tcp_made;
};

int procfs_parse_sockstat(struct span text, struct socket_counts *out);

/* The id that its other end has, if that is on this machine. */
struct inet_id inet_id_reversed(const struct inet_id *id);
/* The id of the listener on its own address and port. */
struct inet_id inet_id_listener(const struct inet_id *id);

/* The same for the same ends, whether IPv4 is written as itself or mapped into IPv6. */
int64_t inet_id_key(const struct inet_id *id);

struct address_text {
    char text[ADDRESS_TEXT_MAX]; /* "192.0.2.7:9000" or "[2001:db8::1]:9000" */
};

struct address_text inet_own_address(const struct inet_id *id);
struct address_text inet_peer_address(const struct inet_id *id);
/* With no port. */
struct address_text inet_own_host(const struct inet_id *id);
struct address_text inet_peer_host(const struct inet_id *id);
