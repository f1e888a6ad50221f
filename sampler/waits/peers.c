/* Who is at the other end of a socket, and whether anything is expected of them. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>

#include "sampler/waits/picture.h"

enum { STREAM_PAUSE_MS = 2000, PROTOCOL_NAME_MAX = 32 };

struct connection {
    int family, protocol; /* 0 if it is of no kind that we can look up */
    bool has_id, is_unlisted, is_accepted, is_streaming, has_answer;
    struct inet_id id;
    int64_t peer_inode;
    int64_t sent_bytes, received_bytes;
};

static int64_t key_of_socket(int64_t inode)
{
    char link[LINK_TEXT_MAX];

    snprintf(link, sizeof link, "socket:[%lld]", (long long)inode);
    return inode ? intmap_text_key(link) : 0;
}

static struct connection *connection_of(struct picture *picture, int tid, int fd, int64_t inode)
{
    struct connection *connection = intmap_get(&picture->connections, inode);
    char path[64], name[PROTOCOL_NAME_MAX] = "";

    if (connection ||
        !(connection = intmap_add_new(&picture->connections, inode, sizeof *connection)))
        return connection;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    getxattr(path, "system.sockprotoname", name, sizeof name - 1);
    connection->protocol = strncmp(name, "TCP", 3) == 0   ? IPPROTO_TCP
                           : strncmp(name, "UDP", 3) == 0 ? IPPROTO_UDP
                                                          : 0;
    connection->family = strncmp(name, "UNIX", 4) == 0 ? AF_UNIX
                         : !connection->protocol       ? 0
                         : strstr(name, "v6")          ? AF_INET6
                                                       : AF_INET;
    return connection;
}

/* Threads go on with the work that a listener or an accepted connection brought. */
static void add_idle(struct wait *wait, int64_t key, const char *address)
{
    char on[sizeof "requests on " + SOCKET_PATH_MAX];

    snprintf(on, sizeof on, "requests on %s", address);
    wait_add_lead(wait, (struct lead){key, SIDE_ANY, WAIT_NETWORK, RANK_IDLE, .is_restful = true},
                  on);
    wait->reach |= REACH_SIBLINGS | REACH_CHILDREN;
    wait->is_open = true;
}

/* Until a connection is accepted, its listener stands for its other end. 0 if that is unknown. */
static int64_t find_unix_listener(struct picture *picture, struct connection *connection,
                                  int64_t inode)
{
    int64_t before_ns = own_cpu_ns();

    if (!connection->peer_inode && allowance_is_left(picture, picture->dumps)) {
        sockets_find_unix_listener(&picture->sockets, inode, &connection->peer_inode);
        allowance_spend(picture, &picture->dumps, before_ns);
    }
    return connection->peer_inode;
}

static void note_listener(struct picture *picture, const char *path, int64_t inode)
{
    int64_t *key = intmap_get(&picture->listeners, intmap_text_key(path));

    if (key || (key = intmap_add_new(&picture->listeners, intmap_text_key(path), sizeof *key)))
        *key = key_of_socket(inode);
}

static void explain_unix(struct picture *picture, struct wait *wait, struct watch watch,
                         struct connection *connection, int64_t inode, bool is_alone)
{
    struct unix_socket own, peer = {0};

    if (sockets_find_unix(&picture->sockets, inode, &own)) { /* in another network namespace */
        wait_add_lead(wait, (struct lead){.state = WAIT_NETWORK, .rank = RANK_IDLE}, NULL);
        wait->reach |= REACH_SIBLINGS | REACH_CHILDREN | REACH_RELATIVES;
        return;
    }
    if (own.is_listening && *own.path)
        note_listener(picture, own.path, inode);
    if (own.is_listening || (*own.path && !watch.is_write)) {
        add_idle(wait, key_of_socket(own.peer_inode), own.path);
        return;
    }
    if (own.is_unaccepted && !(own.peer_inode = find_unix_listener(picture, connection, inode)))
        wait->reach |= REACH_SIBLINGS | REACH_CHILDREN | REACH_RELATIVES;
    if (own.peer_inode)
        sockets_find_unix(&picture->sockets, own.peer_inode, &peer);
    bool is_pair = own.peer_inode && !*own.path && !*peer.path;
    const int64_t *listener = intmap_get(&picture->listeners, intmap_text_key(peer.path));
    wait_add_lead(wait,
                  (struct lead){key_of_socket(own.peer_inode), SIDE_ANY,
                                is_pair ? WAIT_PIPE : WAIT_NETWORK, watch_rank(watch, is_alone),
                                .listener = listener ? *listener : 0},
                  peer.path);
}

static bool take_if_wanted(void *context, const struct inet_socket *socket)
{
    struct picture *picture = context;
    struct connection *connection = intmap_get(&picture->connections, socket->inode);

    if (connection) {
        connection->id = socket->id;
        connection->has_id = true;
    }
    return true;
}

