#include "sampler/procfs/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

/* The kernel's numbers for TCP's states. glibc's header for them clashes with linux/tcp.h. */
enum { STATE_SYN_SENT = 2, STATE_SYN_RECEIVED = 3, STATE_TIME_WAIT = 6, STATE_LISTEN = 10 };

typedef bool reply_taker(void *context, const char *payload, size_t len);

void sockets_close(struct sockets *sockets)
{
    if (sockets->fd_plus_one)
        close(sockets->fd_plus_one - 1);
    sockets->fd_plus_one = 0;
}

static bool open_once(struct sockets *sockets)
{
    if (!sockets->fd_plus_one)
        sockets->fd_plus_one =
            socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG) + 1;
    return sockets->fd_plus_one;
}

static int send_request(struct sockets *sockets, const void *request, size_t len, bool is_dump)
{
    struct nlmsghdr header = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(len),
                              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                              .nlmsg_flags = NLM_F_REQUEST | (is_dump ? NLM_F_DUMP : 0),
                              .nlmsg_seq = ++sockets->sequence};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)request, len}};

    if (!open_once(sockets) || sendmsg(sockets->fd_plus_one - 1,
                                       &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0)
        return error_from_errno();
    return 0;
}

/* The kernel answers within our own calls, so there is no reply to wait for. */
static int ask(struct sockets *sockets, const void *request, size_t request_len, bool is_dump,
               reply_taker *take, void *context)
{
    _Alignas(struct nlmsghdr) char replies[16384];
    int status = send_request(sockets, request, request_len, is_dump);

    while (status == 0) {
        ssize_t got = recv(sockets->fd_plus_one - 1, replies, sizeof replies, 0);
        status = got < 0 ? error_from_errno() : 0;
        for (ssize_t at = 0; at + (ssize_t)NLMSG_HDRLEN <= got;) {
            const struct nlmsghdr *reply = (const void *)(replies + at);
            const char *payload = replies + at + NLMSG_HDRLEN;
            if (reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE)
                return *(const int *)(const void *)payload;
            if (!take(context, payload, reply->nlmsg_len - NLMSG_HDRLEN) && is_dump) {
                sockets_close(sockets); /* the only way to end a dump early */
                return 0;
            }
            if (!is_dump)
                return 0;
            at += NLMSG_ALIGN(reply->nlmsg_len);
        }
    }
    sockets_close(sockets);
    return status;
}

/* Empty if there is none. */
static struct span find_attribute(const char *payload, size_t len, size_t at, int type)
{
    for (struct rtattr header; at + sizeof header <= len; at += RTA_ALIGN(header.rta_len)) {
        memcpy(&header, payload + at, sizeof header);
        if (header.rta_len < sizeof header || header.rta_len > len - at)
            break;
        if (header.rta_type == type)
            return (struct span){payload + at + sizeof header, header.rta_len - sizeof header};
    }
    return (struct span){payload, 0};
}

/* Copies what fits of the attribute, and returns how much that was. */
static size_t take_attribute(const char *payload, size_t len, size_t at, int type, void *out,
                             size_t size)
{
    struct span value = find_attribute(payload, len, at, type);

    size = value.len < size ? value.len : size;
    memcpy(out, value.at, size);
    return size;
}

struct inet_visit {
    uint8_t protocol;
    bool (*visit)(void *context, const struct inet_socket *);
    void *context;
};

#define INFO_OR_UNKNOWN(field, value) \
    (known >= offsetof(struct tcp_info, field) + sizeof info.field ? (int64_t)(value) : UNKNOWN)

static bool take_inet(void *context, const char *payload, size_t len)
{
    const struct inet_visit *visit = context;
    struct inet_diag_msg message;
    struct tcp_info info = {0};

    if (len < sizeof message)
        return true;
    memcpy(&message, payload, sizeof message);
    size_t known = take_attribute(payload, len, sizeof message, INET_DIAG_INFO, &info, sizeof info);
    return visit->visit(
        visit->context,
        &(struct inet_socket){
            .id = {message.idiag_family, visit->protocol, message.id},
            .inode = message.idiag_inode,
            .is_listening = message.idiag_state == STATE_LISTEN,
            .is_connecting = message.idiag_state == STATE_SYN_SENT,
            .sent_bytes =
                INFO_OR_UNKNOWN(tcpi_bytes_retrans, info.tcpi_bytes_sent - info.tcpi_bytes_retrans),
            .received_bytes = INFO_OR_UNKNOWN(
                tcpi_data_segs_in, info.tcpi_data_segs_in ? info.tcpi_bytes_received : 0),
            .retransmitted_bytes = INFO_OR_UNKNOWN(tcpi_bytes_retrans, info.tcpi_bytes_retrans),
            .busy_us = INFO_OR_UNKNOWN(tcpi_busy_time, info.tcpi_busy_time),
            .refused_us = INFO_OR_UNKNOWN(tcpi_rwnd_limited, info.tcpi_rwnd_limited),
            .unacknowledged_bytes = message.idiag_wqueue,
            .segment_bytes = INFO_OR_UNKNOWN(tcpi_snd_mss, info.tcpi_snd_mss),
            .shortest_trip_us = INFO_OR_UNKNOWN(tcpi_min_rtt, info.tcpi_min_rtt),
            .since_acknowledged_ms = INFO_OR_UNKNOWN(tcpi_last_ack_recv, info.tcpi_last_ack_recv),
            .since_sent_ms = INFO_OR_UNKNOWN(tcpi_last_data_sent, info.tcpi_last_data_sent),
            .since_received_ms = INFO_OR_UNKNOWN(tcpi_last_data_recv, info.tcpi_last_data_recv)});
}

