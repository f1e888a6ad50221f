/* --pid, --name, --follow and --cgroup. */
#pragma once

#include "cli/arguments.h"
#include "runtime/live.h"

/* The rows of a command's table of flags, for targets that come and go. */
#define FOLLOW_FLAG                                                                       \
    {                                                                                     \
        "follow", .help = "with --name: also those that take it later, and wait for them" \
    }
#define CGROUP_FLAG                                                                                \
    {                                                                                              \
        "cgroup", 0, "PATH", .help = "follow whatever is in this cgroup or below it, now or later" \
    }

/* How many of --pid, --name and --cgroup are given. */
int targets_count_kinds(const struct arguments *arguments);
int targets_validate(const struct arguments *arguments);
int targets_add(struct live *live, const struct arguments *arguments);
