/* {host}, {pid}, {rank}, {task} and {time} in the paths of output files. */
#pragma once

#include "base/buffer.h"

struct path_values {
    const char *host;
    int64_t pid;     /* the target's; mssample's own if it launches the command or has no target */
    int64_t rank;    /* UNKNOWN expands to 0 */
    int64_t unix_ns; /* expands to UTC, as 20260131T235959Z */
    int64_t task;    /* UNKNOWN expands to 0 */
};

/* This process's index in its scheduler's job array, or UNKNOWN. */
int64_t path_template_own_task(void);

/* -EINVAL for an empty path or an unknown placeholder. "{{" and "}}" stand for one brace. */
int path_template_check(const char *path);
/* On success the caller frees *out. */
int path_template_expand(const char *path, const struct path_values *values, char **out);
/* The same, but {pid} and {time} give any run's, as in path_pattern.h. */
int path_template_pattern(const char *path, const struct path_values *values, char **out);
