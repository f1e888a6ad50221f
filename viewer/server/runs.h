/* What a server shows: some recordings, or the rings of a live sampler. Any thread may ask. */
#pragma once

#include "config/config.h"
#include "viewer/server/farewell.h"
#include "viewer/server/snapshot.h"

/* A run keeps its place in the list, also when its file is replaced or goes. */
struct shown_run {
    struct strings paths; /* none for the live one */
    size_t path_capacity;
    uint64_t signature; /* of its files, when the rest was read */
    struct run run;
    enum run_state state;
    int64_t first_ns;
    uint64_t first_inode;
    char *error; /* why it can't be shown */

    struct snapshot *snapshot; /* the last that was asked for, or NULL */
    int64_t used_ns;
};

struct runs {
    struct rings *rings;
    char *const *operands;
    size_t operand_count;
    bool is_open, has_folder;
    struct farewell farewell;
    pthread_mutex_t
        scans; /* so that summaries, scrapes and a live run's indexes take one core at most */

    pthread_mutex_t job_lock;
    struct stream job; /* for job_write */
    uint64_t job_listing;
    int64_t job_stale_ns;

    pthread_mutex_t lock; /* guards the rest */
    struct shown_run *items;
    size_t count, capacity;
    struct intmap known_paths;
    int64_t stale_ns;
};

/* What changes is read anew for at most a tenth of the time. */
enum { REST_FACTOR = 10 };

/* Call runs_close even if these fail. A folder stands for the recordings below it. `paths` must
 * outlive them. */
int runs_open_files(struct runs *runs, char *const *paths, size_t count);
int runs_open_live(struct runs *runs, struct rings *rings);
void runs_close(struct runs *runs);
/* The place of the run that a recording is of, or UNKNOWN. */
int64_t runs_find(struct runs *runs, const struct recording *recording);

struct listing {
    uint64_t version; /* changes when a run comes, goes, is replaced or ends */
    size_t count;
    bool has_ranks, is_growing;
};

/* Looks at the files again. If `json` is not NULL and the version is not `known`, it also writes
 * the list, under `key`. */
struct listing runs_list(struct runs *runs, struct encoder *json, const char *key,
                         const char *known);
struct number_text version_text(uint64_t version);

/* The run as it is now. Release it, also on failure. `wants_totals` is for snapshot_of_rings. */
int runs_take_snapshot(struct runs *runs, size_t place, bool wants_totals, struct snapshot **out);

/* The cluster report and the ranks' heat map; null if the runs are not a job's. */
int job_write(struct runs *runs, struct stream *out);

struct cluster;
/* Reads each recording once. page/replies.d.ts describes the JSON. */
int rank_map_write(const struct cluster *cluster, struct runs *runs, struct stream *out);
