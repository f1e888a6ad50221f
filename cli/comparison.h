/* Two runs side by side, for a program or for a person. */
#pragma once

#include "export/summary/summary.h"

struct compared {
    const char *file;
    const struct summary *summary;
};

/* What changed from the first to the second. */
void comparison_write_json(const struct compared runs[2], struct stream *stream);
void comparison_write_text(const struct compared runs[2], struct buffer *out);