static int ask_inet(struct sockets *sockets, const struct inet_id *id, bool is_dump,
                    struct inet_visit visit)
{
    struct inet_diag_req_v2 request = {
        .sdiag_family = id->family,
        .sdiag_protocol = id->protocol,
        .idiag_ext = sockets->skips_figures ? 0 : 1 << (INET_DIAG_INFO - 1),
        .idiag_states = ~(1U << STATE_TIME_WAIT | 1U << STATE_SYN_RECEIVED),
        .id = id->ends};

    return ask(sockets, &request, sizeof request, is_dump, take_inet, &visit);
}

int sockets_each(struct sockets *sockets, int family, int protocol,
                 bool (*visit)(void *context, const struct inet_socket *), void *context)
{
    return ask_inet(sockets, &(struct inet_id){(uint8_t)family, (uint8_t)protocol}, true,
                    (struct inet_visit){(uint8_t)protocol, visit, context});
}

static bool skip_reply(void *context, const char *payload, size_t len)
{
    (void)context, (void)payload, (void)len;
    return true;
}

int sockets_probe(struct sockets *sockets)
{
    /* With no states to list, it walks no table. */
    struct inet_diag_req_v2 request = {.sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP};

    return ask(sockets, &request, sizeof request, true, skip_reply, NULL);
}

static bool copy_socket(void *out, const struct inet_socket *socket)
{
    *(struct inet_socket *)out = *socket;
    return true;
}

int sockets_find(struct sockets *sockets, const struct inet_id *id, struct inet_socket *out)
{
    int status = ask_inet(sockets, id, false, (struct inet_visit){id->protocol, copy_socket, out});
    return status == -ESTALE ? -ENOENT : status; /* another socket has its ends now */
}

int sockets_hear_closings(struct sockets *closings)
{
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups = 1 << (SKNLGRP_INET_TCP_DESTROY - 1) |
                                              1 << (SKNLGRP_INET6_TCP_DESTROY - 1)};
    int room = 2 * MIB; /* for about 3,000; net.core.rmem_max may allow less */

    if (open_once(closings) &&
        setsockopt(closings->fd_plus_one - 1, SOL_SOCKET, SO_RCVBUF, &room, sizeof room) == 0 &&
        bind(closings->fd_plus_one - 1, (struct sockaddr *)&groups, sizeof groups) == 0)
        return 0;
    int status = error_from_errno();
    sockets_close(closings);
    return status;
}

int sockets_take_closings(struct sockets *closings,
                          bool (*visit)(void *context, const struct inet_socket *), void *context)
{
    char message[1024];
    int status = 0;

    for (;;) {
        ssize_t got = recv(closings->fd_plus_one - 1, message, sizeof message, 0);
        if (got < 0 && errno == ENOBUFS)
            status = -ENOBUFS;
        else if (got < 0)
            return errno == EAGAIN ? status : error_from_errno();
        else if (got > (ssize_t)NLMSG_HDRLEN &&
                 !take_inet(&(struct inet_visit){IPPROTO_TCP, visit, context},
                            message + NLMSG_HDRLEN, (size_t)got - NLMSG_HDRLEN))
            return status;
    }
}

static bool take_unix(void *context, const char *payload, size_t len)
{
    struct unix_socket *out = context;
    struct unix_diag_msg message;
    uint32_t peer = 0;

    if (len < sizeof message)
        return true;
    memcpy(&message, payload, sizeof message);
    bool has_peer =
        take_attribute(payload, len, sizeof message, UNIX_DIAG_PEER, &peer, sizeof peer);
    *out = (struct unix_socket){peer, message.udiag_state == STATE_LISTEN, has_peer && !peer};
    if (take_attribute(payload, len, sizeof message, UNIX_DIAG_NAME, out->path,
                       sizeof out->path - 1) &&
        !out->path[0])
        out->path[0] = '@';
    return true;
}

int sockets_find_unix(struct sockets *sockets, int64_t inode, struct unix_socket *out)
{
    struct unix_diag_req request = {.sdiag_family = AF_UNIX,
                                    .udiag_states = ~0U,
                                    .udiag_ino = (uint32_t)inode,
                                    .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                                    .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};

    return ask(sockets, &request, sizeof request, false, take_unix, out);
}

