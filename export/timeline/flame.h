/* The time in each stack of a window, for a flame graph. It is kept in slices of the window, so
 * that a page can tell when a stack was busy, and a file can show a part of its run. */
#pragma once

#include "export/timeline/timeline.h"

enum { FLAME_SLICES_MAX = 96 };

/* Zeroed memory is an empty one. */
struct flame {
    /* If set, it also takes the threads that this filter picks from an operator. Their stacks are
     * those at the end of each sample, since only operators have a log of every look. */
    const struct timeline *timeline;
    const struct filter *filter;

    struct call_tree calls;
    struct intmap spots;                 /* of struct flame_spot, by their id in `calls` */
    struct intmap picked;                /* likewise, by what they are */
    int64_t edges[FLAME_SLICES_MAX + 1]; /* from the run's start */
    size_t slices;                       /* that are closed */
    int64_t open_samples, origin_ns;
    bool is_of_one_rank;
    int slice_bits; /* a slice has 2^slice_bits samples */
};

/* A view_consumer, for a view's `peek`. */
int flame_take(void *context, const struct store *store, struct range slab);
/* The key `flame`, as viewer/page/replies.d.ts describes it. Small stacks are cut back to a caller,
 * so that at most `stack_limit` are left. No more can be taken afterwards. */
int flame_write(struct flame *flame, size_t stack_limit, struct encoder *json);
void flame_free(struct flame *flame);

/* For the writer. */
enum flame_kind { FLAME_THREADS, FLAME_WALL, FLAME_PICKED, FLAME_RANK };

struct flame_spot {
    const char *operator_name, *on; /* only once it is written; each may be NULL */
    enum wait_state state;
    enum flame_kind kind;
    int64_t rank; /* of FLAME_RANK; else UNKNOWN */
    uint32_t stack;
    int64_t total_us;
    float us[FLAME_SLICES_MAX];
    char own_name[]; /* a picked one's operator */
};

bool flame_close_slice(struct flame *flame);
