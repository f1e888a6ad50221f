/* --pid, --name, --follow and --cgroup. */
#pragma once

#include "cli/arguments.h"
#include "runtime/live.h"

/* The rows of a command's table of flags. */
/* clang-format off */
#define TARGET_FLAGS \
    {"pid", 'p', "PID[,PID...]", .help = "follow these processes"}, \
    {"name", 0, "GLOB", .help = "follow the processes that have this name now"}, \
    {"follow", .help = "with --name: also those that take it later, and wait for them"}, \
    {"cgroup", 0, "PATH", .help = "follow whatever is in this cgroup or below it, now or later"}
/* clang-format on */

/* How many of --pid, --name and --cgroup are given. */
int targets_count_kinds(const struct arguments *arguments);
int targets_validate(const struct arguments *arguments);
int targets_add(struct live *live, const struct arguments *arguments);