struct queue_search {
    int64_t client_inode, listener_inode;
};

static bool search_queue(void *context, const char *payload, size_t len)
{
    struct queue_search *search = context;
    struct unix_diag_msg message;
    struct span queue = find_attribute(payload, len, sizeof message, UNIX_DIAG_ICONS);

    for (size_t at = 0; at + sizeof(uint32_t) <= queue.len; at += sizeof(uint32_t)) {
        uint32_t client;
        memcpy(&client, queue.at + at, sizeof client);
        if (client == search->client_inode) {
            memcpy(&message, payload, sizeof message);
            search->listener_inode = message.udiag_ino;
        }
    }
    return true;
}

int sockets_find_unix_listener(struct sockets *sockets, int64_t inode, int64_t *listener_inode)
{
    struct unix_diag_req request = {.sdiag_family = AF_UNIX,
                                    .udiag_states = 1U << STATE_LISTEN,
                                    .udiag_show = UDIAG_SHOW_ICONS};
    struct queue_search search = {inode, 0};
    int status = ask(sockets, &request, sizeof request, true, search_queue, &search);

    *listener_inode = search.listener_inode;
    return status ? status : search.listener_inode ? 0 : -ENOENT;
}

/* The number after the first such word. TCP's line comes before the other protocols'. */
static int64_t count_after(struct span text, const char *key)
{
    int64_t count;

    for (struct span word; (word = span_next_word(&text)).len;)
        if (span_equals(word, key))
            return span_to_int(span_next_word(&text), &count) ? count : UNKNOWN;
    return UNKNOWN;
}

int procfs_parse_sockstat(struct span text, struct socket_counts *out)
{
    *out = (struct socket_counts){count_after(text, "used"), count_after(text, "inuse"),
                                  count_after(text, "alloc")};
    return out->all_kinds < 0 || out->tcp_in_use < 0 || out->tcp_made < 0 ? -EBADMSG : 0;
}

struct inet_id inet_id_reversed(const struct inet_id *id)
{
    struct inet_id other = {id->family,
                            id->protocol,
                            {.idiag_sport = id->ends.idiag_dport,
                             .idiag_dport = id->ends.idiag_sport,
                             .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};

    memcpy(other.ends.idiag_src, id->ends.idiag_dst, sizeof other.ends.idiag_src);
    memcpy(other.ends.idiag_dst, id->ends.idiag_src, sizeof other.ends.idiag_dst);
    return other;
}

struct inet_id inet_id_listener(const struct inet_id *id)
{
    struct inet_id listener = *id;

    /* No connection comes from port 0, so the kernel goes on to the listeners. */
    listener.ends.idiag_dport = 0;
    listener.ends.idiag_cookie[0] = listener.ends.idiag_cookie[1] = INET_DIAG_NOCOOKIE;
    return listener;
}

/* NULL if it is a true IPv6 address. */
static const uint32_t *as_ipv4(int family, const uint32_t address[4])
{
    return family == AF_INET                                           ? address
           : !address[0] && !address[1] && address[2] == htonl(0xffff) ? &address[3]
                                                                       : NULL;
}

static uint64_t mix_address(uint64_t key, int family, const uint32_t address[4])
{
    const uint32_t *ipv4 = as_ipv4(family, address);

    for (int i = 0; i < (ipv4 ? 1 : 4); i++) {
        key *= UINT64_C(0x9E3779B97F4A7C15);
        key ^= key >> 32 ^ (ipv4 ? *ipv4 : address[i]);
    }
    return key;
}

int64_t inet_id_key(const struct inet_id *id)
{
    uint64_t ports = (uint64_t)id->ends.idiag_sport << 16 | id->ends.idiag_dport;

    return (int64_t)mix_address(mix_address(ports, id->family, id->ends.idiag_src), id->family,
                                id->ends.idiag_dst);
}

static struct address_text spell_host(int family, const uint32_t address[4])
{
    const uint32_t *ipv4 = as_ipv4(family, address);
    struct address_text out = {""};

    inet_ntop(ipv4 ? AF_INET : AF_INET6, ipv4 ? ipv4 : address, out.text, sizeof out.text);
    return out;
}

static struct address_text spell(int family, const uint32_t address[4], uint16_t port)
{
    struct address_text out;

    snprintf(out.text, sizeof out.text, as_ipv4(family, address) ? "%.45s:%d" : "[%.45s]:%d",
             spell_host(family, address).text, ntohs(port));
    return out;
}

struct address_text inet_own_address(const struct inet_id *id)
{
    return spell(id->family, id->ends.idiag_src, id->ends.idiag_sport);
}

struct address_text inet_peer_address(const struct inet_id *id)
{
    return spell(id->family, id->ends.idiag_dst, id->ends.idiag_dport);
}

struct address_text inet_own_host(const struct inet_id *id)
{
    return spell_host(id->family, id->ends.idiag_src);
}

struct address_text inet_peer_host(const struct inet_id *id)
{
    return spell_host(id->family, id->ends.idiag_dst);
}
