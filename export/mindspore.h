/* MindSpore's file of CPU use, and the files that MindInsight won't open it without. */
#pragma once

#include "export/formats.h"

/* The operators of a file that was written. Zeroed memory holds none. */
struct mindspore_ops {
    struct buffer pipeline;   /* the items of the pipeline file's op_info */
    struct buffer renumbered; /* such as "'decode' is 0, 'main' is 1" */
    int64_t renumbered_count, interval_ms;
};

/* `told` may be NULL. */
int mindspore_write_telling(struct view_source source, const struct selection *selection,
                            struct stream *stream, struct mindspore_ops *told);
/* Whether companions can go beside a file of that path, which may be NULL. */
int mindspore_check_path(const char *path);
int mindspore_write_companions(const struct mindspore_ops *ops, const char *path);
void mindspore_ops_free(struct mindspore_ops *ops);
