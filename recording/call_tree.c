#include "recording/call_tree.h"

static void pack_tables(const struct call_tree *calls, const uint32_t from[CALL_TREE_TABLES],
                        const uint32_t to[CALL_TREE_TABLES], msgpack_packer *packer)
{
    pack_text(packer, "call_tree");
    msgpack_pack_map(packer, CALL_TREE_TABLES + 1);
    for (enum call_tree_table table = 0; table < CALL_TREE_TABLES; table++) {
        size_t fields = call_tree_shapes[table].fields;
        pack_array_pair(packer, call_tree_shapes[table].name,
                        1 + (to[table] - from[table]) * fields);
        msgpack_pack_uint32(packer, from[table]);
        for (uint32_t id = from[table]; id < to[table]; id++) {
            const uint32_t *item = call_tree_item(calls, table, id);
            if (table == CALL_TREE_TEXTS)
                pack_text(packer, *item ? call_tree_text(calls, id) : "");
            /* A caller is mostly the stack just before, and that difference packs well. */
            for (size_t i = 0; table != CALL_TREE_TEXTS && i < fields; i++)
                msgpack_pack_uint32(packer, table == CALL_TREE_STACKS && i == STACK_CALLER
                                                ? id - item[i]
                                                : item[i]);
        }
    }
}

void call_tree_encode_samples(const struct store *store, struct range range, msgpack_packer *packer)
{
    uint32_t from[CALL_TREE_TABLES], to[CALL_TREE_TABLES];
    size_t count, later;
    const struct level_change *changes = call_tree_changes(&store->calls, range.first, &count);

    call_tree_changes(&store->calls, range.last + 1, &later);
    call_tree_counts_before(&store->calls, range.first, from);
    call_tree_counts_before(&store->calls, range.last + 1, to);
    pack_tables(&store->calls, from, to, packer);
    pack_array_pair(packer, "levels", 3 * (count - later));
    for (size_t i = 0; i < count - later; i++) {
        msgpack_pack_int64(packer, changes[i].sample - (i ? changes[i - 1].sample : range.first));
        msgpack_pack_uint32(packer, changes[i].spot);
        msgpack_pack_uint32(packer, changes[i].level);
    }
}

void call_tree_encode_state(const struct store *store, msgpack_packer *packer)
{
    const struct call_tree *calls = &store->calls;
    const struct spot_time *times = (const void *)calls->times.data;
    size_t count = calls->times.len / sizeof *times;
    uint32_t to[CALL_TREE_TABLES];

    call_tree_counts_before(calls, INT64_MAX, to);
    pack_tables(calls, (uint32_t[]){1, 1, 1, 1}, to, packer);
    pack_array_pair(packer, "totals", 2 * (size_t)max64(0, (int64_t)count - 1));
    for (uint32_t spot = 1; spot < count; spot++) {
        msgpack_pack_uint32(packer, times[spot].level);
        msgpack_pack_int64(packer,
                           call_tree_total_us(calls, spot, store_time(store, store_newest(store))));
    }
}

static uint32_t id_at(const msgpack_object *array, size_t index)
{
    return (uint32_t)min64(number_at(array, index, 0), UINT32_MAX);
}

static bool decode_table(struct store *store, const msgpack_object *map, enum call_tree_table table)
{
    const msgpack_object *items = object_get(map, call_tree_shapes[table].name);
    size_t count = call_tree_shapes[table].fields;
    uint32_t id = id_at(items, 0), fields[CALL_TREE_FIELDS_MAX] = {0};
    bool is_whole = true;

    for (size_t at = 1; at + count <= object_len(items) && id < call_tree_shapes[table].limit;
         at += count, id++) {
        struct span text = object_text(object_at(items, at));
        for (size_t i = 0; i < count; i++)
            fields[i] = id_at(items, at + i);
        if (table == CALL_TREE_STACKS)
            fields[STACK_CALLER] = id - fields[STACK_CALLER];
        if (table == CALL_TREE_SPOTS && store->refuses_private)
            fields[SPOT_ON] = 0;
        if (table == CALL_TREE_FRAMES && store->refuses_private) {
            call_tree_redact_path(&store->calls, fields[FRAME_FILE]);
            call_tree_redact_path(&store->calls, fields[FRAME_LIBRARY]);
        }
        is_whole &= table == CALL_TREE_TEXTS ? call_tree_put_text(&store->calls, id, text)
                                             : call_tree_put(&store->calls, table, id, fields);
    }
    return is_whole;
}

static bool decode_tables(struct store *store, const msgpack_object *map)
{
    bool is_whole = true;

    for (enum call_tree_table table = 0; table < CALL_TREE_TABLES; table++)
        is_whole &= decode_table(store, map, table);
    return is_whole;
}

bool call_tree_decode_samples(struct store *store, const msgpack_object *chunk, int64_t first)
{
    const msgpack_object *map = object_get(chunk, "call_tree");
    const msgpack_object *levels = object_get(map, "levels");
    bool is_whole = decode_tables(store, map);
    int64_t sample = first;

    for (size_t i = 0; i + 3 <= object_len(levels); i += 3) {
        sample = min64(sample + number_at(levels, i, 0), store_newest(store));
        is_whole &= store_set_level(store, sample, id_at(levels, i + 1), id_at(levels, i + 2));
    }
    return is_whole;
}

bool call_tree_decode_state(struct store *store, const msgpack_object *state)
{
    const msgpack_object *map = object_get(state, "call_tree");
    const msgpack_object *totals = object_get(map, "totals");
    bool is_whole = decode_tables(store, map);

    for (uint32_t spot = 1; store->count && 2 * (size_t)spot <= object_len(totals); spot++) {
        struct spot_time *time = call_tree_time_of(&store->calls, spot);
        if (!time)
            break;
        is_whole &=
            call_tree_set_level(&store->calls, store->count, 0, spot, id_at(totals, 2 * spot - 2));
        time->since_ns = store_time(store, store_newest(store));
        time->total_us = number_at(totals, 2 * spot - 1, 0);
    }
    return is_whole;
}
