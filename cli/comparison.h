/* Two sets of runs side by side, for a program or for a person. */
#pragma once

#include "analysis/figures.h"
#include "export/summary/summary.h"

/* `notes` are lines of printable text. */
void comparison_write_json(const struct comparison *comparison, struct span notes,
                           struct stream *stream);
void comparison_write_text(const struct comparison *comparison, struct span notes,
                           struct buffer *out);
