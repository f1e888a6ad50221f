/* Bridges a gap in a recording. */
#pragma once

#include "recording/decode.h"

/* Adds one sample that stands for all those lost before the frame at `at`, with the number and time
 * of the last of them. Its values come from the frames that follow, up to the next state, so its
 * rates are true means over the gap, and the totals are kept. */
int mend_gap(struct replay *replay, const struct parts *parts, int64_t at, int64_t number,
             int64_t time_ns);
