/* A folder of JSON Lines files that grow and rotate, named as msmonitor names them. */
#pragma once

#include "config/path_template.h"
#include "export/jsonl.h"

struct jsonl_dump {
    struct jsonl jsonl;
    int64_t pid, rank;
    int64_t *stamps_ms; /* of the files that it has kept, oldest first */
    size_t capacity;
    struct jsonl_place {
        size_t files;
        int64_t last_stamp_ms;
        int64_t lines; /* in the newest file; 0 if it takes no more */
        int64_t bytes;
    } at;
    bool is_unfinished;
};

struct jsonl_files {
    const char *folder; /* with its last slash */
    int mode;
    int64_t lines, keep; /* 0: no limit */
};

/* Appends the selection's events, or with no selection, the closing records. If it fails, the files
 * are as they were, so the same can be asked again. */
int jsonl_dump_append(struct jsonl_dump *dump, struct jsonl_files files, struct view_source source,
                      const struct selection *selection);
/* The names of the files that it has kept, one a line. */
void jsonl_dump_list_files(const struct jsonl_dump *dump, struct buffer *out);
void jsonl_dump_free(struct jsonl_dump *dump);
