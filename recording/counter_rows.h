/* The `counters` of a frame of samples, or of a state. */
#pragma once

#include "base/pack.h"
#include "recording/payload.h"
#include "store/counters.h"

/* The key and its list: those that have changed since sample `first` began. */
void counters_encode(const struct counters *counters, int64_t first, msgpack_packer *packer);
/* False if memory ran out. */
bool counters_decode(struct counters *counters, struct labels *labels, const msgpack_object *map);
