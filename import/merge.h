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
