/* Where top's samples come from: a sampler that it drives, or a recording. */
#pragma once

#include "cli/arguments.h"
#include "cli/top/moment.h"
#include "recording/reader.h"
#include "runtime/live.h"

struct feed {
    struct live *live; /* NULL for a recording */
    struct recording recording;
    const struct arguments *arguments;
    int64_t first_ns, last_ns; /* of the samples to be had; monotonic */
    struct buffer notice;      /* the latest warning, or the damage that the last reading met */
};

/* A live one takes its first sample. Call feed_close even if it fails. */
int feed_open(struct feed *feed, const struct arguments *arguments, struct config *config);
/* Prints the run's warnings. Fails if an output could not be finished. */
int feed_close(struct feed *feed);

/* Only what the tick itself writes may be read through this. */
const struct run *feed_run(const struct feed *feed);
bool feed_is_growing(const struct feed *feed);
/* Brings `first_ns` and `last_ns` up to date. */
void feed_catch_up(struct feed *feed);
/* Fills a moment that has been begun. */
int feed_read(struct feed *feed, struct moment *moment);
