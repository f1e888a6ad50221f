/* Keeps an index small while it is built, if it is for one look at the whole run. */
#include <stdlib.h>

#include "export/timeline/timeline.h"

enum {
    SAMPLES_A_PASS = 1 << 13,
    BARS_A_PASS = 1 << 18,
    SPARE_FACTOR = 4, /* this many times the limit of spans stay, for the last merging to choose */
};

static bool is_needed_by_its_process(const struct subject *thread)
{
    return thread->process && thread->process->main_thread == thread &&
           !thread->process->is_stripped;
}

/* A task that has ended behind enough others can never get a row. Its name stays, for its lanes. */
static bool strip_quiet_tasks(struct timeline *timeline)
{
    struct ranked *ended = calloc(timeline->subject_count + 1, sizeof *ended);
    size_t count = 0, kept = 0;

    if (!ended)
        return false;
    for (size_t i = 0; i < timeline->subject_count; i++) {
        struct subject *subject = timeline->subjects[i];
        if (subject->track_count && subject->end < timeline->samples && subject_is_task(subject))
            ended[count++] = (struct ranked){subject};
    }
    subjects_rank(ended, count, 0, timeline->samples);
    for (size_t i = 0; i < count; i++) {
        struct subject *task = ended[i].subject;
        if (is_needed_by_its_process(task))
            continue;
        if (kept < timeline->only->rows &&
            selection_has_name(&(struct selection){.names = timeline->names}, task->is.name))
            kept++;
        else
            subject_strip(task);
    }
    free(ended);
    return true;
}

static bool thin_series(struct timeline *timeline)
{
    while (timeline->samples >> (timeline->grain_bits + 1) >= timeline->only->width)
        timeline->grain_bits++;
    for (size_t i = 0; i < timeline->subject_count; i++) {
        struct subject *subject = timeline->subjects[i];
        for (struct track *track = subject->tracks;
             track && track < subject->tracks + subject->track_count; track++) {
            if ((subject->end < timeline->samples && !track_add(track, subject->end, UNKNOWN)) ||
                !track_thin(track, timeline->edges, timeline->grain_bits,
                            track->metric == M_WAIT_ID))
                return false;
        }
    }
    timeline->thinned_samples = timeline->samples;
    return strip_quiet_tasks(timeline);
}

/* A lane that is too far down to be drawn becomes one group, which still counts its spans. */
static bool choose_groups(const struct timeline *timeline, struct groups *out)
{
    const struct lanes *lanes = &timeline->lanes;
    const struct zoom *only = timeline->only;
    struct groups drawn = {0};
    int64_t covered_ns = timeline->edges[timeline->samples] - timeline->edges[0], cell_ns = 1;
    bool is_whole = true;

    while (cell_ns <= covered_ns / (int64_t)only->width / 2)
        cell_ns *= 2;
    for (size_t i = 0; is_whole && i < lanes->count && i < only->lanes; i++)
        is_whole =
            groups_add(&drawn, (struct group){lanes->items[i], 0, lanes->items[i]->bars.count});
    is_whole = is_whole && groups_cluster(&drawn, SPARE_FACTOR * only->span_limit, cell_ns, out);
    for (size_t i = only->lanes; is_whole && i < lanes->count; i++)
        is_whole = groups_add(out, (struct group){lanes->items[i], 0, lanes->items[i]->bars.count});
    free(drawn.items);
    return is_whole;
}

static bool thin_lanes(struct timeline *timeline)
{
    struct groups groups = {0};
    bool is_whole = lanes_finish(&timeline->lanes) && choose_groups(timeline, &groups) &&
                    lanes_merge(&timeline->lanes, groups.items, groups.count);

    free(groups.items);
    return is_whole;
}

bool timeline_thin(struct timeline *timeline)
{
    return (timeline->samples - timeline->thinned_samples < SAMPLES_A_PASS ||
            thin_series(timeline)) &&
           (timeline->lanes.unmerged < BARS_A_PASS || thin_lanes(timeline));
}
