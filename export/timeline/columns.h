/* A window's samples in columns, each of about one pixel. */
#pragma once

#include "export/timeline/timeline.h"

struct columns {
    struct encoder *json;
    size_t count;
    size_t starts[WIDTH_MAX + 2]; /* each column's first sample, then the end */
    int64_t min[WIDTH_MAX + 1], max[WIDTH_MAX + 1], mean[WIDTH_MAX + 1]; /* for a writer's use */
};

/* The columns in which it lived. */
static inline struct range columns_of(const struct columns *columns, const struct subject *subject)
{
    size_t first = 0, end;

    while (first < columns->count && columns->starts[first + 1] <= subject->first)
        first++;
    for (end = first; end < columns->count && columns->starts[end] < subject->end;)
        end++;
    return (struct range){(int64_t)first, (int64_t)end - 1};
}

/* The keys `tasks`, `tasks_left_out` and `waits`, for the first `most` of the ranked. False if
 * memory ran out. */
bool columns_write_tasks(struct columns *columns, const struct timeline *timeline,
                         const struct ranked *ranked, size_t count, size_t most);
/* The keys that say who it is. */
void subject_write(const struct subject *subject, struct encoder *json);
