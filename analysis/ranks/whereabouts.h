/* Where each rank was when it was last seen. */
#pragma once

#include "analysis/ranks/call_site.h"

struct whereabouts {
    int64_t rank;
    enum wait_state state; /* WAIT_RUNNING also where it has stayed nowhere for long */
    struct call_site site;
    char *on;             /* or NULL */
    int64_t source, dest; /* the ranks of an open MPI call, or UNKNOWN */
    int64_t stayed_us;    /* or UNKNOWN */
    int64_t until_us;     /* when it was last seen there, from the start of its recording */
    bool is_polling;
    bool has_ended, has_ended_well;
};

/* Zeroed memory holds none. */
struct whereabouts_list {
    struct whereabouts *items; /* in order of rank */
    size_t count, capacity;
};

/* Adds the ranks that a store has. `run` is as it ended. These return false if memory ran out. */
bool whereabouts_gather(struct whereabouts_list *list, const struct store *store,
                        const struct run *run);
/* Adds a copy, with an `on` of its own. */
bool whereabouts_add(struct whereabouts_list *list, const struct whereabouts *item);
void whereabouts_sort(struct whereabouts_list *list);
void whereabouts_free(struct whereabouts_list *list);
