/* A window's events, as lanes of at most a given number of spans. */
#include <stdlib.h>

#include "base/text.h"
#include "export/timeline/timeline.h"

enum { CELL_PIXELS = 2, NAME_BYTES_MAX = 160 };

static const struct lanes *lanes_for(struct timeline *timeline, const char *filter)
{
    if (!*filter)
        return &timeline->lanes;
    if (timeline->filter && strcmp(timeline->filter, filter) == 0)
        return &timeline->filtered;
    free(timeline->filter);
    lanes_free(&timeline->filtered);
    timeline->filter =
        lanes_filter(&timeline->filtered, &timeline->lanes, filter) ? strdup(filter) : NULL;
    return timeline->filter ? &timeline->filtered : NULL;
}

static void begin_lane(struct encoder *json, const struct lane *lane)
{
    static const char *const kinds[] = {"steps", "spans", "marks"};

    encode_begin(json, NULL, true, 0);
    encode_text(json, "kind", kinds[lane->key.kind]);
    encode_text(json, "name", lane->owner);
    encode_number(json, "pid", lane->key.pid, 0);
    encode_number(json, "tid", lane->key.tid, 0);
    encode_number(json, "device", lane->key.device, 0);
    encode_number(json, "depth", lane->key.depth, 0);
    encode_begin(json, "spans", false, 0);
}

static void write_group(struct encoder *json, const struct group *group, struct label *const *names,
                        bool is_longest_alone)
{
    const struct bar *bars = group->lane->bars;
    struct digest lengths = lane_read(group->lane, group->first, group->end);
    const struct bar *longest = lane_span(group->lane, lengths.max_at);
    const struct bar *first = &bars[group->first], *last = &bars[group->end - 1];

    if (is_longest_alone) {
        first = last = longest;
        lengths = digest_of(lengths.max, 1, 0);
    }
    const int64_t times[] = {first->start_ns, last->end_ns, round64(lengths.sum), lengths.max};
    const int64_t counts[] = {lengths.weight, longest->id};
    char name[NAME_BYTES_MAX];

    text_clean(span_from(names[longest->label]->name), name, sizeof name);
    encode_begin(json, NULL, false, 0);
    json->as->numbers(json, times, COUNT_OF(times), 1, 9);
    json->as->numbers(json, counts, COUNT_OF(counts), 1, 0);
    json->as->text(json, name);
    json->as->end(json, false);
}

static void write_groups(struct encoder *json, const struct groups *groups,
                         struct label *const *names, bool is_longest_alone)
{
    encode_begin(json, "lanes", false, 0);
    for (size_t i = 0; i < groups->count;) {
        const struct lane *lane = groups->items[i].lane;
        begin_lane(json, lane);
        for (; i < groups->count && groups->items[i].lane == lane; i++)
            write_group(json, &groups->items[i], names, is_longest_alone);
        json->as->end(json, false);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

/* Criticality looks at every lane, so the longest spans are found wherever they are. */
int timeline_write_lanes(struct timeline *timeline, const struct zoom *zoom, struct encoder *json)
{
    const struct lanes *lanes = lanes_for(timeline, zoom->filter);
    struct groups visible = {0}, reduced = {0};
    int64_t span_count = 0, left_out = 0;
    bool is_whole = true;

    if (!lanes)
        return error_no_memory();
    for (size_t i = 0; is_whole && i < lanes->count; i++) {
        const struct lane *lane = lanes->items[i];
        /* An event may be stamped a little after the last sample. */
        int64_t until_ns = zoom->to_ns == timeline->last_ns ? INT64_MAX : zoom->to_ns + 1;
        struct group group = {lane, lane_ended_before(lane, zoom->from_ns),
                              lane_started_before(lane, until_ns)};
        if (group.first >= group.end)
            continue;
        span_count += lane_read(lane, group.first, group.end).weight;
        if (zoom->by_criticality ||
            (visible.count < zoom->lanes && visible.count < zoom->span_limit))
            is_whole = groups_add(&visible, group);
        else
            left_out++;
    }
    int64_t cell_ns = (zoom->to_ns - zoom->from_ns) / (int64_t)zoom->width * CELL_PIXELS + 1;
    is_whole = is_whole && (zoom->by_criticality
                                ? groups_criticality(&visible, zoom->span_limit, &reduced)
                                : groups_cluster(&visible, zoom->span_limit, cell_ns, &reduced));
    encode_number(json, "spans", span_count, 0);
    encode_number(json, "spans_left_out", timeline->lanes.crowded, 0);
    encode_number(json, "lanes_left_out", left_out, 0);
    if (is_whole)
        write_groups(json, &reduced, timeline->lanes.names, zoom->by_criticality);
    free(visible.items);
    free(reduced.items);
    return is_whole ? 0 : error_no_memory();
}
