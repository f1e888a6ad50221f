/* Where the server listens, and the names that it answers to. */
#pragma once

#include <netdb.h>

#include "base/span.h"

struct address {
    char host[256]; /* without brackets */
    int port;       /* 0: any that is free */
    bool is_loopback, is_wildcard;
};

/* PORT, HOST, HOST:PORT or [IPV6]:PORT. With no host, it is loopback. */
int address_parse(struct address *address, const char *text);
/* Returns a listening socket, and fills in the rest of `address`. */
int address_listen(struct address *address);
/* Whether a Host header names this server. `allowed` holds further names, parted by spaces. */
bool address_answers_to(const struct address *address, const char *header, const char *allowed);
