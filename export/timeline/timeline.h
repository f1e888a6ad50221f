/* An index of a run, made in one pass. A window of it is then reduced at a cost that follows the
 * pixels, not the samples or the events. One thread at a time. */
#pragma once

#include "analysis/summary.h"
#include "export/encoder.h"
#include "export/formats.h"
#include "export/timeline/lanes.h"
#include "export/timeline/track.h"

struct subject {
    struct identity is;
    size_t first, end; /* its samples */
    bool is_stripped;  /* of its tracks, since it is too quiet to get a row */
    size_t track_count;
    struct track tracks[];
};

struct timeline {
    struct kept {
        enum metric_id metrics[METRIC_COUNT];
        size_t count;
    } kept[SCOPE_COUNT];
    struct strings names; /* the selection's, which must outlive it */
    int64_t *edges; /* from the run's start: before the first sample, then each sample's time */
    size_t samples, edge_capacity;
    struct subject **subjects;
    size_t subject_count, subject_capacity;
    struct intmap by_uid;
    struct lanes lanes;
    struct lanes filtered; /* kept, so that only a new filter costs a pass over the events */
    char *filter;
    int64_t first_ns, last_ns; /* of the run, as far as it can be had */
    const struct zoom *only;   /* if not NULL, it holds just the detail that this needs */
    size_t thinned_samples;
    int grain_bits; /* series are exact over blocks of 2^grain_bits samples */
};

enum { WIDTH_MAX = 4096, ROWS_MAX = 400, SPAN_LIMIT_DEFAULT = 256, SPAN_LIMIT_MAX = 20000 };

struct zoom {
    int64_t from_ns, to_ns;    /* from the run's start */
    size_t width, rows, lanes; /* the most columns, rows of the heat map, and lanes */
    size_t span_limit;
    bool by_criticality;
    const char *filter; /* "" for none */
    const char *heat;   /* the rows' metric; NULL: all that they have */
};

/* Whether the page draws it, which is all that an index holds. */
bool timeline_keeps(enum scope scope, enum metric_id metric);
/* Call timeline_free even if it fails. Also summarises what it read, unless `summary` is NULL.
 * `only` is NULL, or the one zoom, of the whole run, that will be asked for; then a long run takes
 * little more memory than a short one. */
int timeline_build(struct timeline *timeline, struct view_source source,
                   const struct selection *selection, const struct zoom *only,
                   struct summary *summary);
void timeline_free(struct timeline *timeline);
/* NULL if it has none. */
const struct track *subject_track(const struct subject *subject, enum metric_id metric);

/* Each adds keys to an open map; docs/viewer.md describes them. */
int timeline_write(struct timeline *timeline, struct zoom zoom, struct encoder *json);
int timeline_write_series(const struct timeline *timeline, const struct zoom *zoom,
                          struct encoder *json);
int timeline_write_lanes(struct timeline *timeline, const struct zoom *zoom, struct encoder *json);

/* Between slabs. Now and then it drops the detail that `timeline->only` can't show. False if memory
 * ran out. */
bool timeline_thin(struct timeline *timeline);

/* The viewer's page, which the build makes from viewer/page/. A file's data goes between the two.
 */
extern const unsigned char page_head[], page_tail[];
