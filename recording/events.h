/* A job's events and counters in a recording: in frames, and as totals in a state. */
#pragma once

#include "base/pack.h"
#include "recording/payload.h"
#include "store/counters.h"
#include "store/events/event.h"
#include "store/view.h"

enum { FRAME_EVENTS_MAX = 300000 }; /* as many as a payload's limit on objects allows */

/* `last` is the newest sample that any of them may belong to. */
void events_encode(const struct store *store, struct event_range range, int64_t last,
                   struct buffer *out);
void events_encode_tally(const struct store *store, struct buffer *out);

/* These return false if memory ran out. The events go to `sink`, or if that is NULL to the store.
 */
bool events_decode(struct store *store, struct labels *labels, const msgpack_object *chunk,
                   const struct event_sink *sink);
bool events_decode_tally(struct tally *tally, struct labels *labels, const msgpack_object *map);

/* The key and its list: those that have changed since sample `first` began. */
void counters_encode(const struct counters *counters, int64_t first, msgpack_packer *packer);
/* False if memory ran out. */
bool counters_decode(struct counters *counters, struct labels *labels, const msgpack_object *map);
