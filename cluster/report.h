/* The steps of the analysis, and what they leave for both reports beside the temporary tables. */
#pragma once

#include "analysis/ranks/rank_list.h"
#include "analysis/ranks/rank_time.h"
#include "analysis/ranks/whereabouts.h"
#include "cluster/cluster.h"
#include "cluster/database.h"

enum { SLOW_RANKS_TOLD = 5 };

struct cluster {
    struct database database;
    struct cluster_rank *ranks;
    size_t rank_count, rank_capacity;
    int64_t world_size;
    bool has_layout, is_hung;
    int64_t length_us;  /* of the part of the job that is judged */
    double least_share; /* of any rank's time that is communication; negative if unknown */
    struct findings findings;
    struct drafts drafts;
    struct call_tree calls; /* the frames and texts that findings name */
};

/* findings.c: fills in the findings and the verdict. */
void cluster_judge(struct cluster *cluster);
/* slow_ranks.c: false if the ranks can't be compared. */
bool slow_ranks_judge(struct cluster *cluster);
/* links.c: `has_cores` is false if the ranks queue for shared ones. */
void links_judge(struct cluster *cluster, bool has_cores);
/* looks.c: the caller frees both. */
struct rank_rows looks_load_rows(struct cluster *cluster, int64_t rank);
struct whereabouts_list looks_load_whereabouts(struct cluster *cluster);
/* cause.c: fills in why each rank is slow that the ranks' own counts show to be. */
void causes_explain(struct cluster *cluster);
/* problems.c: what is missing from the figures. */
void problems_list(struct cluster *cluster);
/* The query gives runs of ranks, as first and last, in order. */
struct rank_list problems_name_ranks(struct database *database, const char *sql,
                                     const struct value *values);
struct rank_list problems_name_missing(struct database *database);

/* merge.c: opens `database` at `path`, and commits. Call database_close even if it fails. */
int merge_recordings(struct database *database, const char *path, char *const *paths, size_t count);
