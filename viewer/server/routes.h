/* The site: where it listens, what each request gets, and how that travels. */
#pragma once

#include "viewer/server/runs.h"
#include "viewer/server/seats.h"

struct listener {
    struct address address; /* with the port that it got */
    char machine[HOST_NAME_BYTES];
    bool is_loopback, is_wildcard;
};

/* Returns a listening socket. */
int listener_open(struct listener *listener, const struct address *address);
/* Whether a Host header names this server. `allowed` holds further names, parted by spaces. */
bool listener_answers_to(const struct listener *listener, const char *header, const char *allowed);

enum { TOKEN_BYTES = 16 };

struct site {
    struct runs *runs;
    struct listener listener;
    struct seats seats;
    char token[2 * TOKEN_BYTES + 1];
    char *metrics_token, *allowed_hosts; /* may be NULL */
};

struct http_request {
    const char *method, *path;
    const char *host, *authorization; /* headers, or NULL */
    bool has_body;
    /* NULL if the URL has none of that name. */
    const char *(*argument)(void *connection, const char *name);
    void *connection;
    bool *is_guest; /* is set if the reply must be followed by farewell_leave */
};

struct http_reply {
    unsigned code;
    const char *type;
    struct stream body; /* the caller frees its buffer */
};

struct http_reply site_answer(const struct site *site, const struct http_request *request);

/* HTTP, by libmicrohttpd. */
struct MHD_Daemon;

int http_load(void);
/* Takes the socket if it succeeds. */
int http_start(struct site *site, int socket, struct MHD_Daemon **daemon);
void http_stop(struct MHD_Daemon *daemon);
