/* The HTTP server, on threads of its own that take no signal. */
#pragma once

#include "viewer/server/routes.h"

struct server {
    struct site site;
    struct MHD_Daemon *daemon;
};

/* `runs` must outlive it. Call server_stop even if it fails. */
int server_start(struct server *server, struct runs *runs, const struct address *address,
                 const struct config *config);
void server_stop(struct server *server);
void server_write_url(const struct server *server, struct buffer *out);
