/* Events as msmonitor's JSON Lines. */
#pragma once

#include "export/formats.h"

#define JSONL_STEP_DOMAIN "step"
#define JSONL_NO_DOMAIN "default"
#define JSONL_COPY_TYPE "MEMCPY"

/* What the closing records say, gathered over any number of windows. Zeroed memory is a new one. */
struct jsonl {
    struct jsonl_counts {
        bool has_begun;
        int64_t rank;
        int64_t dropped_before, dropped; /* the run's counters, before the first window and now */
        int64_t arrived_before, arrived;
        int64_t seen;
    } counts;
    struct jsonl_use {
        int64_t rank;
        int device;
    } * uses; /* sorted */
    size_t use_count, use_capacity;
    struct intmap seen_uses; /* by pid and device */
    struct intmap groups;    /* of their labels */
};

/* Where lines go. `start_line` may swap what is behind the stream. */
struct jsonl_sink {
    struct stream *stream;
    int (*start_line)(struct jsonl_sink *sink);
};

int jsonl_add_events(struct jsonl *jsonl, struct view_source source,
                     const struct selection *selection, struct jsonl_sink *sink);
int jsonl_add_closing(const struct jsonl *jsonl, struct jsonl_sink *sink);
void jsonl_free(struct jsonl *jsonl);
