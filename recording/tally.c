/* The totals of events, in a state. */
#include <limits.h>

#include "recording/events.h"
#include "recording/labels.h"

static void pack_numbers(msgpack_packer *packer, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        msgpack_pack_int64(packer, numbers[i]);
}

static void pack_row(msgpack_packer *packer, const struct tally_row *row)
{
    const struct durations *durations = &row->durations;
    const int64_t numbers[] = {durations->count,   durations->total_ns, durations->least_ns,
                               durations->most_ns, row->cpu_ns,         row->peak_bytes,
                               row->bytes,         row->unclosed,       row->steady_step_ns,
                               row->is_partial};

    msgpack_pack_array(packer, 2 + COUNT_OF(numbers));
    pack_label(packer, row->kind, row->label);
    struct open_array buckets = pack_open_array(packer);
    for (int i = 0; i < DURATION_BUCKETS; i++) {
        if (durations->buckets[i])
            pack_numbers(packer, (const int64_t[]){i, durations->buckets[i]}, 2);
        buckets.count += durations->buckets[i] ? 2 : 0;
    }
    pack_close_array(packer, buckets);
    pack_numbers(packer, numbers, COUNT_OF(numbers));
}

static void pack_step(msgpack_packer *packer, const struct step *step)
{
    const int64_t numbers[] = {step->number, step->start_ns, step->wall_ns,    step->cpu_ns,
                               step->pid,    step->flags,    step->launched_ns};

    msgpack_pack_array(packer, 1 + COUNT_OF(numbers));
    msgpack_pack_array(packer, 2 * step->part_count);
    for (size_t i = 0; i < step->part_count; i++) {
        pack_label(packer, EVENT_STEP_PART, step->parts[i].label);
        msgpack_pack_int64(packer, step->parts[i].ns);
    }
    pack_numbers(packer, numbers, COUNT_OF(numbers));
}

static void pack_split(msgpack_packer *packer, const struct device_split *split)
{
    const int64_t numbers[] = {split->pid,           split->device,       split->first_ns,
                               split->last_ns,       split->computing_ns, split->communication_ns,
                               split->overlapped_ns, split->copying_ns,   split->unplaced_ns,
                               split->launch_gaps};

    msgpack_pack_array(packer, 1 + COUNT_OF(numbers));
    msgpack_pack_array(packer, COUNT_OF(split->idle_ns));
    pack_numbers(packer, split->idle_ns, COUNT_OF(split->idle_ns));
    pack_numbers(packer, numbers, COUNT_OF(numbers));
}

static void pack_tally(const struct tally *tally, struct buffer *out)
{
    msgpack_packer packer = pack_into(out);

    msgpack_pack_map(&packer, 7);
    pack_pair(&packer, "steady_steps", tally->steady_steps);
    pack_pair(&packer, "steady_ns", tally->steady_ns);
    pack_array_pair(&packer, "rows", tally->row_count);
    for (size_t i = 0; i < tally->row_count; i++)
        pack_row(&packer, tally->rows[i]);
    pack_array_pair(&packer, "steps", tally->step_count);
    for (size_t i = 0; i < tally->step_count; i++)
        pack_step(&packer, &tally->steps[i]);
    pack_pair(&packer, "devices_until", tally->devices.latest_ns);
    pack_pair(&packer, "unlisted_device_spans", tally->devices.unlisted_spans);
    pack_array_pair(&packer, "devices", tally->devices.count);
    for (size_t i = 0; i < tally->devices.count; i++)
        pack_split(&packer, &tally->devices.splits[i]);
}

void events_encode_tally(const struct store *store, struct buffer *out)
{
    struct tally finished = {0};

    if (store->tally.devices.count == 0)
        pack_tally(&store->tally, out);
    else if (tally_copy(&finished, &store->tally, store->run.ended))
        pack_tally(&finished, out);
    else
        out->failed = true;
    tally_free(&finished);
}

