/* What `mssample stacks` and --stall print. The stacks must have been grouped. */
#pragma once

#include "analysis/stacks.h"
#include "base/files.h"

void stacks_write_text(const struct stacks *stacks, struct buffer *out);
void stacks_write_json(const struct stacks *stacks, struct stream *stream);
