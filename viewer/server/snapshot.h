/* One version of one run. Whatever is asked of it, and whenever, the answers agree. */
#pragma once

#include "export/timeline/page.h"
#include "recording/reader.h"
#include "runtime/rings.h"

struct snapshot {
    atomic_int users;
    uint64_t version;
    enum run_state state;
    /* Its files' sizes are fixed. Of a live run, it has only `run`, `first_ns` and `last_ns`. */
    struct recording recording;
    int64_t taken_ns;
    _Atomic int64_t index_ns, flame_ns; /* what the index cost, and its dearest flame graph */

    /* A live run's rings go on, so its snapshot serves one request, and reads up to its time. */
    struct rings *rings;
    struct summary totals;
    bool has_totals;

    pthread_mutex_t lock; /* for building the index, and for writing from it */
    bool is_indexed;
    struct timeline timeline;
    struct buffer losses;
};

enum run_state recording_state(const struct recording *recording);

/* Release it even if these fail. A live run's totals outlive its samples, so only now can they be
 * taken. */
int snapshot_of_files(struct snapshot **out, const struct strings *paths, uint64_t version);
int snapshot_of_rings(struct snapshot **out, struct rings *rings, bool wants_totals);
/* These take NULL. */
struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* Builds the index, if need be. A live run's begins at `from_ns`. Afterwards any thread may read
 * it, but timeline_write needs the lock. */
int snapshot_index(struct snapshot *snapshot, int64_t from_ns);
/* Of a window, counted from the run's start. */
struct query snapshot_query(const struct snapshot *snapshot, int64_t from_ns, int64_t to_ns);
int snapshot_fill(struct snapshot *snapshot, struct view *view);
