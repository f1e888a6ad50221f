#include "runtime/outputs.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"

#define RECORD_WITHIN_NS (950 * NS_PER_MS) /* leaves the write time to land within the second */
#define DUMP_RETRY_NS (2 * NS_PER_S)
#define EVENTS_WAIT_NS (2 * NS_PER_S) /* for a writer that makes no progress */
#define PATIENCE_NS (10 * NS_PER_S)

static const struct request everything = {.until_ns = INT64_MAX, .is_urgent = true};
static const struct request the_end = {.until_ns = INT64_MAX, .is_urgent = true, .is_last = true};

static void request(struct outputs *outputs, struct output *output, struct request wanted)
{
    /* Started late, so that a command is forked from one thread. Failing that, the tick writes. */
    if (outputs->has_threads)
        worker_start(&output->worker);
    worker_request(&output->worker, wanted);
}

static void close_dumps(struct list *dumps)
{
    LIST_EACH_SAFE (struct output, dump, dumps, link)
        worker_close(&dump->worker);
    *dumps = (struct list){0};
}

static struct output *find_dump(const struct outputs *outputs, const char *folder,
                                const char *format)
{
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        if (strcmp(dump->path, folder) == 0 && strcmp(dump->dump.format->name, format) == 0)
            return dump;
    return NULL;
}

static bool needs_every_sample(const struct output *output)
{
    return !output->dump.format || !format_replaces_one_file(output->dump.format);
}

/* A file that is replaced doesn't add up, and neither does a pipe. */
static int limit_runs(const struct outputs *outputs, struct output *output, const char *template)
{
    bool adds_up = output->dump.format ? needs_every_sample(output) : output->recorder.is_file;

    if (!outputs->keep_runs || !adds_up)
        return 0;
    output->keep_runs = outputs->keep_runs;
    return path_template_pattern(template, &outputs->placeholders, &output->earlier_runs);
}

static int find_or_open_dump(struct outputs *outputs, const struct dump_config *wanted, int mode,
                             struct list *opened, struct output **out)
{
    char *folder;
    int status = path_template_expand(wanted->dir, &outputs->placeholders, &folder);

    if (status)
        return status;
    *out = find_dump(outputs, folder, wanted->format);
    if (!*out && (status = output_open_dump(out, outputs->rings, folder, wanted->format,
                                            &outputs->placeholders, mode)) == 0) {
        (*out)->next_sample = rings_read(outputs->rings)->count;
        (*out)->next_event = outputs->rings->store.events.count;
        rings_unlock(outputs->rings);
        list_append(opened, &(*out)->link);
        status = limit_runs(outputs, *out, wanted->dir);
    }
    free(folder);
    return status;
}

int outputs_replace_dumps(struct outputs *outputs, const struct config *config)
{
    struct output *chosen[DUMPS_MAX];
    struct list opened = {0};

    for (size_t i = 0; i < config->dump_count; i++) {
        int status = find_or_open_dump(outputs, &config->dumps[i], (int)config->file_mode, &opened,
                                       &chosen[i]);
        if (status) {
            close_dumps(&opened);
            return status;
        }
    }
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        dump->every_ns = 0;
    for (size_t i = 0; i < config->dump_count; i++) {
        chosen[i]->every_ns = config->dumps[i].every_ns;
        chosen[i]->keep = config->dumps[i].keep;
        chosen[i]->lines = config->dumps[i].lines;
    }
    LIST_EACH_SAFE (struct output, dump, &outputs->dumps, link) {
        if (dump->every_ns)
            continue;
        request(outputs, dump, the_end);
        list_remove(&outputs->dumps, &dump->link);
        worker_close(&dump->worker);
    }
    LIST_EACH_SAFE (struct output, dump, &opened, link)
        list_append(&outputs->dumps, &dump->link);
    return 0;
}

bool outputs_run_has_peers(const struct run *run)
{
    /* PALS gives no size. A stray RANK has none either, but it has no job. */
    return run->rank != UNKNOWN &&
           (run->world_size == UNKNOWN ? run->job != UNKNOWN : run->world_size > 1);
}

/* A rank that refused to start would leave the others waiting for it, and an array's task would
 * lose its turn in the queue. */
