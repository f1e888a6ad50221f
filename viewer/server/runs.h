/* What a server shows: some recordings, or the rings of a live sampler. Any thread may ask. */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "export/timeline/timeline.h"
#include "recording/reader.h"
#include "runtime/rings.h"

struct shown_run {
    struct strings paths; /* none for the live one */
    size_t path_capacity;
    struct run run;
    int64_t first_ns;
    uint64_t first_inode;
    char *error; /* why it can't be shown */

    struct timeline timeline;
    struct buffer losses;
    bool is_indexed, is_growing;
    int64_t used_ns, stale_ns;
};

struct runs {
    struct shown_run *items;
    size_t count, capacity;
    struct rings *rings;
    char *const *operands;
    size_t operand_count;
    bool is_open, has_folder;
    struct stream job; /* for job_write */
    pthread_mutex_t job_lock;
    pthread_mutex_t indexes; /* guards the second half of each shown_run */
    pthread_mutex_t scans;   /* so that summaries and scrapes take one core at most */
};

/* Call runs_close even if these fail. A folder stands for the recordings in it. `paths` must
 * outlive them. */
int runs_open_files(struct runs *runs, char *const *paths, size_t count);
int runs_open_live(struct runs *runs, struct rings *rings);
void runs_close(struct runs *runs);
/* The place of the run that a recording is of, or UNKNOWN. */
int64_t runs_find(const struct runs *runs, const struct recording *recording);

void runs_write_list(const struct runs *runs, struct stream *out);
/* A `tail_ns` above 0 takes the window from the run's end. */
int runs_write_timeline(struct runs *runs, size_t place, struct zoom zoom, int64_t tail_ns,
                        struct stream *out);
/* Of the whole run if the window is 0 to INT64_MAX; null if it holds no sample. */
int runs_write_summary(struct runs *runs, size_t place, int64_t from_ns, int64_t to_ns,
                       struct stream *out);
int runs_write_metrics(struct runs *runs, size_t place, struct stream *out);

/* The cluster report and the ranks' heat map; null if the runs are not a job's. */
int job_write(struct runs *runs, struct stream *out);

struct cluster;
/* Reads each recording once. docs/viewer.md describes the JSON. */
int rank_map_write(const struct cluster *cluster, const struct runs *runs, struct stream *out);
