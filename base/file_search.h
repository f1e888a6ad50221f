/* Finding files below a folder. */
#pragma once

#include "base/base.h"

/* `failure` is 0 for a file. For a folder that can't be read it is the code, with its message set.
 * Anything but 0 ends the walk. */
typedef int file_visitor(void *context, char *path, int failure);

/* Visits every file below `path` that is not hidden, with "rank9" before "rank10". A link to a
 * folder counts as a file, but for `path` itself. */
int file_search(const char *path, file_visitor *visit, void *context);
