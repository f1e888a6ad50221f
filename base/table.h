/* A table of text for a terminal. The first column is aligned left, and the others right. */
#pragma once

#include "base/buffer.h"

enum { TABLE_COLUMNS_MAX = 10 };

struct table {
    size_t columns;
    size_t last_right;   /* columns after this one are aligned left too */
    struct buffer cells; /* each ended by NUL, row after row */
};

/* Any text is safe: it is made printable. */
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* Frees the cells. */
void table_finish(struct table *table, struct buffer *out);
