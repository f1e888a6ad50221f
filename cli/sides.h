/* Reads the runs on each side of a comparison, and leaves out those that would mislead it. */
#pragma once

#include "analysis/figures.h"
#include "cli/period.h"

/* Zeroed memory has no runs. */
struct sides {
    struct side items[SIDES];
    struct buffer notes;   /* lines of printable text */
    struct buffer failure; /* of a run that failed, unless all ended with one exit code */
};

/* Each side is a folder, or the parts of one run. Call sides_free even if it fails. */
int sides_read(struct sides *sides, char *const *before, size_t before_count, const char *after,
               struct period period, bool is_redacted);
void sides_free(struct sides *sides);
