/* PID/maps. */
#pragma once

#include "base/span.h"

struct mapping {
    uint64_t start, end, offset; /* in bytes */
    uint64_t device, inode;      /* 0 if no file is behind it */
    bool is_accessible, is_executable, is_shared;
    struct span path; /* points into the text */
};

/* Takes the next line. False at the end, or at one that is malformed. */
bool procfs_next_mapping(struct span *text, struct mapping *out);
