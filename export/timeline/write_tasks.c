/* What each task did in a window: how much it ran and was queued, and what it waited for. */
#include <stdlib.h>

#include "export/timeline/columns.h"

enum { PROBES = 5 };

/* The waits that a reply names, numbered as they come. */
struct named_waits {
    int64_t *number_plus_1; /* by place in the timeline's list */
    int64_t *places;
    int64_t count;
};

void subject_write(const struct subject *subject, struct encoder *json)
{
    const struct subject *process = subject->process ? subject->process : subject;

    encode_text(json, "scope", scope_names[subject->is.scope]);
    encode_number(json, "id", subject->is.id, 0);
    encode_number(json, "uid", subject->is.uid, 0);
    encode_number(json, "parent", subject->is.parent, 0);
    encode_text(json, "name", subject->is.name);
    encode_text(json, "title", subject->title);
    encode_text(json, "command", process->command);
    encode_text(json, "operator",
                subject->operator_name ? subject->operator_name : process->operator_name);
    encode_number(json, "rank", process->rank, 0);
}

/* The commonest at a few evenly spaced samples, so that the cost follows the pixels. Running is
 * known exactly from CPU time, so any wait comes before it. */
static int64_t commonest_wait(const struct timeline *timeline, const struct track *track,
                              size_t first, size_t end)
{
    size_t count = end - first < PROBES ? end - first : PROBES, most = 0;
    int64_t seen[PROBES], commonest = UNKNOWN;

    for (size_t i = 0; i < count; i++) {
        size_t votes = 0;
        seen[i] = track_at(track, first + (2 * i + 1) * (end - first) / (2 * count));
        if (seen[i] == UNKNOWN || wait_state_is_awake(timeline->waits[seen[i]].state))
            continue;
        for (size_t before = 0; before <= i; before++)
            votes += seen[before] == seen[i];
        commonest = votes > most ? seen[i] : commonest;
        most = votes > most ? votes : most;
    }
    return commonest;
}

static void write_waits(struct columns *columns, const struct timeline *timeline,
                        const struct subject *task, struct named_waits *named)
{
    const struct track *track =
        subject_track(task->is.scope == SCOPE_THREAD ? task : task->main_thread, M_WAIT_ID);
    struct range range = columns_of(columns, task);
    size_t count = 0;

    for (int64_t at = range.first; track && track->changes.count && at <= range.last; at++) {
        size_t first = columns->starts[at], end = columns->starts[at + 1];
        int64_t place = commonest_wait(timeline, track, first > task->first ? first : task->first,
                                       end < task->end ? end : task->end);
        if (place != UNKNOWN && !named->number_plus_1[place]) {
            named->places[named->count++] = place;
            named->number_plus_1[place] = named->count;
        }
        columns->mean[count++] = place == UNKNOWN ? UNKNOWN : named->number_plus_1[place] - 1;
    }
    encode_numbers(columns->json, "wait", columns->mean, count, 0);
}

static void write_percents(struct columns *columns, const struct subject *task, const char *key,
                           enum metric_id metric)
{
    int64_t one = text_powers_of_ten[units[metrics[metric].unit].decimals];
    struct range range = columns_of(columns, task);
    size_t count = 0;

    for (int64_t at = range.first; at <= range.last; at++) {
        int64_t mean =
            digest_mean(subject_read(task, metric, columns->starts[at], columns->starts[at + 1]));
        columns->mean[count++] = mean < 0 ? UNKNOWN : add_saturating(mean, one / 2) / one;
    }
    encode_numbers(columns->json, key, columns->mean, count, 0);
}

static void write_task(struct columns *columns, const struct timeline *timeline,
                       const struct subject *task, struct named_waits *named)
{
    struct encoder *json = columns->json;

    encode_begin(json, NULL, true, 0);
    subject_write(task, json);
    encode_number(json, "start_s", task->start_ns, 9);
    encode_number(json, "end_s", task->end_ns, 9);
    encode_number(json, "first", columns_of(columns, task).first, 0);
    write_percents(columns, task, "running", M_CPU_TOTAL);
    write_percents(columns, task, "queued", M_CPU_WAIT);
    write_waits(columns, timeline, task, named);
    json->as->end(json, true);
}

static void write_named(const struct timeline *timeline, const struct named_waits *named,
                        struct encoder *json)
{
    encode_begin(json, "waits", false, 0);
    for (int64_t i = 0; i < named->count; i++) {
        const struct seen_wait *wait = &timeline->waits[named->places[i]];
        encode_begin(json, NULL, true, 0);
        encode_text(json, "state", wait_kinds[wait->state].name);
        encode_text(json, "on", wait->on);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

bool columns_write_tasks(struct columns *columns, const struct timeline *timeline,
                         const struct ranked *ranked, size_t count, size_t most)
{
    int64_t *room = calloc(2 * timeline->wait_count + 1, sizeof *room);
    struct encoder *json = columns->json;
    size_t written = 0;

    if (!room)
        return false;
    struct named_waits named = {room, room + timeline->wait_count};
    encode_begin(json, "tasks", false, 0);
    for (size_t i = 0; i < count && written < most; i++) {
        if (!ranked[i].subject->is_stripped) {
            write_task(columns, timeline, ranked[i].subject, &named);
            written++;
        }
    }
    json->as->end(json, false);
    encode_number(json, "tasks_left_out", (int64_t)(count - written), 0);
    write_named(timeline, &named, json);
    free(room);
    return true;
}
