/* One pass over a whole recording. */
#pragma once

#include "cluster/candidates.h"
#include "recording/reader.h"

struct pass {
    struct recording recording;
    struct reading reading;
    struct view view; /* afterwards, its store has the run's totals and counters */
};

/* `wants_all` adds its events and stacks. Call pass_close even if it fails. */
static inline int pass_run(struct pass *pass, const struct candidate *candidate, bool wants_all,
                           view_consumer *consume, void *context)
{
    const struct query query = {.start_ns = INT64_MIN,
                                .end_ns = INT64_MAX,
                                .scopes = ON_TREE | ON_PROCESS | ON_GPU | ON_SAMPLER | ON_PEER,
                                .wants_events = wants_all,
                                .wants_stacks = wants_all,
                                .wants_counters = true};

    pass->reading = (struct reading){.recording = &pass->recording};
    view_init(&pass->view, &query, consume, context);
    /* Given several names, the reader looks for no rotated parts, and reads each file once. */
    char *const paths[] = {candidate->path, candidate->path};
    int status = recording_open(&pass->recording, paths, candidate->may_have_parts ? 1 : 2);
    return status ? status : view_fill(&pass->view, reading_source(&pass->reading));
}

static inline void pass_close(struct pass *pass)
{
    view_free(&pass->view);
    recording_close(&pass->recording);
}
