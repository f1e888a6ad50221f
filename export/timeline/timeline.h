/* An index of a run, made in one pass. A window of it is then reduced at a cost that follows the
 * pixels, not the samples or the events. One thread at a time. */
#pragma once

#include "analysis/stacks.h"
#include "analysis/summary.h"
#include "export/encoder.h"
#include "export/formats.h"
#include "export/timeline/filter.h"
#include "export/timeline/lanes.h"

/* What a thread was seen in. A track of M_WAIT_ID holds places in the timeline's list of these. */
struct seen_wait {
    enum wait_state state;
    char *on; /* may be NULL */
};

struct timeline {
    struct kept {
        enum metric_id metrics[METRIC_COUNT];
        size_t count;
    } kept[SCOPE_COUNT];
    struct strings names; /* the selection's, which must outlive it */
    int64_t *edges; /* from the run's start: before the first sample, then each sample's time */
    size_t samples, edge_capacity;
    struct subject **subjects; /* once it is built, in order of birth */
    size_t subject_count, subject_capacity;
    struct intmap by_uid;
    struct intmap by_task; /* the latest with each pid or tid */
    struct seen_wait *waits;
    size_t wait_count, wait_capacity;
    struct intmap wait_places;
    struct stacks hang; /* the threads in the last sample that shows one; no `runs` if none does */
    struct lanes lanes;
    /* These are kept, so that only a new filter costs a pass over the events and the processes. */
    struct lanes filtered, commands;
    struct filter filter;
    bool is_filtered;
    int64_t first_ns, last_ns; /* of the run, as far as it can be had */
    const struct zoom *only;   /* if not NULL, it holds just the detail that this needs */
    size_t thinned_samples;
    int grain_bits; /* series are exact over blocks of 2^grain_bits samples */
};

enum { WIDTH_MAX = 4096, ROWS_MAX = 400, SPAN_LIMIT_DEFAULT = 256, SPAN_LIMIT_MAX = 20000 };

/* As a zoom's `heat`, it asks for what each task did, in place of a metric. */
#define HEAT_ACTIVITY "activity"

struct zoom {
    int64_t from_ns, to_ns;    /* from the run's start */
    size_t width, rows, lanes; /* the most columns, rows of the heat map, and lanes */
    size_t span_limit;
    bool by_criticality;
    const char *heat; /* the rows' metric; NULL: all that they have */
    struct filter filter;
};

struct flame;

/* What else a build does. Each pointer may be NULL. */
struct timeline_plan {
    /* The one zoom, of the whole run, that will be asked for. Then a long run takes little more
     * memory than a short one. */
    const struct zoom *only;
    struct summary *summary; /* of what it read */
    struct flame *flame;
    /* The source is a recording, whose events the caller reads for timeline_take_lanes. That is
     * much quicker, but gives none of the above. */
    bool skips_events;
};

/* Whether the page draws it, which is all that an index holds. */
bool timeline_keeps(enum scope scope, enum metric_id metric);
/* Call timeline_free even if it fails. */
int timeline_build(struct timeline *timeline, struct view_source source,
                   const struct selection *selection, struct timeline_plan plan);
/* Takes lanes that are finished, and leaves them empty. */
void timeline_take_lanes(struct timeline *timeline, struct lanes *lanes);
void timeline_free(struct timeline *timeline);

/* The thread that a lane is of, or else its process, or NULL. */
const struct subject *timeline_owner(const struct timeline *timeline, const struct lane *lane);
/* Adds the spans that were open at `to_ns` and that a view which ends there therefore lacks, as far
 * as they lie in the window. False if memory ran out. */
bool timeline_add_open_spans(const struct timeline *timeline, int64_t from_ns, int64_t to_ns,
                             struct tally *tally);

/* Each adds keys to an open map; viewer/page/replies.d.ts describes them. */
int timeline_write(struct timeline *timeline, struct zoom zoom, struct encoder *json);
int timeline_write_series(const struct timeline *timeline, const struct zoom *zoom,
                          struct encoder *json);
int timeline_write_lanes(struct timeline *timeline, const struct zoom *zoom, struct encoder *json);
int timeline_write_commands(struct timeline *timeline, const struct zoom *zoom,
                            struct encoder *json);

/* Between slabs. Now and then it drops the detail that `timeline->only` can't show. False if memory
 * ran out. */
bool timeline_thin(struct timeline *timeline);

/* A view_consumer. If a sample shows a stall or a deadlock, the `struct stacks` becomes that of the
 * last such. The view wants stacks. */
int hang_take(void *stacks, const struct store *store, struct range slab);
