/* A job's recordings, merged into a database and analysed. One thread uses a cluster at a time. */
#pragma once

#include "base/base.h"
#include "base/files.h"

enum { DIMENSIONS = 5, RANKS_MAX = 1 << 20 };

struct parallel_layout {
    /* The first changes from one rank to the next, and the last most slowly. */
    struct dimension {
        const char *name;
        int64_t size; /* 0 for a cp or an ep that was not given */
    } dimensions[DIMENSIONS];
};

/* "dp=2,tp=4,pp=1", perhaps with cp and ep, and perhaps ",order=tp-pp-dp". */
int layout_parse(struct parallel_layout *layout, const char *text);
/* The product of its sizes. */
int64_t layout_ranks(const struct parallel_layout *layout);
/* Its ep, if it makes that many ranks only when ep divides dp, as in Megatron. Or NULL. */
const struct dimension *layout_find_nested(const struct parallel_layout *layout, int64_t ranks);

struct cluster;

struct cluster_rank {
    int64_t rank;
    char *path;       /* of its recording */
    int64_t pid;      /* its main process, or UNKNOWN */
    bool shares_file; /* the recording is of a launcher, and holds other processes too */
    /* Added to a time from its recording's start, this gives the time on the job's timeline. */
    int64_t offset_ns;
};

/* Each path is a recording or a folder of them. `database` is NULL for a temporary one. Recordings
 * that can't be used are named in the report, and it fails only if none can. */
int cluster_open(struct cluster **out, char *const *paths, size_t count, const char *database);
void cluster_close(struct cluster *cluster);
/* -EINVAL if it is not of the job's size. */
int cluster_set_layout(struct cluster *cluster, const struct parallel_layout *layout);

/* In order of rank. They last until cluster_close. */
const struct cluster_rank *cluster_ranks(const struct cluster *cluster, size_t *count);
/* `steps` has a row for each rank and step, and is null unless `lists_steps`. */
int cluster_write_json(struct cluster *cluster, bool lists_steps, struct stream *stream);
int cluster_write_text(struct cluster *cluster, struct buffer *out);
