/* Counters and spans as Chrome's JSON trace events, which Perfetto loads. */
#pragma once

#include "export/formats.h"

struct trace_options {
    int64_t start_ns; /* of the run, on the trace's clock */
    /* It joins another profiler's events, whose spans on a thread need not nest with ours. */
    bool is_guest;
    int64_t written;       /* events in the list so far */
    int64_t start_unix_ns; /* afterwards: of the run */
    bool was_cut; /* afterwards: some came before the clock's zero, where Perfetto drops them */
};

/* Writes the events alone, with commas between them. */
int perfetto_write_events(struct view_source source, const struct selection *selection,
                          struct trace_options *options, struct stream *stream);
