/* Answers questions about one run. Each answer is made in memory before any of it is sent, so no
 * client can keep a lock held. */
#pragma once

#include "viewer/server/runs.h"

enum { PART_TIMELINE = 1, PART_ANSWER = 2, PART_FLAME = 4, ALL_PARTS = 7 };

struct question {
    size_t place;
    struct zoom zoom; /* its window is 0 to INT64_MAX for the whole run */
    int64_t tail_ns;  /* above 0, it takes the window from the run's end */
    unsigned parts;
    const char *version, *listing; /* those that the client has, or NULL */
};

typedef int answerer(struct runs *runs, struct question *question, struct stream *out);

/* The parts that were asked for, or all of them if the client has another version. So a client
 * never holds parts of two. */
answerer answer_view;
answerer answer_timeline;
/* Null if the window holds no sample. */
answerer answer_summary;
answerer answer_metrics;
