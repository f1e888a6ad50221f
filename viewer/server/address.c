#include "viewer/server/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "config/words.h"

enum { PORT_MAX = 65535, BACKLOG = 64 };

/* A port that is absent is 0. */
static bool split(const char *text, char *host, size_t size, int *port)
{
    const char *close = text[0] == '[' ? strchr(text, ']') : NULL;
    const char *rest = close ? close + 1 : strchrnul(text, ':');
    struct span name = close ? span_of(text + 1, (size_t)(close - text - 1))
                             : span_of(text, (size_t)(rest - text));
    int64_t number = 0;

    if (name.len >= size || (*rest && (*rest != ':' || !span_to_int(span_from(rest + 1), &number))) ||
        number > PORT_MAX)
        return false;
    span_copy(name, host, size);
    *port = (int)number;
    return true;
}

int address_parse(struct address *address, const char *text)
{
    int64_t port = 0;

    *address = (struct address){0};
    if (span_to_int(span_from(text), &port)
            ? port > PORT_MAX
            : !*text || !split(text, address->host, sizeof address->host, &address->port))
        return error_set(-EINVAL,
                         "--listen takes PORT, HOST:PORT or [IPV6]:PORT, with a port up to 65535, "
                         "not %s",
                         word_quote(span_from(text)).text);
    address->port += (int)port;
    if (!address->host[0])
        span_copy(span_from("127.0.0.1"), address->host, sizeof address->host);
    return 0;
}

static void describe(struct address *address, int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};

    getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
    if (bound.any.sa_family == AF_INET) {
        address->port = ntohs(bound.v4.sin_port);
        address->is_loopback = ntohl(bound.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        address->is_wildcard = bound.v4.sin_addr.s_addr == INADDR_ANY;
    } else {
        address->port = ntohs(bound.v6.sin6_port);
        address->is_loopback = IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
        address->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&bound.v6.sin6_addr);
    }
}

int address_listen(struct address *address)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int cause = getaddrinfo(address->host, text_fixed(address->port, 0).text, &hints, &found);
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
    describe(address, fd);
    return fd;
}

/* A web page can point a name of its own at this machine, but not a number. Any port will do, since
 * a tunnel changes it. */
bool address_answers_to(const struct address *address, const char *header, const char *allowed)
{
    char name[sizeof address->host], own[sizeof address->host] = "";
    struct in6_addr number;
    int port;

    if (!header || !split(header, name, sizeof name, &port) || !name[0])
        return false;
    gethostname(own, sizeof own - 1);
    if (inet_pton(AF_INET, name, &number) == 1 || inet_pton(AF_INET6, name, &number) == 1 ||
        strcasecmp(name, "localhost") == 0 || strcasecmp(name, address->host) == 0 ||
        (!address->is_loopback && strcasecmp(name, own) == 0))
        return true;
    for (struct span rest = span_from(allowed ? allowed : ""), word;
         (word = span_next_word(&rest)).len;)
        if (word.len == strlen(name) && strncasecmp(word.at, name, word.len) == 0)
            return true;
    return false;
}