static int open_recording(struct outputs *outputs, const char *path, const struct config *config)
{
    const struct run *run = &outputs->rings->store.run;
    int64_t task = outputs->placeholders.task;
    bool adds_task = task != UNKNOWN && !strstr(config->output, "{task}");
    bool adds_rank = outputs_run_has_peers(run) && !(adds_task && strstr(config->output, "{rank}"));
    int status = output_open_recording(&outputs->recording, outputs->rings, path, config);

    if (status != -EBUSY || !(adds_task || adds_rank))
        return status;
    const char *extension = files_extension(path);
    const char *ending = *extension ? extension - 1 : path + strlen(path);
    struct buffer own = {0};

    buffer_add(&own, path, (size_t)(ending - path));
    if (adds_task)
        buffer_printf(&own, ".task%lld", (long long)task);
    if (adds_rank)
        buffer_printf(&own, ".rank%d", (int)run->rank);
    buffer_add_text(&own, ending);
    status = own.failed ? error_no_memory()
                        : output_open_recording(&outputs->recording, outputs->rings,
                                                buffer_text(&own), config);
    if (!status)
        rings_warn(outputs->rings, "another mssample is writing %s, so this %s writes %s; %s", path,
                   adds_rank ? "rank" : "task", buffer_text(&own),
                   !adds_task  ? "{rank} in the path keeps ranks apart"
                   : adds_rank ? "{task} and {rank} in the path keep an array's ranks apart"
                               : "{task} in the path keeps an array's tasks apart");
    buffer_free(&own);
    return status;
}

/* A path that holds the number may have been made for it by a script. */
static bool tells_apart(const char *path, const char *placeholder, int64_t number)
{
    return strstr(path, placeholder) || strstr(path, "{pid}") ||
           strstr(path, text_fixed(number, 0).text);
}

/* One rank speaks for all. Each task of an array has a log of its own. */
static void warn_of_shared_summary(struct outputs *outputs, const char *path)
{
    const struct run *run = &outputs->rings->store.run;
    int64_t task = outputs->placeholders.task;

    if (run->rank == 1 && outputs_run_has_peers(run) && !tells_apart(path, "{rank}", 1))
        rings_warn(outputs->rings,
                   "ranks that share %s replace each other's summary; {rank} in the path keeps "
                   "them all",
                   path);
    if (task != UNKNOWN && run->rank <= 0 && !tells_apart(path, "{task}", task))
        rings_warn(outputs->rings,
                   "an array's tasks that share %s replace each other's summary; {task} in the "
                   "path keeps them all",
                   path);
}

int outputs_open(struct outputs *outputs, const struct config *config)
{
    const struct run *run = &outputs->rings->store.run;
    char *summary = NULL;
    char *recording = NULL;

    outputs->patience_ns = PATIENCE_NS;
    outputs->keep_runs = config->keep_runs;
    outputs->event_limit = store_event_limit(&outputs->rings->store);
    outputs->placeholders = (struct path_values){
        run->host, run->pid, run->rank, clock_read_ns(CLOCK_REALTIME), path_template_own_task()};
    int status = outputs_replace_dumps(outputs, config);
    if (!status && config->summary &&
        !(status = path_template_expand(config->summary, &outputs->placeholders, &summary)))
        status =
            output_open_summary(&outputs->summary, outputs->rings, summary, (int)config->file_mode);
    if (!status && config->output)
        status = path_template_expand(config->output, &outputs->placeholders, &recording);
    if (summary && recording && strcmp(summary, recording) == 0)
        status = error_set(-EINVAL, "%s can't be both the recording and the summary", summary);
    /* Last, since it moves an earlier recording aside. */
    if (!status && recording)
        status = open_recording(outputs, recording, config);
    /* A rank that had to take another name can't tell which runs were its own. */
    if (!status && recording && strcmp(outputs->recording->path, recording) == 0)
        status = limit_runs(outputs, outputs->recording, config->output);
    if (!status && summary)
        warn_of_shared_summary(outputs, config->summary);
    free(summary);
    free(recording);
    return status;
}

void outputs_close(struct outputs *outputs)
{
    close_dumps(&outputs->dumps);
    if (outputs->recording)
        worker_close(&outputs->recording->worker);
    if (outputs->summary)
        worker_close(&outputs->summary->worker);
    outputs->recording = outputs->summary = NULL;
}

static bool takes_events(const struct output *output)
{
    return needs_every_sample(output) && (!output->dump.format || output->dump.format->has_events);
}

static int64_t unwritten_event_bytes(const struct output *output, const struct store *store)
{
    const struct event_log *log = &store->events;
    int64_t kept = log->count - log->oldest;

    return takes_events(output) && kept ? (log->count - output->next_event) * (log->bytes / kept)
                                        : 0;
}

/* Whether the rings may evict what it has yet to write before it is next due. */
static bool is_at_risk(const struct output *output, const struct store *store)
{
    int64_t room = store_bytes(store) > store->memory_limit / 2 ? store->count - store->oldest
                                                                : store->capacity;
    return needs_every_sample(output) && !output->is_failing &&
           ((store->count - output->next_sample) * 2 >= room ||
            unwritten_event_bytes(output, store) > store_event_limit(store) / 8);
}

