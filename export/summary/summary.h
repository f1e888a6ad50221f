/* A summary, for a program or for a person. */
#pragma once

#include "analysis/summary.h"
#include "base/files.h"
#include "export/markup.h"

void summary_write_json(const struct summary *summary, struct stream *stream);
void summary_write_text(const struct summary *summary, struct buffer *out);
/* What the text has, and the run's warnings. */
void summary_write_markup(const struct summary *summary, const struct markup *markup,
                          struct buffer *out);
