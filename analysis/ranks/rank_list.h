/* Names many ranks in few words. Zeroed memory is an empty list. */
#pragma once

#include "analysis/findings/draft.h"

enum { RANK_RUNS_MAX = 12 };

struct rank_list {
    struct rank_run {
        int64_t first, last;
    } runs[RANK_RUNS_MAX];
    size_t run_count;
    int64_t ranks, unlisted;
};

/* In rising order. */
void rank_list_add(struct rank_list *list, int64_t first, int64_t last);
/* "rank 3", or "ranks 0-3, 7 and 12 more". */
struct phrase rank_list_phrase(const struct rank_list *list);
void rank_list_blame(const struct rank_list *list, struct finding *finding);
