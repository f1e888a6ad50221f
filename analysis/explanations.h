/* The functions of each row of a summary: of wall time, of an operator, and of a holder of memory.
 */
#pragma once

#include "analysis/functions.h"
#include "analysis/waits.h"
#include "store/holders.h"

struct explanations {
    bool is_known;                                 /* stacks were taken */
    struct call_tree calls;                        /* only its texts and frames */
    struct functions *of_wall_time, *of_operators; /* by each row's place */
    struct functions of_holders[HOLDERS_MAX];
};

/* False if memory ran out; free it even then. */
bool explanations_make(struct explanations *out, const struct store *store,
                       const struct wait_rows *wall_time, const struct page *operators);
void explanations_free(struct explanations *explanations);
