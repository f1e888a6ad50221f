/* One format's files in one folder: windows, rotating lines, or one file that is replaced. */
#pragma once

#include "export/jsonl_dump.h"

struct dump {
    const struct format *format;
    char *prefix; /* of its files' paths; all of it, if there is one file */
    int mode;
    int64_t written, removed;
    struct jsonl_dump lines;
};

struct dump_limits {
    int64_t keep;  /* this dump's oldest files beyond so many are removed; 0: none are */
    int64_t lines; /* in a file that grows */
};

/* Makes the folder, and checks that it can be written. */
int dump_open(struct dump *dump, const char *format, const char *folder,
              const struct path_values *run, int mode);
void dump_close(struct dump *dump);
/* Writes the next file, or the next lines. */
int dump_write(struct dump *dump, struct view_source source, const struct selection *selection,
               struct dump_limits limits);
/* Writes the closing records, if its format has any. More may be written afterwards. */
int dump_finish(struct dump *dump, struct dump_limits limits);
/* A line for each of its files: a name, or a pattern of names that no other run can have. It must
 * not be of a format that replaces one file. */
void dump_list_files(const struct dump *dump, struct buffer *out);
