/* A trace that is being written: what its counters, waits and spans share. */
#pragma once

#include "export/formats.h"
#include "export/json_text.h"

/* Counters and spans as Chrome's JSON trace events, which Perfetto loads. */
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

/* Tracks belong to processes and threads, so what is neither gets an id that no task can have. */
enum {
    SCOPE_PID_FIRST = 1 << 30,
    DEVICE_PID_FIRST = SCOPE_PID_FIRST + 100,
    LANE_TID_FIRST = DEVICE_PID_FIRST + INT16_MAX + 1,
    TIDS_MAX = 1 << 22, /* the kernel's limit, which is more than there are lanes */
    WAITS_TID_FIRST = LANE_TID_FIRST + TIDS_MAX,
};

enum { US_DECIMALS = 3 };

struct trace {
    const struct selection *selection;
    struct trace_options *options;
    struct stream *stream;
    const struct store *store;
    struct buffer name; /* scratch */
    struct intmap made_up_pids;

    enum metric_id metrics[SCOPE_COUNT][METRIC_COUNT];
    size_t metric_counts[SCOPE_COUNT];
    struct intmap tracks; /* of counters, by uid */

    struct intmap lanes;
    struct placed *placed; /* the slab's spans */
    size_t placed_capacity;
    int64_t slabs, async_spans;

    struct intmap wait_tracks; /* by the thread's uid */
    int64_t wait_slices;
};

/* The caller adds members, and closes the object. */
struct buffer *trace_begin_event(struct trace *trace, const char *phase, const char *name, int pid);
/* Of a thread, or with a tid of -1, of a process. */
void trace_write_name(struct trace *trace, int pid, int tid, const char *name);
/* Names it the first time. `number` follows the name, unless it is negative. */
int trace_made_up_pid(struct trace *trace, int pid, const char *name, int number);
/* A monotonic time on the trace's clock. */
int64_t trace_time(const struct trace *trace, int64_t time_ns);

void trace_write_counters(struct trace *trace, struct range slab);
/* Carries the living's last values to the last sample's time. */
void trace_end_counters(struct trace *trace);
void trace_write_waits(struct trace *trace, struct range slab);
/* Closes the slices that are open, and frees their tracks. */
void trace_end_waits(struct trace *trace);
int trace_write_spans(struct trace *trace, struct range slab);
void trace_free_spans(struct trace *trace);
