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

static int send_request(struct sockets *sockets, const void *request, size_t len, bool is_dump)
{
    struct nlmsghdr header = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(len),
                              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                              .nlmsg_flags = NLM_F_REQUEST | (is_dump ? NLM_F_DUMP : 0),
                              .nlmsg_seq = ++sockets->sequence};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)request, len}};

    if (!sockets->fd_plus_one)
        sockets->fd_plus_one =
            socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG) + 1;
    if (!sockets->fd_plus_one ||
        sendmsg(sockets->fd_plus_one - 1, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) <
            0)
        return error_from_errno();
    return 0;
}

/* The kernel answers within our own calls, so nothing here waits. */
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

/* Copies what fits of the attribute, and returns how much that was. */
static size_t take_attribute(const char *payload, size_t len, size_t at, int type, void *out,
                             size_t size)
{
    for (struct rtattr header; at + sizeof header <= len; at += RTA_ALIGN(header.rta_len)) {
        memcpy(&header, payload + at, sizeof header);
        if (header.rta_len < sizeof header || header.rta_len > len - at)
            break;
        if (header.rta_type != type)
            continue;
        size = (size_t)min64((int64_t)size, header.rta_len - (int64_t)sizeof header);
        memcpy(out, payload + at + sizeof header, size);
        return size;
    }
    return 0;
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
            .received_bytes = INFO_OR_UNKNOWN(tcpi_bytes_received, info.tcpi_bytes_received),
            .retransmitted_bytes = INFO_OR_UNKNOWN(tcpi_bytes_retrans, info.tcpi_bytes_retrans),
            .round_trip_us = INFO_OR_UNKNOWN(tcpi_rtt, info.tcpi_rtt),
            .since_sent_ms = INFO_OR_UNKNOWN(tcpi_last_data_sent, info.tcpi_last_data_sent),
            .since_received_ms = INFO_OR_UNKNOWN(tcpi_last_data_recv, info.tcpi_last_data_recv)});
}

static int ask_inet(struct sockets *sockets, const struct inet_id *id, bool is_dump,
                    struct inet_visit visit)
{
    struct inet_diag_req_v2 request = {.sdiag_family = id->family,
                                       .sdiag_protocol = id->protocol,
                                       .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                       .idiag_states =
                                           ~(1U << STATE_TIME_WAIT | 1U << STATE_SYN_RECEIVED),
                                       .id = id->ends};

    return ask(sockets, &request, sizeof request, is_dump, take_inet, &visit);
}

int sockets_each(struct sockets *sockets, int family, int protocol,
                 bool (*visit)(void *context, const struct inet_socket *), void *context)
{
    return ask_inet(sockets, &(struct inet_id){(uint8_t)family, (uint8_t)protocol}, true,
                    (struct inet_visit){(uint8_t)protocol, visit, context});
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

static bool take_unix(void *context, const char *payload, size_t len)
{
    struct unix_socket *out = context;
    struct unix_diag_msg message;
    uint32_t peer = 0;

    if (len < sizeof message)
        return true;
    memcpy(&message, payload, sizeof message);
    take_attribute(payload, len, sizeof message, UNIX_DIAG_PEER, &peer, sizeof peer);
    *out = (struct unix_socket){peer, message.udiag_state == STATE_LISTEN};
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

static struct address_text spell(int family, const uint32_t address[4], uint16_t port)
{
    bool is_mapped =
        family == AF_INET6 && !address[0] && !address[1] && address[2] == htonl(0xffff);
    bool is_short = family == AF_INET || is_mapped;
    char host[INET6_ADDRSTRLEN] = "";
    struct address_text out;

    inet_ntop(is_short ? AF_INET : AF_INET6, is_mapped ? &address[3] : address, host, sizeof host);
    snprintf(out.text, sizeof out.text, is_short ? "%s:%d" : "[%s]:%d", host, ntohs(port));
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
