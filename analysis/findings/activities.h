/* What a stack shows a thread to be doing, apart from the job's own work. */
#pragma once

#include "store/call_tree.h"

enum activity {
    ACTIVITY_COLLECTING = 1 << 0, /* garbage */
    ACTIVITY_LOADING = 1 << 1,    /* modules, libraries or a virtual machine */
    ACTIVITY_SPAWNING = 1 << 2,   /* or ending a process */
    ACTIVITY_LOCKING = 1 << 3,
    ACTIVITY_ASKING = 1 << 4, /* in a system call that moves no data */
    ACTIVITY_SYNCING = 1 << 5,
    ACTIVITY_JOINING = 1 << 6, /* the other ranks, as each gets there */
};

/* Zeroed memory, with `calls` set, is a new one. It looks each frame up once. */
struct activities {
    const struct call_tree *calls;
    struct buffer by_frame;
};

/* `operator_name` may be NULL. */
unsigned activities_of(struct activities *activities, uint32_t stack, const char *operator_name);
void activities_free(struct activities *activities);
