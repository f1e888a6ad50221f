/* Pairs a trace's begins with its ends. A file may list them in any order, so they are sorted by
 * time first. Zeroed memory holds none. */
#pragma once

#include "import/profile.h"

struct pairs {
    struct sorter edges;
    struct intmap tracks; /* the open spans of a thread, or of an asynchronous id */
    struct intmap latest; /* of each track and name */
    int64_t open_count;
};

/* `span` is at one instant. A range's end, if it has a name, closes the latest begin of that name.
 * Any other end closes the latest of its track. */
void pairs_add(struct pairs *pairs, struct input *input, struct foreign_span span, int64_t track,
               bool is_end);
/* Adds the spans to the profile, and frees the rest. */
void pairs_finish(struct pairs *pairs, struct profile *profile, struct input *input);
