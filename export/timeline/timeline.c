#include "export/timeline/timeline.h"

#include <stdlib.h>

#include "export/timeline/flame.h"

enum { NAMED_WAITS_MAX = 1 << 16 };

/* Each scope's name, and then its metrics. The tree also has its wall time in each state. */
static const char *const drawn[] = {
    "tree cpu.total cpu.wait limit.cpus cgroup.throttled memory.needed memory.rss memory.swap "
    "limit.memory io.read io.write io.read_all io.write_all network.sent network.received",
    "system cpu.total cpu.user cpu.system cpu.iowait cpu.steal cpu.online sched.running "
    "memory.used memory.total pressure.io",
    "cpu cpu.total",
    "gpu gpu.utilization gpu.memory.used gpu.memory.total gpu.power",
    "operator cpu.total",
    "process cpu.total cpu.wait wall.time memory.rss gpu.utilization gpu.memory",
    "thread cpu.total cpu.wait wait.id",
};

bool timeline_keeps(enum scope scope, enum metric_id metric)
{
    for (enum wait_state state = 0; metric && state < WAIT_STATE_COUNT; state++)
        if (wait_kinds[state].wall == metric)
            return scope == SCOPE_TREE;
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
        for (enum metric_id id = 1; id < METRIC_COUNT; id++)
            if (metrics[id].hidden && metric_applies(id, scope) && timeline_keeps(scope, id) &&
                selection_has_waits(selection, 1U << scope))
                kept->metrics[kept->count++] = id;
    }
}

static int64_t task_key(enum scope scope, int id)
{
    return (int64_t)id * 2 + (scope == SCOPE_THREAD);
}

/* The latest process or thread with that id, or NULL. */
static struct subject *timeline_task(const struct timeline *timeline, enum scope scope, int id)
{
    return intmap_get(&timeline->by_task, task_key(scope, id));
}

static bool link_task(struct timeline *timeline, struct subject *task)
{
    if (task->is.scope == SCOPE_THREAD &&
        (task->process = timeline_task(timeline, SCOPE_PROCESS, task->is.parent)) &&
        task->is.id == task->is.parent)
        task->process->main_thread = task;
    return intmap_put(&timeline->by_task, task_key(task->is.scope, task->is.id), task);
}

static struct subject *subject_for(struct timeline *timeline, const struct identity *is,
                                   size_t first)
{
    struct subject *subject = intmap_get(&timeline->by_uid, is->uid);
    const struct kept *kept = &timeline->kept[is->scope];

    if (subject && subject->is.scope == is->scope && !subject->is_stripped)
        return subject;
    if (!array_reserve(&timeline->subjects, &timeline->subject_capacity,
                       timeline->subject_count + 1, sizeof(struct subject *)) ||
        !(subject = malloc(sizeof *subject)))
        return NULL;
    *subject = (struct subject){*is, first, first, .rank = UNKNOWN, UNKNOWN, UNKNOWN};
    subject->is.name = NULL;
    timeline->subjects[timeline->subject_count++] = subject;
    if (kept->count && !(subject->tracks = calloc(kept->count, sizeof *subject->tracks)))
        return NULL;
    for (; subject->track_count < kept->count; subject->track_count++)
        subject->tracks[subject->track_count].metric = kept->metrics[subject->track_count];
    return intmap_put(&timeline->by_uid, is->uid, subject) &&
                   (!subject_is_task(subject) || link_task(timeline, subject))
               ? subject
               : NULL;
}

/* UNKNOWN if memory ran out. */
static int64_t place_of_wait(struct timeline *timeline, const struct entity *wait)
{
    const char *on = timeline->wait_count < NAMED_WAITS_MAX ? wait_on(wait->facts) : NULL;
    struct seen_wait seen = {wait_state_of(wait->facts)};
    int64_t key = (on ? intmap_text_key(on) : 0) ^ seen.state;
    int64_t *place = intmap_get(&timeline->wait_places, key);

    if (place)
        return *place;
    if (!array_reserve(&timeline->waits, &timeline->wait_capacity, timeline->wait_count + 1,
                       sizeof seen) ||
        (on && !(seen.on = strdup(on))))
        return UNKNOWN;
    timeline->waits[timeline->wait_count++] = seen;
    place = intmap_add_new(&timeline->wait_places, key, sizeof *place);
    return place ? *place = (int64_t)timeline->wait_count - 1 : UNKNOWN;
}

/* One slab. */
struct intake {
    struct timeline *timeline;
    const struct store *store;
    struct range slab;
    struct intmap waits; /* its entities, by id */
};

