/* A profile as a recording. Its samples measure nothing: they are what windows select events by. */
#include <unistd.h>

#include "import/import.h"
#include "import/nesting.h"
#include "recording/writer.h"

enum {
    GRID_SAMPLES_MAX = 1000,
    SAMPLE_EVENTS_MAX = 4096, /* past this, a sample ends before the grid says */
    WAITING_EVENTS_MAX = 16384,
};

struct saving {
    struct profile *profile;
    struct store store;
    struct recorder recorder;
    struct entity *sampler;
    int64_t length_ns;
    int64_t events, sample_events;
    int64_t last_end_ns;
    bool is_after_part;
};

/* 1, 2 or 5 times a power of ten. */
static int64_t grid_for(int64_t length_ns)
{
    for (int64_t power = NS_PER_US;; power *= 10)
        for (int64_t times = 1; times <= 5; times += times == 1 ? 1 : 3)
            if (length_ns / (power * times) < GRID_SAMPLES_MAX)
                return power * times;
}

static int write_samples(struct saving *saving)
{
    struct store *store = &saving->store;
    int status = store->pool.failures ? error_no_memory() : 0;

    for (int has_more = 1; status == 0 && has_more;) {
        has_more = recorder_collect(&saving->recorder, store, store->run.ended);
        status = has_more < 0 ? has_more : recorder_flush(&saving->recorder);
    }
    store_drop_before(store, store->count);
    return status;
}

static int finish_sample(struct saving *saving)
{
    struct store *store = &saving->store;

    store_set(store, saving->sampler, M_SAMPLES, store->count);
    store_set(store, saving->sampler, M_EVENTS, saving->events);
    store_set(store, saving->sampler, M_DROPPED_EVENTS, saving->profile->dropped);
    store_finish_samples(store);
    saving->sample_events = 0;
    if (store->run.ended || store->events.count - store->events.oldest >= WAITING_EVENTS_MAX)
        return write_samples(saving);
    return 0;
}

static int next_sample(struct saving *saving)
{
    struct store *store = &saving->store;
    int64_t grid_ns = store->run.interval_ns;
    int64_t next_ns = (store_time(store, store_newest(store)) / grid_ns + 1) * grid_ns;
    int status = finish_sample(saving);

    if (status == 0 && !store_add_sample(store, min64(next_ns, saving->length_ns)))
        return error_no_memory();
    return status;
}

static int take_event(void *context, const struct event *event)
{
    struct saving *saving = context;
    struct store *store = &saving->store;
    struct event placed = *event;
    int status = 0;

    if (saving->sample_events >= SAMPLE_EVENTS_MAX && !saving->is_after_part) {
        if (store->count > 1)
            store_extend_sample(
                store, max64(saving->last_end_ns, store_time(store, store_newest(store) - 1) + 1));
        status = next_sample(saving);
    }
    while (!status && store_time(store, store_newest(store)) < event->end_ns)
        status = next_sample(saving);
    placed.sample = store_newest(store);
    store_add_event(store, &placed);
    saving->is_after_part = event->kind == EVENT_STEP_PART;
    saving->events += !saving->is_after_part;
    saving->sample_events++;
    saving->last_end_ns = event->end_ns;
    return status;
}

static struct event event_of(const struct profile *profile, const struct foreign_span *span)
{
    int64_t owner = profile->launcher_pid < 0 ? profile->run.pid : profile->launcher_pid;

    return (struct event){
        .start_ns = span->start_ns - profile->earliest_ns,
        .end_ns = min64(span->end_ns, profile->latest_ns) - profile->earliest_ns,
        .id = span->id,
        .bytes = span->bytes,
        .cpu_ns = UNKNOWN,
        .peak_bytes = UNKNOWN,
        .pid = span->pid < 0 ? (int)max64(0, owner) : span->pid,
        .tid = span->has_late_tid ? profile->late_tids[span->tid] : span->tid,
        .device = span->device,
        .kind = span->is_launch && profile->has_device_comm ? EVENT_REGION : span->kind,
        .flags = (uint8_t)(span->flags | (span->end_ns == NEVER_CLOSED ? EVENT_UNCLOSED : 0)),
    };
}

static int write_spans(struct saving *saving, progress_sink *on_progress)
{
    struct profile *profile = saving->profile;
    struct nesting nesting = {.take = take_event, .context = saving};
    struct labels labels = {0};
    struct foreign_span span;
    int status = 0;

    while (!status && (status = sorter_next(&profile->spans, &span)) > 0) {
        status = 0;
        if (profile->timeless && span.start_ns == 0)
            continue;
        struct event event = event_of(profile, &span);
        event.label = labels_get(&labels, span.domain, span.name);
        status = event.label ? nesting_add(&nesting, &event) : error_no_memory();
        if (on_progress && nesting.count % 1024 == 0)
            on_progress((double)nesting.count / (double)profile->count);
    }
    status = status ? status : nesting_finish(&nesting);
    nesting_free(&nesting);
    labels_free(&labels);
    saving->store.run.ended = true;
    return status ? status : finish_sample(saving);
}

static struct entity *add_unmeasured(struct store *store, struct identity is)
{
    struct entity *entity = store_add_entity(store, &is, 0);

    for (int i = 0; i < layouts[is.scope].count; i++)
        store_set(store, entity, layouts[is.scope].metric[i], UNKNOWN);
    return entity;
}

/* Processes and threads are there for their names. */
static int describe(struct saving *saving)
{
    struct profile *profile = saving->profile;
    struct store *store = &saving->store;

    if (!run_copy(&store->run, &profile->run) || !store_add_sample(store, 0))
        return error_no_memory();
    store->run.mode = RUN_IMPORTED;
    store->run.takes_events = true;
    store->run.interval_ns = grid_for(saving->length_ns);
    store->run.start_unix_ns =
        max64(0, add_saturating(max64(0, profile->base_ns), profile->earliest_ns));
    saving->sampler =
        add_unmeasured(store, (struct identity){.scope = SCOPE_SAMPLER, .name = "sampler"});
    LIST_EACH (struct foreign_task, task, &profile->tasks, link) {
        bool is_thread = task->tid != UNKNOWN;
        if (task->has_spans && *task->name)
            add_unmeasured(store,
                           (struct identity){.scope = is_thread ? SCOPE_THREAD : SCOPE_PROCESS,
                                             .id = is_thread ? task->tid : task->pid,
                                             .parent = is_thread ? task->pid : 0,
                                             .name = task->name});
    }
    return 0;
}

int import_save(struct profile *profile, const char *path, progress_sink *on_progress)
{
    struct saving saving = {.profile = profile, .recorder = {.fd = -1}};
    struct config config;

    if (profile->count == 0)
        return error_set(-ENODATA, "there are no spans to import");
    saving.length_ns = add_saturating(profile->latest_ns, -profile->earliest_ns);
    if (saving.length_ns > RECORDED_TIME_MAX - NS_PER_S)
        return error_set(-ERANGE, "the spans cover over 73 years, which is the limit");
    config_init(&config);
    config.sync_ns = 0;
    store_init(&saving.store, INT64_MAX, INT64_MAX);
    int status = sorter_finish(&profile->spans);
    if (!status && !(status = describe(&saving)) &&
        !(status = recorder_open(&saving.recorder, path, &config)) &&
        (status = write_spans(&saving, on_progress)) && saving.recorder.is_file)
        unlink(path);
    recorder_close(&saving.recorder);
    store_free(&saving.store);
    config_free(&config);
    return status;
}
