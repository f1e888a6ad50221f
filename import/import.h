/* Other profilers' files, read into a profile and saved as a recording. */
#pragma once

#include "import/profile.h"

/* Detects the file's format, which must be that of the files before it. Damage is no
 * failure: the profile counts it. */
int import_read(struct profile *profile, const char *path, progress_sink *on_progress);
/* Once, after the last file. */
int import_save(struct profile *profile, const char *path, progress_sink *on_progress);

/* Skips a byte order mark, and refuses an input that can't be JSON in UTF-8. */
int import_begin_text(struct input *input);

/* A reader for each format. A failure sticks in the input. */
void chrome_read(struct profile *profile, struct input *input);
void msmonitor_read(struct profile *profile, struct input *input);
void taskflow_read_json(struct profile *profile, struct input *input);
void taskflow_read_tfpx(struct profile *profile, struct input *input);
void taskflow_read_serialized(struct profile *profile, struct input *input);

/* Names a Taskflow executor, whose tid is UNKNOWN, or a worker. A bare number gets its noun. */
void taskflow_name(struct profile *profile, struct input *input, int pid, int tid,
                   struct span name);
