/* --listen: the viewer and /metrics, served while sampling. */
#pragma once

#include "api/live.h"
#include "cli/arguments.h"
#include "viewer/server/server.h"

/* Zeroed memory is not listening. */
struct listening {
    struct runs runs;
    struct server server;
    bool has_runs;
};

int listening_validate(const struct arguments *arguments);
/* Does nothing without --listen. Says the URL on standard error. */
int listening_start(struct listening *listening, struct live *live,
                    const struct arguments *arguments);
void listening_stop(struct listening *listening);
