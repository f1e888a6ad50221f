/* A window's events and commands, as lanes of at most a given number of spans. */
#include <stdlib.h>

#include "base/text.h"
#include "export/timeline/timeline.h"

enum { CELL_PIXELS = 2, NAME_BYTES_MAX = 160, COMMAND_DEPTH_MAX = 63 };

static bool keeps_lane(const void *context, const struct lane *lane)
{
    const struct timeline *timeline = context;
    const struct filter *filter = &timeline->filter;
    const struct subject *owner = timeline_owner(timeline, lane);

    return (owner && filter_has_task(filter, owner)) ||
           (filter->kind == FILTER_TEXT &&
            (filter->number == lane->key.pid || filter->number == lane->key.tid));
}

/* Workers that only repeat the job's command make no chart of commands, and nor does an import. */
static bool has_several_commands(const struct timeline *timeline)
{
    const char *first = NULL;

    for (size_t i = 0; i < timeline->subject_count; i++) {
        const struct subject *process = timeline->subjects[i];
        const char *title = process->title ? process->title : process->is.name;
        const struct track *cpu = subject_track(process, M_CPU_TOTAL);
        if (process->is.scope != SCOPE_PROCESS || (cpu && cpu->changes.count == 0))
            continue;
        if (first && strcmp(first, title) != 0)
            return true;
        first = title;
    }
    return false;
}

static bool list_commands(struct timeline *timeline)
{
    struct labels labels = {0};
    bool is_whole = true;

    for (size_t i = 0; is_whole && i < timeline->subject_count; i++) {
        const struct subject *process = timeline->subjects[i];
        if (process->is.scope != SCOPE_PROCESS || !filter_has_task(&timeline->filter, process) ||
            !selection_has_name(&(struct selection){.names = timeline->names}, process->is.name))
            continue;
        struct span title = span_from(process->title ? process->title : process->is.name);
        is_whole = lanes_add_command(
            &timeline->commands, labels_get(&labels, span_from(""), title),
            (int)min64(process->depth, COMMAND_DEPTH_MAX),
            (struct bar){process->start_ns, process->end_ns, .id = process->is.id});
    }
    labels_free(&labels);
    return is_whole && lanes_finish(&timeline->commands);
}

static bool apply_filter(struct timeline *timeline, const struct filter *filter)
{
    if (timeline->is_filtered && filter_equals(&timeline->filter, filter))
        return true;
    timeline->filter = *filter;
    lanes_free(&timeline->filtered);
    lanes_free(&timeline->commands);
    timeline->is_filtered =
        lanes_filter(&timeline->filtered, &timeline->lanes,
                     filter->kind == FILTER_TEXT ? filter->text : NULL,
                     filter->kind == FILTER_NONE ? NULL : keeps_lane, timeline) &&
        (!has_several_commands(timeline) || list_commands(timeline));
    return timeline->is_filtered;
}

static void begin_lane(struct encoder *json, const struct lane *lane)
{
    static const char *const kinds[] = {"steps", "spans", "marks", "commands"};

    encode_begin(json, NULL, true, 0);
    encode_text(json, "kind", kinds[lane->key.kind]);
    encode_text(json, "name", lane->owner);
    encode_number(json, "pid", lane->key.pid, 0);
    encode_number(json, "tid", lane->key.tid, 0);
    encode_number(json, "device", lane->key.device, 0);
    encode_number(json, "depth", lane->key.depth, 0);
    encode_begin(json, "spans", false, 0);
}

static void write_group(struct encoder *json, const struct group *group,
                        const struct bar_name *names, bool is_longest_alone)
{
    struct digest lengths = lane_read(group->lane, group->first, group->end);
    struct bar longest = lane_span(group->lane, lengths.max_at);
    struct bar first = lane_bar(group->lane, group->first);
    struct bar last = lane_bar(group->lane, group->end - 1);

    if (is_longest_alone) {
        first = last = longest;
        lengths = digest_of(lengths.max, 1, 0);
    }
    const int64_t times[] = {first.start_ns, last.end_ns, round64(lengths.sum), lengths.max};
    const int64_t counts[] = {lengths.weight, longest.id};
    char name[NAME_BYTES_MAX];

    text_clean(span_from(names[longest.label].label->name), name, sizeof name);
    encode_begin(json, NULL, false, 0);
    json->as->numbers(json, times, COUNT_OF(times), 1, 9);
    json->as->numbers(json, counts, COUNT_OF(counts), 1, 0);
    json->as->text(json, name);
    json->as->end(json, false);
}

static void write_groups(struct encoder *json, const struct groups *groups,
                         const struct bar_name *names, bool is_longest_alone)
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

/* Criticality looks at every lane, so the longest spans are found wherever they are. `all` holds
 * the names of `lanes`. */
static int write_reduced(const struct timeline *timeline, const struct lanes *lanes,
                         const struct lanes *all, const struct zoom *zoom, struct encoder *json)
{
    struct groups visible = {0}, reduced = {0};
    int64_t span_count = 0, left_out = 0;
    bool is_whole = true;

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
    encode_number(json, "spans_left_out", all->crowded, 0);
    encode_number(json, "lanes_left_out", left_out, 0);
    if (is_whole)
        write_groups(json, &reduced, all->names, zoom->by_criticality);
    free(visible.items);
    free(reduced.items);
    return is_whole ? 0 : error_no_memory();
}

int timeline_write_lanes(struct timeline *timeline, const struct zoom *zoom, struct encoder *json)
{
    return apply_filter(timeline, &zoom->filter)
               ? write_reduced(timeline, &timeline->filtered, &timeline->lanes, zoom, json)
               : error_no_memory();
}

int timeline_write_commands(struct timeline *timeline, const struct zoom *zoom,
                            struct encoder *json)
{
    struct zoom merged = *zoom;

    if (!apply_filter(timeline, &zoom->filter))
        return error_no_memory();
    merged.by_criticality = false;
    encode_begin(json, "commands", true, 0);
    int status = write_reduced(timeline, &timeline->commands, &timeline->commands, &merged, json);
    json->as->end(json, true);
    return status;
}

bool timeline_add_open_spans(const struct timeline *timeline, int64_t from_ns, int64_t to_ns,
                             struct tally *tally)
{
    for (size_t i = 0; to_ns < timeline->last_ns && i < timeline->lanes.count; i++) {
        const struct lane *lane = timeline->lanes.items[i];
        size_t count = lane_started_before(lane, to_ns);
        if (lane->key.kind != LANE_SPANS || count == 0 || lane_bar(lane, count - 1).end_ns <= to_ns)
            continue;
        struct bar bar = lane_bar(lane, count - 1);
        const struct bar_name *name = &timeline->lanes.names[bar.label];
        if (name->flags & EVENT_MPI) /* counters have their totals */
            continue;
        struct tally_row *row = tally_row_for(tally, name->kind, name->label);
        if (!row)
            return false;
        durations_add(&row->durations, to_ns - max64(from_ns, bar.start_ns));
        row->unclosed++;
    }
    return true;
}
