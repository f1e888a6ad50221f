/* keep_runs: removes the files of the oldest runs that wrote to the same place.
 *
 * It takes only this user's regular files, and only where a lock shows that their run has ended. A
 * recording is known by its name and its first bytes. A dump's files could be anybody's, so each
 * run lists its own in a hidden *roll* beside them. */
#pragma once

#include "base/file_lock.h"
#include "export/dump.h"

/* `pattern` is as in config/path_pattern.h. Runs that are still going, as the caller's is, are not
 * among the `kept`. */
int earlier_recordings_remove(const char *pattern, int64_t kept);
int earlier_dumps_remove(const char *folder_pattern, const struct dump *dump, int64_t kept);

/* Zeroed memory is one that is not made yet. */
struct roll {
    bool is_made;
    int fd;
    struct file_lock lock;
    int64_t listed_stamp_ms; /* of the newest jsonl file in it */
};

/* Makes it, or brings it up to date with the dump's files. */
int roll_update(struct roll *roll, const struct dump *dump);
void roll_close(struct roll *roll);