/* Turns the ids of a thread's waits into places, which last when a wait's entity doesn't. */
static bool name_waits(const struct intake *intake, struct subject *thread, int64_t *values,
                       size_t count)
{
    const struct entity *latest = NULL;
    int64_t id = UNKNOWN, place = UNKNOWN;

    for (size_t i = 0; i < count; values[i++] = place) {
        if (values[i] == id)
            continue;
        const struct entity *wait = intmap_get(&intake->waits, id = values[i]);
        place = wait ? place_of_wait(intake->timeline, wait) : UNKNOWN;
        if (wait && place == UNKNOWN)
            return false;
        latest = wait ? wait : latest;
    }
    return !latest || subject_set_operator(thread, latest->is.name);
}

static bool take_track(const struct intake *intake, struct subject *subject, struct track *track,
                       const struct entity *entity, size_t first)
{
    const struct metric *metric = &metrics[track->metric];
    struct range range = series_range(entity, intake->slab);
    int64_t values[SERIES_READ_MAX];

    if (first > subject->end && !track_add(track, subject->end, UNKNOWN))
        return false;
    /* Most columns rest, and then one sample tells of all. */
    if (!metric->of && !metric->per && range.first > 0 &&
        entity_column(entity, track->metric)->last_sample < range.first)
        range.last = range.first;
    size_t count = (size_t)(range.last - range.first + 1);
    series_read(intake->store, entity, track->metric, range, values);
    return (track->metric != M_WAIT_ID || name_waits(intake, subject, values, count)) &&
           track_add_all(track, first, values, count);
}

static bool take_entity(const struct intake *intake, const struct entity *entity)
{
    struct range range = series_range(entity, intake->slab);

    if (range.last < range.first)
        return true;
    size_t first = intake->timeline->samples + (size_t)(range.first - intake->slab.first);
    struct subject *subject = subject_for(intake->timeline, &entity->is, first);
    if (!subject)
        return false;
    if (first < subject->end) /* a recording gave one uid to two entities at once */
        return true;
    if (!subject_describe(subject, entity))
        return false;
    for (size_t i = 0; i < subject->track_count; i++)
        if (!take_track(intake, subject, &subject->tracks[i], entity, first))
            return false;
    subject->end = first + (size_t)(range.last - range.first + 1);
    return true;
}

/* Threads come last, since they name their processes and their waits. */
static bool take_entities(struct timeline *timeline, const struct store *store, struct range slab)
{
    struct intake intake = {timeline, store, slab};
    bool is_whole = true;

    for (const struct entity *each = NULL; is_whole && (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_WAIT)
            is_whole = intmap_put(&intake.waits, each->is.id, (void *)each);
        else if (!(1U << each->is.scope & (DESCRIBED_SCOPES | ON_THREAD)))
            is_whole = take_entity(&intake, each);
    for (const struct entity *each = NULL; is_whole && (each = store_next_entity(store, each));)
        if (each->is.scope == SCOPE_THREAD)
            is_whole = take_entity(&intake, each);
    intmap_free(&intake.waits);
    return is_whole;
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    struct timeline *timeline = context;
    size_t count = (size_t)(slab.last - slab.first + 1);
    int64_t origin_ns = store->run.start_ns;

    if (!array_reserve(&timeline->edges, &timeline->edge_capacity, timeline->samples + count + 1,
                       sizeof *timeline->edges))
        return error_no_memory();
    if (timeline->samples == 0)
        timeline->edges[0] = max64(0, store_time(store, max64(0, slab.first - 1)) - origin_ns);
    for (size_t i = 0; i < count; i++)
        timeline->edges[timeline->samples + i + 1] =
            max64(0, store_time(store, slab.first + (int64_t)i) - origin_ns);

    bool is_whole = take_entities(timeline, store, slab);
    for (struct event_range events = event_log_find(&store->events, slab.first, slab.last);
         is_whole && events.first < events.end; events.first++)
        is_whole =
            lanes_add(&timeline->lanes, event_log_at(&store->events, events.first), origin_ns);
    timeline->samples += count;
    return is_whole && (!timeline->only || timeline_thin(timeline))
               ? hang_take(&timeline->hang, store, slab)
               : error_no_memory();
}

const struct subject *timeline_owner(const struct timeline *timeline, const struct lane *lane)
{
    const struct subject *thread = lane->key.device == ON_HOST_CPU && lane->key.kind != LANE_STEPS
                                       ? timeline_task(timeline, SCOPE_THREAD, lane->key.tid)
                                       : NULL;
    return thread ? thread : timeline_task(timeline, SCOPE_PROCESS, lane->key.pid);
}

static void name_lanes(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->lanes.count; i++) {
        const struct subject *owner = timeline_owner(timeline, timeline->lanes.items[i]);
        timeline->lanes.items[i]->owner = owner ? owner->is.name : "";
    }
}

