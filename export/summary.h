/* A summary, or two side by side, for a program or for a person. */
#pragma once

#include "analysis/summary.h"
#include "base/files.h"

void summary_write_json(const struct summary *summary, struct stream *stream);
void summary_write_text(const struct summary *summary, struct buffer *out);

struct compared {
    const char *file;
    const struct summary *summary;
};

/* What changed from the first to the second. */
void comparison_write_json(const struct compared runs[2], struct stream *stream);
void comparison_write_text(const struct compared runs[2], struct buffer *out);
