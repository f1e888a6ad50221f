/* Sorts files and folders into runs. */
#pragma once

#include "cli/period.h"

struct run_file {
    char **paths; /* for recording_open: one file, or each part that was named */
    size_t path_count, path_capacity;
    struct run run; /* with its rank, host and job */
    int64_t first_ns;
    uint64_t first_inode;
};

/* Zeroed memory is an empty list. */
struct run_files {
    struct run_file *items; /* in the order given, and a folder's by name */
    size_t count, capacity;
    bool has_folder;
};

/* A folder stands for every NAME.mss below it, and for the earlier runs that were moved aside to
 * NAME.mss.1 and so on. A run that is named twice is listed once. Fails at the first file that is
 * not a recording, or folder that holds none. Call run_files_free even then. */
int run_files_add(struct run_files *files, char *const *paths, size_t count);
void run_files_free(struct run_files *files);

/* Warns of what the recording lacks. A zeroed period is the whole run. */
int run_file_summarize(const struct run_file *file, struct period period, bool is_redacted,
                       struct summary *summary);
