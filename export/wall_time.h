#pragma once

#include "analysis/explanations.h"
#include "export/encoder.h"

/* The key `wall_time`, as summaries and windows have it. A window has no explanations. */
void wall_time_encode(const struct wait_rows *rows, const struct explanations *explanations,
                      struct encoder *encoder);
