/* One format's files in one folder: consecutive windows, or one file that is replaced. */
#pragma once

#include "config/path_template.h"
#include "export/formats.h"

struct dump {
    const struct format *format;
    char *prefix; /* of its files' paths; all of it, if there is one file */
    int mode;
    int64_t written, removed;
};

/* Makes the folder, and checks that it can be written. */
int dump_open(struct dump *dump, const char *format, const char *folder,
              const struct path_values *run, int mode);
void dump_close(struct dump *dump);
/* Writes the next file, and removes this dump's oldest beyond `keep`, unless that is 0. */
int dump_write(struct dump *dump, struct source source, const struct query *query, int64_t keep);
