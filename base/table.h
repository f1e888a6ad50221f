/* A table of text for a terminal. The first column is aligned left, and the others right. */
#pragma once

#include "base/buffer.h"

enum { TABLE_COLUMNS_MAX = 10 };

struct table {
    size_t columns;
    size_t last_right;   /* columns after this one are aligned left too */
    struct buffer cells; /* each ended by NUL, row after row */
    const char *titles;  /* for an outline, parted by tabs, if the first row is not the titles */
};

/* Any text is safe: it is made printable. */
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* Frees the cells. */
void table_finish(struct table *table, struct buffer *out);

/* An *outline* is text for a terminal whose tables are not yet laid out, so that export/markup.h
 * can give it another form. It is a buffer that starts with OUTLINE_START. A table there is a line
 * of OUTLINE_TABLE and each column's 'l' or 'r', and then for each row, the titles first, a line of
 * cells that each follow a tab. Printable text has none of these marks. */
enum { OUTLINE_START = 1, OUTLINE_TABLE = 2 };
