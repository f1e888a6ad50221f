/* Serves the viewer and /metrics. Zeroed memory is a server that was never opened. */
#pragma once

#include "viewer/server/routes.h"

struct server {
    struct site site;
    bool is_open;
    int socket;
    struct MHD_Daemon *daemon;
};

/* Takes the address, and starts no thread, so that a launch can still fork in peace. Call
 * server_close even if it fails. `runs` must outlive it. */
int server_open(struct server *server, struct runs *runs, const struct config *config);
/* Answers from threads of its own. Does nothing if it was never opened. */
int server_start(struct server *server);
/* Waits for the answers that are being made, and for a moment, for pages to take their copies of a
 * live run. */
void server_close(struct server *server);
void server_write_url(const struct server *server, struct buffer *out);
