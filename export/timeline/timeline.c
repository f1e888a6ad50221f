#include "export/timeline/timeline.h"

#include <stdlib.h>

/* Each scope's name, and then its metrics. */
static const char *const drawn[] = {
    "tree cpu.total cpu.wait limit.cpus cgroup.throttled memory.needed memory.rss memory.swap "
    "limit.memory io.read io.write io.read_all io.write_all",
    "system cpu.total cpu.user cpu.system cpu.iowait cpu.steal cpu.online sched.running "
    "memory.used memory.total pressure.io",
    "gpu gpu.utilization gpu.memory.used gpu.memory.total gpu.power",
    "operator cpu.total",
    "process cpu.total cpu.wait memory.rss gpu.utilization gpu.memory",
    "thread cpu.total cpu.wait",
};

bool timeline_keeps(enum scope scope, enum metric_id metric)
{
    for (size_t i = 0; metric && i < COUNT_OF(drawn); i++) {
        struct span words = span_from(drawn[i]);
        bool is_scope = span_equals(span_next_word(&words), scope_names[scope]);
        while (is_scope && words.len)
            if (span_equals(span_next_word(&words), metrics[metric].name))
                return true;
    }
    return false;
}

static void choose_metrics(struct timeline *timeline, const struct selection *selection)
{
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        struct kept *kept = &timeline->kept[scope];
        size_t selected = selection_metrics(selection, scope, kept->metrics);
        for (size_t i = 0; i < selected; i++)
            if (timeline_keeps(scope, kept->metrics[i]))
                kept->metrics[kept->count++] = kept->metrics[i];
    }
}

static struct subject *subject_for(struct timeline *timeline, const struct identity *is,
                                   size_t first)
{
    struct subject *subject = intmap_get(&timeline->by_uid, is->uid);
    const struct kept *kept = &timeline->kept[is->scope];

    if (subject && subject->is.scope == is->scope)
        return subject;
    if (!array_reserve(&timeline->subjects, &timeline->subject_capacity,
                       timeline->subject_count + 1, sizeof(struct subject *)) ||
        !(subject = calloc(1, sizeof *subject + kept->count * sizeof(struct track))))
        return NULL;
    timeline->subjects[timeline->subject_count++] = subject;
    subject->is = *is;
    subject->is.name = NULL;
    subject->first = subject->end = first;
    for (; subject->track_count < kept->count; subject->track_count++)
        subject->tracks[subject->track_count].metric = kept->metrics[subject->track_count];
    return intmap_put(&timeline->by_uid, is->uid, subject) ? subject : NULL;
}

static bool take_entity(struct timeline *timeline, const struct store *store,
                        const struct entity *entity, struct range slab)
{
    struct range range = series_range(entity, slab);
    int64_t values[SERIES_READ_MAX];

    if (range.last < range.first || 1U << entity->is.scope & DESCRIBED_SCOPES)
        return true;
    size_t first = timeline->samples + (size_t)(range.first - slab.first);
    size_t count = (size_t)(range.last - range.first + 1);
    struct subject *subject = subject_for(timeline, &entity->is, first);
    if (!subject)
        return false;
    if (first < subject->end) /* a recording gave one uid to two entities at once */
        return true;
    if (!subject->is.name || strcmp(subject->is.name, entity->is.name) != 0) {
        free(subject->is.name);
        if (!(subject->is.name = strdup(entity->is.name)))
            return false;
    }
    for (struct track *track = subject->tracks; track < subject->tracks + subject->track_count;
         track++) {
        if (first > subject->end && !track_add(track, subject->end, UNKNOWN))
            return false;
        series_read(store, entity, track->metric, range, values);
        for (size_t i = 0; i < count; i++)
            if (!track_add(track, first + i, max64(UNKNOWN, values[i])))
                return false;
    }
    subject->end = first + count;
    return true;
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    struct timeline *timeline = context;
    size_t count = (size_t)(slab.last - slab.first + 1);
    int64_t origin_ns = store->run.start_ns;

    if (timeline->samples + count >= UINT32_MAX)
        return error_set(-E2BIG, "the run has more samples than the viewer can hold");
    if (!array_reserve(&timeline->edges, &timeline->edge_capacity, timeline->samples + count + 1,
                       sizeof *timeline->edges))
        return error_no_memory();
    if (timeline->samples == 0)
        timeline->edges[0] = max64(0, store_time(store, max64(0, slab.first - 1)) - origin_ns);
    for (size_t i = 0; i < count; i++)
        timeline->edges[timeline->samples + i + 1] =
            max64(0, store_time(store, slab.first + (int64_t)i) - origin_ns);

    bool is_whole = true;
    for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));)
        is_whole = is_whole && take_entity(timeline, store, entity, slab);
    for (struct event_range events = event_log_find(&store->events, slab.first, slab.last);
         is_whole && events.first < events.end; events.first++)
        is_whole =
            lanes_add(&timeline->lanes, event_log_at(&store->events, events.first), origin_ns);
    timeline->samples += count;
    return is_whole && (!timeline->only || timeline_thin(timeline)) ? 0 : error_no_memory();
}