void timeline_take_lanes(struct timeline *timeline, struct lanes *lanes)
{
    lanes_free(&timeline->lanes);
    timeline->lanes = *lanes;
    *lanes = (struct lanes){0};
    name_lanes(timeline);
}

static int by_birth(const void *a, const void *b)
{
    const struct subject *x = *(struct subject *const *)a, *y = *(struct subject *const *)b;
    return compare64(x->is.uid, y->is.uid);
}

/* As a rule, a task's last sample only finds it gone. Drawn to there, it would seem to sleep, and
 * to overlap the command that came after it. */
static int64_t last_seen_ns(const struct timeline *timeline, const struct subject *subject)
{
    size_t end = subject->end;

    if (subject->end_ns != UNKNOWN && subject->end_ns < timeline->edges[end])
        return subject->end_ns;
    bool was_gone = end < timeline->samples && end > subject->first + 1 &&
                    subject_read(subject, M_CPU_TOTAL, end - 1, end).max <= 0;
    return timeline->edges[end - was_gone];
}

static bool finish_subject(struct timeline *timeline, struct subject *subject)
{
    for (size_t at = 0; at < subject->track_count; at++)
        if (!track_finish(&subject->tracks[at], timeline->edges, subject->end))
            return false;
    if (subject->start_ns == UNKNOWN)
        subject->start_ns = timeline->edges[subject->first];
    subject->end_ns = max64(subject->start_ns, last_seen_ns(timeline, subject));
    if (subject->is.scope == SCOPE_PROCESS) {
        const struct subject *parent = timeline_task(timeline, SCOPE_PROCESS, subject->is.parent);
        subject->depth = parent ? parent->depth + 1 : 0;
    }
    return !subject_is_task(subject) || link_task(timeline, subject);
}

/* Tasks are linked anew in order of birth, since pids are reused. */
static bool finish(struct timeline *timeline)
{
    if (timeline->samples) {
        timeline->first_ns = timeline->edges[0];
        timeline->last_ns = timeline->edges[timeline->samples];
    }
    if (timeline->subject_count)
        qsort(timeline->subjects, timeline->subject_count, sizeof(struct subject *), by_birth);
    intmap_free(&timeline->by_task);
    for (size_t i = 0; i < timeline->subject_count; i++)
        if (!finish_subject(timeline, timeline->subjects[i]))
            return false;
    name_lanes(timeline);
    return lanes_finish(&timeline->lanes);
}

int timeline_build(struct timeline *timeline, struct view_source source,
                   const struct selection *selection, struct timeline_plan plan)
{
    struct view view;

    *timeline = (struct timeline){.names = selection->names, .only = plan.only};
    choose_metrics(timeline, selection);
    view_init(&view, &selection->query, take_slab, timeline);
    view.query.scopes = 0; /* the summary needs them all */
    view.query.wants_stacks = true;
    view.query.wants_events = !plan.skips_events;
    view.only_peeks = plan.skips_events;
    view.peek = plan.skips_events ? take_slab : plan.flame ? flame_take : NULL;
    view.peek_context = plan.skips_events ? (void *)timeline : plan.flame;
    int status = view_fill(&view, source);
    if (status == 0 && !finish(timeline))
        status = error_no_memory();
    if (status == 0 && plan.summary)
        status = summary_make(plan.summary, &view.store);
    view_free(&view);
    return status;
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->subject_count; i++)
        subject_free(timeline->subjects[i]);
    for (size_t i = 0; i < timeline->wait_count; i++)
        free(timeline->waits[i].on);
    free(timeline->subjects);
    free(timeline->edges);
    free(timeline->waits);
    intmap_free(&timeline->by_uid);
    intmap_free(&timeline->by_task);
    intmap_free_all(&timeline->wait_places);
    stacks_free(&timeline->hang);
    lanes_free(&timeline->commands);
    lanes_free(&timeline->filtered);
    lanes_free(&timeline->lanes);
    *timeline = (struct timeline){0};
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
    status = status ? status : timeline_write_lanes(timeline, &zoom, json);
    return status ? status : timeline_write_commands(timeline, &zoom, json);
}