static bool is_catching_up(const struct outputs *outputs, struct output *output, int64_t now_ns)
{
    bool is_behind =
        unwritten_event_bytes(output, &outputs->rings->store) > outputs->event_limit / 2;
    int64_t next_event = output->next_event;

    if (!output->was_behind || next_event != output->seen_event)
        output->waited_from_ns = now_ns;
    output->was_behind = is_behind;
    output->seen_event = next_event;
    return is_behind && !output->is_failing && now_ns - output->waited_from_ns < EVENTS_WAIT_NS;
}

enum event_pace outputs_event_pace(struct outputs *outputs, int64_t now_ns)
{
    enum event_pace pace = outputs->recording || outputs->dumps.count ? EVENTS_BATCH : EVENTS_ALL;

    if (outputs->recording && is_catching_up(outputs, outputs->recording, now_ns))
        return EVENTS_NONE;
    /* A dump may be far slower, and must not cost the recording and the totals their events. */
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        if (is_catching_up(outputs, dump, now_ns))
            pace = EVENTS_CROWDED;
    return pace;
}

/* The kernel counts wait late, and it is spread back. A window stays open a little for it. */
static int64_t dump_due_until(struct output *dump, const struct store *store, int64_t now_ns)
{
    int64_t settled_ns = now_ns - min64(NS_PER_S, dump->every_ns / 2) - store->run.start_ns;
    int64_t edge_ns = settled_ns / dump->every_ns * dump->every_ns;

    if (is_at_risk(dump, store))
        return now_ns;
    if (edge_ns <= dump->due_ns &&
        !(dump->is_failing && now_ns - dump->requested_ns >= DUMP_RETRY_NS))
        return 0;
    dump->due_ns = edge_ns;
    return edge_ns ? store->run.start_ns + edge_ns : now_ns;
}

void outputs_tick(struct outputs *outputs, int64_t now_ns, int64_t interval_ns)
{
    /* Only the tick changes the figures that are read here, so this needs no lock. */
    const struct store *store = &outputs->rings->store;
    struct output *recording = outputs->recording;

    if (recording && (now_ns + interval_ns > recording->due_ns || is_at_risk(recording, store))) {
        recording->due_ns = now_ns + max64(RECORD_WITHIN_NS, interval_ns);
        request(outputs, recording, (struct request){.until_ns = now_ns});
    }
    LIST_EACH (struct output, dump, &outputs->dumps, link) {
        int64_t until_ns = dump_due_until(dump, store, now_ns);
        if (until_ns) {
            dump->requested_ns = now_ns;
            request(outputs, dump, (struct request){.until_ns = until_ns});
        }
    }
}

void outputs_flush(struct outputs *outputs)
{
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        request(outputs, dump, everything);
    if (outputs->recording)
        request(outputs, outputs->recording, everything);
}

static void wait_for(struct outputs *outputs, struct output *output)
{
    bool was_stalled = output->is_stalled;

    output->is_stalled = !worker_wait_unless(
        &output->worker, outputs->patience_ns / (was_stalled ? 100 : 1), outputs->is_hurried);
    if (output->is_stalled && !was_stalled) {
        outputs->rings->failed_writes++;
        if (outputs->is_hurried && outputs->is_hurried())
            rings_warn(outputs->rings, "gave up on %s at a signal: its disk has not answered",
                       output->path);
        else
            rings_warn(outputs->rings, "gave up on %s: its disk has not answered for %s",
                       output->path, text_duration(outputs->patience_ns).text);
    }
}

void outputs_settle(struct outputs *outputs, struct output *output)
{
    if (output) {
        request(outputs, output, everything);
        wait_for(outputs, output);
    }
}

void outputs_settle_dumps(struct outputs *outputs)
{
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        request(outputs, dump, the_end);
    LIST_EACH (struct output, dump, &outputs->dumps, link)
        wait_for(outputs, dump);
}

static bool is_unwell(const struct output *output)
{
    return output && (output->is_failing || output->is_stalled);
}

static int64_t backlog_of(const struct output *output, const struct store *store)
{
    return is_unwell(output) && needs_every_sample(output) ? store->count - output->next_sample : 0;
}

int64_t outputs_backlog(const struct outputs *outputs)
{
    int64_t samples = backlog_of(outputs->recording, &outputs->rings->store);

    LIST_EACH (struct output, dump, &outputs->dumps, link)
        samples += backlog_of(dump, &outputs->rings->store);
    return samples;
}

bool outputs_are_whole(const struct outputs *outputs)
{
    bool is_whole = !is_unwell(outputs->recording) && !is_unwell(outputs->summary);

    LIST_EACH (struct output, dump, &outputs->dumps, link)
        is_whole &= !is_unwell(dump);
    return is_whole;
}
