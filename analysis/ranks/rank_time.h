/* Where each rank's own wall time went, from its looks. Frames and texts are a call tree's. */
#pragma once

#include "analysis/ranks/call_site.h"

struct rank_row {
    int64_t rank, us;
    enum wait_state state;
    bool is_collecting; /* garbage */
    uint32_t operator_name, on;
    struct call_site site;
};

/* Zeroed memory holds none. */
struct rank_rows {
    struct rank_row *items; /* in order of rank */
    size_t count, capacity;
};

/* What ranks are compared by. */
struct rank_time {
    int64_t rank, us, collective_us;
    int64_t look_us; /* what one look stands for */
};

/* Leaves out start-up, in which ranks import and join at their own pace. False if memory ran out.
 */
bool rank_rows_make(struct rank_rows *rows, const struct store *store);
/* Borrows those of one rank. */
struct rank_rows rank_rows_of(const struct rank_rows *rows, int64_t rank);
struct rank_time rank_time_sum(const struct rank_rows *of_one, int64_t look_us);
int64_t rank_look_us(const struct store *store);
/* Its longest wait for the others, or NULL. */
const struct rank_row *rank_rows_find_collective(const struct rank_rows *of_one);
