#include "viewer/server/server.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "viewer/server/http.h"

static int make_token(char *token)
{
    unsigned char bytes[TOKEN_BYTES];

    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_system(error_from_errno(), "can't make a random token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

int server_start(struct server *server, struct runs *runs, const struct address *address,
                 const struct config *config)
{
    struct site *site = &server->site;
    sigset_t all, before;

    *server = (struct server){.site = {runs, *address}};
    if ((config->metrics_token && !(site->metrics_token = strdup(config->metrics_token))) ||
        (config->allowed_hosts && !(site->allowed_hosts = strdup(config->allowed_hosts))))
        return error_no_memory();
    int status = make_token(site->token);
    if (status)
        return status;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    status = http_start(site, &server->daemon);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void server_stop(struct server *server)
{
    if (server->daemon)
        http_stop(server->daemon);
    free(server->site.metrics_token);
    free(server->site.allowed_hosts);
    *server = (struct server){0};
}

void server_write_url(const struct server *server, struct buffer *out)
{
    const struct address *address = &server->site.address;
    char own[sizeof address->host] = "";

    gethostname(own, sizeof own - 1);
    const char *host = address->is_wildcard ? own : address->host;
    bool is_v6 = strchr(host, ':');
    buffer_printf(out, "http://%s%s%s:%d/?token=%s", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
                  address->port, server->site.token);
}
