/* A recording laid over another profiler's Chrome trace, on that trace's clock. */
#pragma once

#include "export/formats.h"
#include "import/input.h"
#include "recording/reader.h"

struct merge {
    const char *path;
    int64_t zero_ns; /* the trace's time 0, from the run's start; UNKNOWN unless the user said */
    progress_sink *on_progress;
    void (*on_notice)(const char *text);
};

/* `source` reads `recording`. The trace's own events and members are copied as they are. */
int merge_write(const struct merge *merge, const struct recording *recording,
                struct view_source source, const struct selection *selection,
                struct stream *stream);

/* What a trace tells of its clock. */
struct clues {
    int64_t base_ns; /* the wall clock at its zero, or UNKNOWN */
    int64_t earliest_ns, latest_ns;
    struct intmap names; /* of its spans: how often each occurs, and when first */
};

/* False if memory ran out. */
bool clues_add_span(struct clues *clues, struct span name, int64_t start_ns, int64_t end_ns);

/* Gives the run's start on the trace's clock. */
int clocks_align(const struct merge *merge, struct clues *clues, const struct recording *recording,
                 int64_t *start_ns);
