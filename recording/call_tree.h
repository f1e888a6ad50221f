/* The `call_tree` of a frame of samples, or of a state. */
#pragma once

#include "base/pack.h"
#include "recording/payload.h"
#include "store/store.h"

static inline bool call_tree_is_recorded(const struct store *store)
{
    return call_tree_count(&store->calls, CALL_TREE_SPOTS) > 1;
}

/* Each adds the key and its value. */
void call_tree_encode_samples(const struct store *store, struct range range,
                              msgpack_packer *packer);
void call_tree_encode_state(const struct store *store, msgpack_packer *packer);

/* These return false if memory ran out. `first` is the store's number of the frame's first sample.
 */
bool call_tree_decode_samples(struct store *store, const msgpack_object *chunk, int64_t first);
/* Every state has all the tables, and so makes up for frames that were lost. */
bool call_tree_decode_state(struct store *store, const msgpack_object *state);
