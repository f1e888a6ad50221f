/* The steps of the analysis, and what they leave for both reports beside the temporary tables. */
#pragma once

#include "base/text.h"
#include "cluster/cluster.h"
#include "cluster/database.h"

struct cluster {
    struct database database;
    struct cluster_rank *ranks;
    size_t rank_count, rank_capacity;
    int64_t world_size;
    bool has_layout;
    struct buffer verdict; /* the answer, in a sentence */
};

/* cause.c: fills in why each slow rank is slow, and then the verdict. */
void causes_explain(struct cluster *cluster);
/* problems.c: what is missing from the figures. */
void problems_list(struct cluster *cluster);

/* merge.c: opens `database` at `path`, and commits. Call database_close even if it fails. */
int merge_recordings(struct database *database, const char *path, char *const *paths, size_t count);
