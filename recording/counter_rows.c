/* The `counters` of a frame of samples, or of a state. */
#include <limits.h>

#include "recording/events.h"

enum { PLACE, PID, DOMAIN, NAME, ID, COUNT, NS, BYTES, ITEMS };

void counters_encode(const struct counters *counters, int64_t first, msgpack_packer *packer)
{
    pack_text(packer, "counters");
    struct open_array array = pack_open_array(packer);
    for (size_t place = 0; place < counters->count; place++) {
        const struct counter *counter = &counters->items[place];
        if (!counter->label || counter->changed_at < first)
            continue;
        msgpack_pack_array(packer, ITEMS);
        msgpack_pack_uint64(packer, place);
        msgpack_pack_int(packer, counter->pid);
        pack_text(packer, counter->label->domain);
        pack_text(packer, counter->label->name);
        pack_known(packer, counter->id);
        msgpack_pack_int64(packer, counter->count);
        msgpack_pack_int64(packer, counter->ns);
        msgpack_pack_int64(packer, counter->bytes);
        array.count++;
    }
    pack_close_array(packer, array);
}

bool counters_decode(struct counters *counters, struct labels *labels, const msgpack_object *map)
{
    const msgpack_object *items = object_get(map, "counters");

    for (size_t i = 0; i < object_len(items); i++) {
        const msgpack_object *item = object_at(items, i);
        int64_t place = object_int(object_at(item, PLACE));
        if (place < 0 || place >= COUNTERS_MAX)
            continue;
        struct counter counter = {.label = labels_get(labels, object_text(object_at(item, DOMAIN)),
                                                      object_text(object_at(item, NAME))),
                                  .id = number_at(item, ID, UNKNOWN),
                                  .count = number_at(item, COUNT, 0),
                                  .ns = number_at(item, NS, 0),
                                  .bytes = number_at(item, BYTES, 0),
                                  .pid = (int)min64(number_at(item, PID, 0), INT_MAX)};
        if (!counter.label || !counters_put(counters, (size_t)place, &counter))
            return false;
    }
    return true;
}
