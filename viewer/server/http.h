/* Carries a site's requests and replies. */
#pragma once

#include "viewer/server/routes.h"

struct MHD_Daemon;

/* Listens on the site's address. */
int http_start(struct site *site, struct MHD_Daemon **daemon);
/* Waits for the requests in progress. */
void http_stop(struct MHD_Daemon *daemon);
