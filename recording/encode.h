/* The payloads of a recording's frames, from a store. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

/* If `takes_revisions`, also sends the earlier samples that were revised, and marks them as sent.
 */
void encode_samples(struct store *store, struct range range, bool takes_revisions,
                    struct buffer *out);
/* The run's description, and unless `is_opening`, its entities and totals at the newest sample. */
void encode_state(const struct store *store, bool is_opening, struct buffer *out);