static bool decode_row(struct tally *tally, struct labels *labels, const msgpack_object *item)
{
    const msgpack_object *buckets = object_at(item, 1);
    enum event_kind kind;
    struct label *label;

    if (!decode_label(labels, object_at(item, 0), &kind, &label))
        return false;
    if (kind == EVENT_KIND_COUNT)
        return true;
    struct tally_row *row = tally_row_for(tally, kind, label);
    if (!row)
        return false;
    *row = (struct tally_row){.label = row->label,
                              .kind = row->kind,
                              .durations = {number_at(item, 2, 0), number_at(item, 3, 0),
                                            number_at(item, 4, 0), number_at(item, 5, 0)},
                              .cpu_ns = number_at(item, 6, UNKNOWN),
                              .peak_bytes = number_at(item, 7, UNKNOWN),
                              .bytes = number_at(item, 8, UNKNOWN),
                              .unclosed = number_at(item, 9, 0),
                              .steady_step_ns = number_at(item, 10, 0),
                              .is_partial = number_at(item, 11, 0) > 0};
    for (size_t i = 0; i + 2 <= object_len(buckets); i += 2)
        row->durations.buckets[min64(number_at(buckets, i, 0), DURATION_BUCKETS - 1)] =
            (uint32_t)min64(number_at(buckets, i + 1, 0), INT32_MAX - 1);
    return true;
}

static bool decode_step(struct tally *tally, struct labels *labels, const msgpack_object *item)
{
    const msgpack_object *parts = object_at(item, 0);
    struct step step = {.number = max64(UNKNOWN, (int64_t)whole_number_at(item, 1)),
                        .start_ns = number_at(item, 2, 0),
                        .wall_ns = number_at(item, 3, 0),
                        .cpu_ns = number_at(item, 4, UNKNOWN),
                        .launched_ns = number_at(item, 7, UNKNOWN),
                        .pid = (int)min64(number_at(item, 5, 0), INT_MAX),
                        .flags = (int)(number_at(item, 6, 0) & (EVENT_UNCLOSED | EVENT_FIRST))};
    bool whole = true;

    for (size_t i = 0; whole && i + 2 <= object_len(parts) && step.part_count < STEP_PARTS_MAX;
         i += 2) {
        enum event_kind kind;
        struct label *label;
        if ((whole = decode_label(labels, object_at(parts, i), &kind, &label)) && label)
            step.parts[step.part_count++] =
                (struct step_part){label_hold(label), number_at(parts, i + 1, 0)};
    }
    whole = whole && tally_keep_step(tally, &step);
    step_release_parts(&step);
    return whole;
}

static bool decode_split(struct devices *devices, const msgpack_object *item)
{
    struct device_split split = {.pid = (int)min64(number_at(item, 1, 0), INT_MAX),
                                 .device = (int)min64(number_at(item, 2, 0), INT16_MAX),
                                 .first_ns = number_at(item, 3, 0),
                                 .last_ns = number_at(item, 4, 0),
                                 .computing_ns = number_at(item, 5, 0),
                                 .communication_ns = number_at(item, 6, 0),
                                 .overlapped_ns = number_at(item, 7, 0),
                                 .copying_ns = number_at(item, 8, 0),
                                 .unplaced_ns = number_at(item, 9, 0),
                                 .launch_gaps = number_at(item, 10, 0)};

    for (size_t i = 0; i < COUNT_OF(split.idle_ns); i++)
        split.idle_ns[i] = number_at(object_at(item, 0), i, 0);
    return devices_restore(devices, &split);
}

/* After the rows, which tell whether a state with no devices should have had some. */
static bool decode_devices(struct tally *tally, const msgpack_object *map)
{
    const msgpack_object *splits = object_get(map, "devices");
    struct devices *devices = &tally->devices;
    bool whole = true;

    devices->is_unknown =
        !splits && (tally_find(tally, EVENT_KERNEL, NULL) || tally_find(tally, EVENT_COPY, NULL));
    devices->blind_until_ns =
        devices->is_unknown ? INT64_MAX : max64(0, object_int(object_get(map, "devices_until")));
    devices->unlisted_spans = max64(0, object_int(object_get(map, "unlisted_device_spans")));
    for (size_t i = 0; whole && i < object_len(splits) && i < DEVICE_SPLITS_MAX; i++)
        whole = decode_split(devices, object_at(splits, i));
    return whole;
}

bool events_decode_tally(struct tally *tally, struct labels *labels, const msgpack_object *map)
{
    const msgpack_object *rows = object_get(map, "rows");
    const msgpack_object *steps = object_get(map, "steps");
    bool whole = true;

    tally->steady_steps = max64(0, object_int(object_get(map, "steady_steps")));
    tally->steady_ns = max64(0, object_int(object_get(map, "steady_ns")));
    for (size_t i = 0; whole && i < object_len(rows) && i < 2 * TALLY_ROWS; i++)
        whole = decode_row(tally, labels, object_at(rows, i));
    for (size_t i = 0; whole && i < object_len(steps) && i < TALLY_STEPS; i++)
        whole = decode_step(tally, labels, object_at(steps, i));
    return whole && decode_devices(tally, map);
}
