/* The socket that the server listens on, and the names that it answers to. */
#include <arpa/inet.h>
#include <netdb.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "config/serving.h"
#include "viewer/server/routes.h"

enum { BACKLOG = 64 };

static void describe(struct listener *listener, int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};

    getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
    if (bound.any.sa_family == AF_INET) {
        listener->address.port = ntohs(bound.v4.sin_port);
        listener->is_loopback = ntohl(bound.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        listener->is_wildcard = bound.v4.sin_addr.s_addr == INADDR_ANY;
    } else {
        listener->address.port = ntohs(bound.v6.sin6_port);
        listener->is_loopback = IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
        listener->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&bound.v6.sin6_addr);
    }
}

int listener_open(struct listener *listener, const struct address *address)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    /* A minimal system has no /etc/hosts, and no name server should get to say where this is. */
    const char *host = strcasecmp(address->host, "localhost") == 0 ? LOOPBACK : address->host;
    int cause = getaddrinfo(host, text_fixed(address->port, 0).text, &hints, &found);
    int fd = -EADDRNOTAVAIL;

    if (cause)
        return error_set(-EINVAL, "can't listen on %s: %s", address->host, gai_strerror(cause));
    for (const struct addrinfo *each = found; each && fd < 0 && fd != -EADDRINUSE;
         each = each->ai_next) {
        int opened = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        bool listens = opened >= 0 &&
                       setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                       bind(opened, each->ai_addr, each->ai_addrlen) == 0 &&
                       listen(opened, BACKLOG) == 0;
        fd = listens ? opened : error_from_errno();
        if (!listens && opened >= 0)
            close(opened);
    }
    freeaddrinfo(found);
    if (fd < 0)
        return error_system(fd, "can't listen on port %d of %s", address->port, address->host);
    *listener = (struct listener){.address = *address};
    gethostname(listener->machine, sizeof listener->machine - 1);
    describe(listener, fd);
    return fd;
}

/* Its full name and its first label count alike. */
static bool is_machine(const struct listener *listener, const char *name)
{
    size_t len = strcspn(listener->machine, ".");
    return strcasecmp(name, listener->machine) == 0 ||
           (strlen(name) == len && strncasecmp(name, listener->machine, len) == 0);
}

/* A web page can point a name of its own at this machine, but not a number. Any port will do, since
 * a tunnel changes it. */
bool listener_answers_to(const struct listener *listener, const char *header, const char *allowed)
{
    struct address asked;
    struct in6_addr number;
    const char *name = asked.host;

    if (!header || !address_split(header, &asked))
        return false;
    if (inet_pton(AF_INET, name, &number) == 1 || inet_pton(AF_INET6, name, &number) == 1 ||
        strcasecmp(name, "localhost") == 0 || strcasecmp(name, listener->address.host) == 0 ||
        (!listener->is_loopback && is_machine(listener, name)))
        return true;
    for (struct span rest = span_from(allowed ? allowed : ""), word;
         (word = span_next_word(&rest)).len;)
        if (word.len == strlen(name) && strncasecmp(word.at, name, word.len) == 0)
            return true;
    return false;
}
