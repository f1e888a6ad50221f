/* A recording, open for queries. Any number of threads may query one at once. */
#pragma once

#include "analysis/summary.h"
#include "recording/scan.h"
#include "store/view.h"

struct recording {
    struct parts parts;
    struct run run;            /* as its last state has it */
    int64_t first_ns, last_ns; /* of its samples, from the run's start */
    bool is_redacted;
};

enum { GAPS_LISTED = 4 };

/* One query, and the damage that it met. */
struct reading {
    const struct recording *recording;
    int64_t samples; /* in its window */
    int64_t skipped_bytes, damaged_chunks;
    int64_t lost_events; /* by the run, as far as it was read; may be UNKNOWN */
    bool lacks_start;    /* it reached back into parts that rotation has removed */
    int64_t gap_count;
    struct gap {
        int64_t after_ns, until_ns;
    } gaps[GAPS_LISTED];
};

/* Call recording_close even if it fails. */
int recording_open(struct recording *recording, char *const *paths, size_t count);
/* From now on it reads as if it had no private attribute, and its run as run_redact leaves it. */
int recording_redact(struct recording *recording);
void recording_close(struct recording *recording);

/* Every event that is left, with no sample read, which is several times quicker than a view. Their
 * `sample` means nothing. */
int recording_read_events(const struct recording *recording, struct event_sink sink);

struct view_source reading_source(struct reading *reading);
/* -ENODATA if its window turned out to hold no sample. */
int reading_check_samples(const struct reading *reading);
/* Of the whole run if `query` is NULL, also where its first parts are gone. */
int reading_summarize(struct reading *reading, const struct query *query, struct summary *summary);
/* One line on what is missing, or nothing. */
void reading_describe_losses(const struct reading *reading, struct buffer *out);