/* Only a list of every socket gives the ends of one that is known by its inode. */
static void find_id(struct picture *picture, struct connection *connection)
{
    int64_t before_ns = own_cpu_ns();
    struct inet_socket listener;

    if (connection->is_unlisted || !allowance_is_left(picture, picture->dumps))
        return;
    sockets_each(&picture->sockets, connection->family, connection->protocol, take_if_wanted,
                 picture);
    allowance_spend(picture, &picture->dumps, before_ns);
    connection->is_unlisted = !connection->has_id;
    struct inet_id id = inet_id_listener(&connection->id);
    connection->is_accepted = connection->has_id && connection->protocol == IPPROTO_TCP &&
                              sockets_find(&picture->sockets, &id, &listener) == 0;
}

/* An event loop also watches connections that it merely keeps alive. One is expected to speak if
 * we spoke last, or while its answer keeps coming. */
static bool is_expected(struct connection *connection, const struct inet_socket *socket)
{
    bool spoke_last = socket->since_sent_ms <= socket->since_received_ms;

    if (socket->sent_bytes != connection->sent_bytes)
        connection->is_streaming = connection->has_answer = false;
    connection->is_streaming |=
        connection->has_answer && socket->received_bytes != connection->received_bytes;
    connection->has_answer = !spoke_last;
    connection->sent_bytes = socket->sent_bytes;
    connection->received_bytes = socket->received_bytes;
    return spoke_last || socket->is_connecting ||
           (connection->is_streaming && socket->since_received_ms < STREAM_PAUSE_MS);
}

/* 0 if it is on another machine. Until it is accepted, its listener stands for it. */
static int64_t find_peer_inode(struct picture *picture, struct connection *connection)
{
    struct inet_id id = inet_id_reversed(&connection->id);
    struct inet_socket peer;

    if (connection->peer_inode || connection->protocol != IPPROTO_TCP ||
        sockets_find(&picture->sockets, &id, &peer)) {
        connection->peer_inode = connection->peer_inode ? connection->peer_inode : UNKNOWN;
        return max64(0, connection->peer_inode);
    }
    /* A listener on every address answers for another machine's too. */
    if (peer.is_listening)
        return 0;
    if (peer.inode)
        return connection->peer_inode = peer.inode;
    id = inet_id_listener(&id);
    return sockets_find(&picture->sockets, &id, &peer) ? 0 : peer.inode;
}

static void explain_inet(struct picture *picture, struct seen_thread *thread, struct watch watch,
                         struct connection *connection, bool is_alone)
{
    struct wait *wait = &thread->wait;
    struct lead lead = {0, SIDE_ANY, WAIT_NETWORK, RANK_OUTSIDE};
    struct inet_socket socket;

    picture->sockets.skips_figures = true;
    if (!connection->has_id)
        find_id(picture, connection);
    /* The kernel takes the socket's lock for its figures, so ask only where they decide. */
    picture->sockets.skips_figures = watch.is_write || (!connection->is_accepted && is_alone);
    if (!connection->has_id || sockets_find(&picture->sockets, &connection->id, &socket)) {
        lead.is_inferred = !connection->has_id && !connection->is_unlisted && thread->last_peer;
        lead.rank = watch_rank(watch, is_alone || lead.is_inferred);
        wait_add_lead(wait, lead, lead.is_inferred ? thread->last_peer : NULL);
        return;
    }
    if (socket.is_listening || !socket.id.ends.idiag_dport) {
        add_idle(wait, 0, inet_own_address(&socket.id).text);
        return;
    }
    bool expects = picture->sockets.skips_figures || is_expected(connection, &socket);
    picture->sockets.skips_figures = true;
    lead.key = key_of_socket(find_peer_inode(picture, connection));
    if (connection->is_accepted && !watch.is_write && !(connection->is_streaming && expects)) {
        add_idle(wait, lead.key, inet_own_address(&socket.id).text);
        return;
    }
    /* A client's port says nothing, and differs each time. */
    struct address_text peer =
        connection->is_accepted ? inet_peer_host(&socket.id) : inet_peer_address(&socket.id);
    lead.rank = expects ? RANK_OUTSIDE : RANK_IDLE;
    wait_add_lead(wait, lead, peer.text);
    if (!thread->last_peer || strcmp(thread->last_peer, peer.text) != 0) {
        free(thread->last_peer);
        thread->last_peer = strdup(peer.text);
    }
}

void peers_explain(struct picture *picture, struct seen_thread *thread, struct watch watch,
                   int64_t inode, bool is_alone)
{
    struct connection *connection = connection_of(picture, thread->tid, watch.fd, inode);

    if (connection && connection->family == AF_UNIX)
        explain_unix(picture, &thread->wait, watch, connection, inode, is_alone);
    else if (connection && connection->family)
        explain_inet(picture, thread, watch, connection, is_alone);
    else
        wait_add_lead(&thread->wait, (struct lead){.state = WAIT_NETWORK, .rank = RANK_PARKED},
                      NULL);
}
