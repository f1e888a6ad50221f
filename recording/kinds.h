/* The kinds of frame, in one table that the writer and the reader both follow. A new kind is a
 * number in frame.h, a row, and its two functions. */
#pragma once

#include "recording/decode.h"
#include "store/view.h"

/* What one write adds to the recording. */
struct batch {
    struct store *store;
    struct range samples; /* may be empty */
    struct event_range events;
    bool is_first, has_state, takes_revisions;
};

struct record_kind {
    enum frame_kind number;
    const char *position_key; /* says how many samples came before the frame */
    /* Fills the payload, and says which samples the frame spans: those after `first`, up to `last`.
     * It adds nothing if the batch has none of this kind. */
    struct range (*encode)(const struct batch *batch, struct buffer *payload);
    int (*decode)(struct replay *replay, const msgpack_object *payload); /* NULL for a state */
    bool (*is_wanted)(const struct query *query);                        /* NULL: always */
};

enum { RECORD_KINDS_MAX = 8 };

/* In the order that a batch is written. It ends with a row of zeros. */
extern const struct record_kind record_kinds[RECORD_KINDS_MAX + 1];
