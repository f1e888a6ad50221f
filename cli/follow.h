/* The two loops that sample: one around a launched command, and one beside running targets. */
#pragma once

#include "cli/arguments.h"
#include "cli/inheritance.h"
#include "runtime/live.h"
#include "viewer/server/server.h"

struct ending {
    int64_t exit_code, signal;
    bool never_ran;
    bool is_by_ctrl_c; /* the terminal's INT killed the command */
};

/* Each starts the server once it has its first sample. */

/* Fails only before the command starts. Returns once it has ended. */
int follow_command(struct live *live, struct server *server, const struct arguments *arguments,
                   const struct inheritance *inheritance, struct ending *ending);
/* Returns once sampling has ended. */
int follow_targets(struct live *live, struct server *server, const struct arguments *arguments,
                   const struct inheritance *inheritance);
