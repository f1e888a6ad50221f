/* One file, or folder of files, that a live sampler writes. What it fails to write stays in the
 * rings, and goes out with the next request. */
#pragma once

#include "base/worker.h"
#include "export/dump.h"
#include "recording/writer.h"
#include "runtime/earlier_runs.h"
#include "runtime/rings.h"

struct output {
    struct worker worker;
    struct rings *rings;
    char *path;
    int mode;
    int (*write)(struct output *, struct request);
    struct recorder recorder;
    struct dump dump;
    int64_t keep_runs;  /* 0: all */
    char *earlier_runs; /* the pattern of their paths, until the oldest are removed */
    struct roll roll;
    _Atomic int64_t keep, lines;
    _Atomic int64_t next_sample, next_event; /* the first that is not written yet */
    atomic_bool is_failing;
    int64_t outages;

    /* The tick's. */
    struct link link;
    int64_t every_ns, due_ns, requested_ns;
    int64_t seen_event,
        waited_from_ns; /* `next_event`, and since when events wait for it to move */
    bool is_stalled, was_behind;
};

/* Each checks that it can be written. worker_close frees it. */
int output_open_recording(struct output **out, struct rings *rings, const char *path,
                          const struct config *config);
int output_open_dump(struct output **out, struct rings *rings, const char *folder,
                     const char *format, const struct path_values *run, int mode);
int output_open_summary(struct output **out, struct rings *rings, const char *path, int mode);

/* Writes what the rings hold now as a finished recording, in the calling thread. */
int output_save_recording(struct rings *rings, const char *path, const struct config *config);
