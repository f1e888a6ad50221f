/* A finding, as a summary and a cluster's report both have it. */
#pragma once

#include "analysis/findings/finding.h"
#include "export/encoder.h"

/* Adds its keys to an open object. `calls` is NULL where there are no stacks. */
void finding_encode(const struct finding *finding, int64_t run_us, const struct call_tree *calls,
                    struct encoder *json);
void finding_write_text(const struct finding *finding, struct buffer *out);
