/* What the writers of a summary's sections share. A section with nothing to say adds no text. */
#pragma once

#include "base/table.h"
#include "export/encoder.h"
#include "export/summary/summary.h"

#define SECTION(write_json, write_text)                                   \
    void write_json(const struct summary *summary, struct encoder *json); \
    void write_text(const struct summary *summary, struct buffer *out);
#include "export/summary/section_table.h"
#undef SECTION

/* A list of rows. `add_keys` may be NULL, or add to each. */
void summary_book_json(const struct summary *summary, enum book book, struct encoder *json,
                       void (*add_keys)(const struct summary *, const struct row *,
                                        struct encoder *));
