/* Tells whether the machine's latest forks can be the tree's, from the pids that they took.
 *
 * The fork counter moves for every process of the host, containers and all. Without this, each move
 * would cost a read of `children` for every thread that ran. */
#pragma once

#include "sampler/proc_files.h"

struct sampler;

struct newborns {
    struct held loadavg;
    int64_t last_pids[2]; /* at the last two looks, newest first; 0 if unknown */
};

/* Looks at no more than `most` pids. True if it can't tell. Call it on every tick that follows a
 * fork, and on the next: a pid is taken before its task shows. */
bool newborns_may_be_ours(struct sampler *sampler, int64_t most);
