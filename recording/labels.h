/* What the events of a frame and the totals of a state spell alike. */
#pragma once

#include "base/pack.h"
#include "recording/payload.h"
#include "store/events/event.h"

static inline void pack_label(msgpack_packer *packer, enum event_kind kind,
                              const struct label *label)
{
    msgpack_pack_array(packer, label ? 3 : 1);
    pack_text(packer, event_kind_names[kind]);
    if (label) {
        pack_text(packer, label->domain);
        pack_text(packer, label->name);
    }
}

/* EVENT_KIND_COUNT for a kind that this version doesn't know. False if memory ran out. */
static inline bool decode_label(struct labels *labels, const msgpack_object *item,
                                enum event_kind *kind, struct label **label)
{
    for (*kind = 0; *kind < EVENT_KIND_COUNT &&
                    !span_equals(object_text(object_at(item, 0)), event_kind_names[*kind]);)
        ++*kind;
    *label = object_len(item) < 3 ? NULL
                                  : labels_get(labels, object_text(object_at(item, 1)),
                                               object_text(object_at(item, 2)));
    return *label || object_len(item) < 3;
}

/* An id may use all 63 bits, which object_int would cut. */
static inline uint64_t whole_number_at(const msgpack_object *column, size_t at)
{
    const msgpack_object *item = object_at(column, at);
    return item && (item->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
                    item->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
               ? item->via.u64
               : 0;
}
