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
                               row->bytes,         row->unclosed,       row->steady_step_ns};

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
    const int64_t numbers[] = {step->number, step->start_ns, step->wall_ns,
                               step->cpu_ns, step->pid,      step->flags};

    msgpack_pack_array(packer, 1 + COUNT_OF(numbers));
    msgpack_pack_array(packer, 2 * step->part_count);
    for (size_t i = 0; i < step->part_count; i++) {
        pack_label(packer, EVENT_STEP_PART, step->parts[i].label);
        msgpack_pack_int64(packer, step->parts[i].ns);
    }
    pack_numbers(packer, numbers, COUNT_OF(numbers));
}

void events_encode_tally(const struct tally *tally, struct buffer *out)
{
    msgpack_packer packer = pack_into(out);

    msgpack_pack_map(&packer, 4);
    pack_pair(&packer, "steady_steps", tally->steady_steps);
    pack_pair(&packer, "steady_ns", tally->steady_ns);
    pack_array_pair(&packer, "rows", tally->row_count);
    for (size_t i = 0; i < tally->row_count; i++)
        pack_row(&packer, tally->rows[i]);
    pack_array_pair(&packer, "steps", tally->step_count);
    for (size_t i = 0; i < tally->step_count; i++)
        pack_step(&packer, &tally->steps[i]);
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
                              .steady_step_ns = number_at(item, 10, 0)};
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
    return whole;
}
