#include "viewer/server/server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static int make_token(char *token)
{
    unsigned char bytes[TOKEN_BYTES];

    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_system(error_from_errno(), "can't make a random token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

int server_open(struct server *server, struct runs *runs, const struct config *config)
{
    struct site *site = &server->site;
    int status;

    *server = (struct server){.site = {.runs = runs, .seats.lock = PTHREAD_MUTEX_INITIALIZER}};
    if ((config->metrics_token && !(site->metrics_token = strdup(config->metrics_token))) ||
        (config->allowed_hosts && !(site->allowed_hosts = strdup(config->allowed_hosts))))
        return error_no_memory();
    if ((status = make_token(site->token)) || (status = http_load()))
        return status;
    server->socket = listener_open(&site->listener, &config->listen);
    server->is_open = server->socket >= 0;
    return server->is_open ? 0 : server->socket;
}

int server_start(struct server *server)
{
    sigset_t all, before;

    if (!server->is_open)
        return 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = http_start(&server->site, server->socket, &server->daemon);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void server_close(struct server *server)
{
    if (server->daemon) {
        farewell_give(&server->site.runs->farewell, server->site.runs->rings);
        http_stop(server->daemon);
    } else if (server->is_open) {
        close(server->socket);
    }
    free(server->site.metrics_token);
    free(server->site.allowed_hosts);
    *server = (struct server){0};
}

void server_write_url(const struct server *server, struct buffer *out)
{
    const struct listener *listener = &server->site.listener;
    const char *host = listener->is_wildcard ? listener->machine : listener->address.host;
    bool is_v6 = strchr(host, ':');

    buffer_printf(out, "http://%s%s%s:%d/?token=%s", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
                  listener->address.port, server->site.token);
}
