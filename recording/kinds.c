#include "recording/kinds.h"

#include "recording/encode.h"
#include "recording/events.h"

static struct range opening_state(const struct batch *batch, struct buffer *payload)
{
    if (batch->is_first)
        encode_state(batch->store, true, payload);
    return (struct range){NO_SAMPLE, NO_SAMPLE};
}

static struct range samples(const struct batch *batch, struct buffer *payload)
{
    if (batch->samples.first <= batch->samples.last)
        encode_samples(batch->store, batch->samples, batch->takes_revisions, payload);
    return (struct range){batch->samples.first - 1, batch->samples.last};
}

static struct range events(const struct batch *batch, struct buffer *payload)
{
    if (batch->events.first < batch->events.end)
        events_encode(batch->store, batch->events, batch->samples.last, payload);
    return (struct range){batch->samples.last, batch->samples.last};
}

static struct range full_state(const struct batch *batch, struct buffer *payload)
{
    if (batch->has_state)
        encode_state(batch->store, false, payload);
    return (struct range){store_newest(batch->store), store_newest(batch->store)};
}

static bool wants_events(const struct query *query)
{
    return query->wants_events;
}

const struct record_kind record_kinds[RECORD_KINDS_MAX + 1] = {
    {FRAME_STATE, "samples", opening_state},
    {FRAME_SAMPLES, "first", samples, decode_samples},
    {FRAME_EVENTS, "samples", events, decode_events, wants_events},
    /* Last, since a rotation copies the last frame to the start of the next part. */
    {FRAME_STATE, "samples", full_state},
};
