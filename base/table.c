#include "base/table.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { CELL_MAX = 256, GAP = 2 };

void table_add(struct table *table, const char *format, ...)
{
    char cell[CELL_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cell, sizeof cell, format, arguments);
    va_end(arguments);
    buffer_add(&table->cells, cell, strlen(cell) + 1);
}

static size_t width_of(const char *cell, struct buffer *scratch)
{
    buffer_reset(scratch);
    return text_add_printable(scratch, cell);
}

static bool is_right(const struct table *table, size_t column)
{
    return column > 0 && column <= table->last_right;
}

/* Only a table with titles of its own keeps the spaces that start a cell, as an indent. */
static void outline(const struct table *table, struct buffer *out)
{
    struct span cells = buffer_span(&table->cells), cell;

    if (cells.len == 0)
        return;
    buffer_add_char(out, OUTLINE_TABLE);
    for (size_t i = 0; i < table->columns; i++)
        buffer_add_char(out, is_right(table, i) ? 'r' : 'l');
    if (table->titles)
        buffer_printf(out, "\n\t%s", table->titles);
    for (size_t i = 0; span_next_field(&cells, '\0', &cell);
         i = i + 1 < table->columns ? i + 1 : 0) {
        buffer_add_text(out, i ? "\t" : "\n\t");
        text_add_printable(out, cell.at + (table->titles ? strspn(cell.at, " ") : 0));
    }
    buffer_add_char(out, '\n');
}

static void lay_out(const struct table *table, struct buffer *out)
{
    size_t widths[TABLE_COLUMNS_MAX] = {0};
    struct buffer scratch = {0};
    struct span cells = buffer_span(&table->cells);
    struct span cell;

    for (size_t i = 0; span_next_field(&cells, '\0', &cell); i = (i + 1) % table->columns)
        widths[i] = (size_t)max64((int64_t)widths[i], (int64_t)width_of(cell.at, &scratch));
    cells = buffer_span(&table->cells);
    size_t owed = 0; /* spaces, which are left out at the end of a line */
    for (size_t i = 0; span_next_field(&cells, '\0', &cell); i = (i + 1) % table->columns) {
        size_t padding = widths[i] - width_of(cell.at, &scratch);
        owed += is_right(table, i) ? padding : 0;
        if (cell.len) {
            buffer_printf(out, "%*s", (int)owed, "");
            text_add_printable(out, cell.at);
            owed = 0;
        }
        owed += GAP + (is_right(table, i) ? 0 : padding);
        if (i + 1 == table->columns) {
            buffer_add_char(out, '\n');
            owed = 0;
        }
    }
    out->failed |= scratch.failed;
    buffer_free(&scratch);
}

void table_finish(struct table *table, struct buffer *out)
{
    if (out->len && out->data[0] == OUTLINE_START)
        outline(table, out);
    else
        lay_out(table, out);
    out->failed |= table->cells.failed;
    buffer_free(&table->cells);
}
