/* A launcher's ranks, compared by their own wall time. */
#pragma once

#include "analysis/ranks/slow.h"
#include "analysis/summary.h"

struct rank_comparison {
    bool is_made; /* there were ranks to compare */
    struct rank_rows rows, usual;
    struct slow_ranks slow;
};

/* False if memory ran out. Call rank_comparison_free even then. */
bool rank_comparison_make(struct rank_comparison *out, const struct store *store,
                          const struct page *processes);
void rank_comparison_free(struct rank_comparison *comparison);
