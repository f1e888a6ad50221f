/* The viewer's page, and what it is told of a run besides the timeline and the flame graph. Each
 * writer adds keys to an open map; viewer/page/replies.d.ts describes them. */
#pragma once

#include "export/timeline/timeline.h"

enum run_state {
    RUN_LIVE,    /* its sampler serves the page */
    RUN_GROWING, /* a sampler is writing its recording */
    RUN_STOPPED, /* sampling is over, and the command is not */
    RUN_ENDED,
    RUN_KILLED,     /* by a signal */
    RUN_UNFINISHED, /* its samples stop, and nobody knows how it ended */
    RUN_UNREADABLE,
};

extern const char *const run_state_names[];

/* `unended` is the state of a run that has no end yet. */
enum run_state run_state_of(const struct run *run, enum run_state unended);

/* `run`. */
void page_write_run(const struct run *run, enum run_state state, struct encoder *json);
/* `summary` and `report`. A NULL summary is that of a window with no sample. */
void page_write_answer(const struct summary *summary, const struct stacks *hang,
                       const struct timeline *timeline, struct encoder *json);
/* Makes the next value one that the caller adds to the stream itself. */
void page_begin_value(struct encoder *json, const char *key);

/* All that a page needs with no server, as one JSON object. `totals` is NULL, or stands in for the
 * summary of what is read. */
int page_write_copy(struct view_source source, const struct selection *selection,
                    struct summary *totals, struct stream *stream);

/* The build makes these from viewer/page/. A file's copy goes between the two. */
extern const unsigned char page_head[], page_tail[];
