/* --stall: prints the stacks once, each time that the job has made no progress for long enough. */
#pragma once

#include "cli/arguments.h"
#include "runtime/live.h"

struct stall {
    int64_t after_ns; /* 0 if it was not asked for */
    int64_t told_since_us;
};

int stall_parse(struct stall *stall, const struct arguments *arguments,
                const struct config *config);
/* After each wake of the loop. */
void stall_watch(struct stall *stall, struct live *live);
