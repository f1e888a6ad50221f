#pragma once

#include "analysis/waits.h"
#include "export/encoder.h"

/* The key `wall_time`, as summaries and windows have it. */
void wall_time_encode(const struct wait_rows *rows, struct encoder *encoder);