static int64_t task_key(enum scope scope, int id)
{
    return (int64_t)id * 2 + (scope == SCOPE_THREAD);
}

static bool name_lanes(struct timeline *timeline)
{
    struct intmap names = {0};
    bool is_whole = true;

    for (size_t i = 0; is_whole && i < timeline->subject_count; i++) {
        const struct identity *is = &timeline->subjects[i]->is;
        if (is->scope == SCOPE_THREAD || is->scope == SCOPE_PROCESS)
            is_whole = intmap_put(&names, task_key(is->scope, is->id), is->name);
    }
    for (size_t i = 0; i < timeline->lanes.count; i++) {
        struct lane *lane = timeline->lanes.items[i];
        const char *name = NULL;
        if (lane->key.device == ON_HOST_CPU && lane->key.kind != LANE_STEPS)
            name = intmap_get(&names, task_key(SCOPE_THREAD, lane->key.tid));
        name = name ? name : intmap_get(&names, task_key(SCOPE_PROCESS, lane->key.pid));
        lane->owner = name ? name : "";
    }
    intmap_free(&names);
    return is_whole;
}

static bool finish(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->subject_count; i++) {
        struct subject *subject = timeline->subjects[i];
        for (size_t at = 0; at < subject->track_count; at++)
            if (!track_finish(&subject->tracks[at], timeline->edges, subject->end))
                return false;
    }
    if (timeline->samples) {
        timeline->first_ns = timeline->edges[0];
        timeline->last_ns = timeline->edges[timeline->samples];
    }
    return name_lanes(timeline) && lanes_finish(&timeline->lanes);
}

int timeline_build(struct timeline *timeline, struct view_source source,
                   const struct selection *selection, const struct zoom *only,
                   struct summary *summary)
{
    struct view view;

    *timeline = (struct timeline){.names = selection->names, .only = only};
    choose_metrics(timeline, selection);
    view_init(&view, &selection->query, take_slab, timeline);
    view.query.scopes = 0; /* the summary needs them all */
    view.query.wants_events = view.query.wants_stacks = true;
    int status = view_fill(&view, source);
    if (status == 0 && !finish(timeline))
        status = error_no_memory();
    if (status == 0 && summary)
        status = summary_make(summary, &view.store);
    view_free(&view);
    return status;
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->subject_count; i++) {
        struct subject *subject = timeline->subjects[i];
        for (size_t at = 0; at < subject->track_count; at++)
            track_free(&subject->tracks[at]);
        free(subject->is.name);
        free(subject);
    }
    free(timeline->subjects);
    free(timeline->edges);
    free(timeline->filter);
    intmap_free(&timeline->by_uid);
    lanes_free(&timeline->filtered);
    lanes_free(&timeline->lanes);
    *timeline = (struct timeline){0};
}

const struct track *subject_track(const struct subject *subject, enum metric_id metric)
{
    for (size_t i = 0; i < subject->track_count; i++)
        if (subject->tracks[i].metric == metric)
            return &subject->tracks[i];
    return NULL;
}

int timeline_write(struct timeline *timeline, struct zoom zoom, struct encoder *json)
{
    zoom.from_ns = clamp64(zoom.from_ns, timeline->first_ns, timeline->last_ns);
    zoom.to_ns = clamp64(zoom.to_ns, zoom.from_ns, timeline->last_ns);
    encode_number(json, "first_s", timeline->first_ns, 9);
    encode_number(json, "last_s", timeline->last_ns, 9);
    encode_number(json, "from_s", zoom.from_ns, 9);
    encode_number(json, "to_s", zoom.to_ns, 9);
    int status = timeline_write_series(timeline, &zoom, json);
    return status ? status : timeline_write_lanes(timeline, &zoom, json);
}
