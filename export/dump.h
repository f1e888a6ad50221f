/* One folder of consecutive windows. */
#pragma once

#include "export/formats.h"

struct dump {
    const struct format *format;
    char *prefix; /* of its files' paths */
    int mode;
    int64_t written, removed;
};

/* Makes the folder, and checks that it can be written. */
int dump_open(struct dump *dump, const char *format, const char *folder, const char *host,
              int mode);
void dump_close(struct dump *dump);
/* Writes the next file, and removes this dump's oldest beyond `keep`, unless that is 0. */
int dump_write(struct dump *dump, struct source source, const struct query *query, int64_t keep);
