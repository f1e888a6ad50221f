/* Writes the recordings of made-up ranks, from lines on standard input. Times are nanoseconds from
 * the recording's start, -1 is unknown, and _ is an empty text.
 *
 *     file PATH HOST RANK WORLD_SIZE JOB START_UNIX_NS WALL_NS
 *     tree METRIC AMOUNT                  a counter's growth in each sample, or a gauge's value
 *     process PID PARENT RANK CPU_US      likewise, in each sample
 *     counter PID DOMAIN NAME ID COUNT NS BYTES
 *     dropped COUNT
 *     event KIND PID TID DEVICE DOMAIN NAME START END ID BYTES EXACT_NS FLAGS
 *     end IS_WHOLE
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "recording/writer.h"

enum { SAMPLES = 20, PID = 100, SETTINGS_MAX = 64 };

struct rank {
    struct recorder recorder;
    struct store store;
    struct labels labels;
    struct entity *tree, *sampler;
    int64_t wall_ns;
    struct setting {
        struct entity *entity;
        enum metric_id metric;
        int64_t amount;
    } settings[SETTINGS_MAX];
    size_t setting_count;
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "write_ranks: %s (%s)\n", what, error_message());
    exit(1);
}

static char *word(void)
{
    char *text = strtok(NULL, " \n");
    require(text, "a line is too short");
    return text + (strcmp(text, "_") == 0);
}

static int64_t number(void)
{
    return strtoll(word(), NULL, 10);
}

static struct label *label(struct rank *rank)
{
    const char *domain = word();
    return labels_get(&rank->labels, span_from(domain), span_from(word()));
}

static struct entity *add(struct rank *rank, enum scope scope, int64_t id, int64_t parent)
{
    struct identity is = {.scope = scope, .id = (int)id, .parent = (int)parent, .name = "made-up"};
    struct entity *entity = store_add_entity(&rank->store, &is, 0);

    require(entity, "can't add an entity");
    return entity;
}

static void set(struct rank *rank, struct entity *entity, enum metric_id metric, int64_t amount)
{
    require(metric != M_NONE && rank->setting_count < SETTINGS_MAX, "can't set that metric");
    rank->settings[rank->setting_count++] = (struct setting){entity, metric, amount};
}

static void begin(struct rank *rank, const struct config *config)
{
    struct run *run = &rank->store.run;

    store_init(&rank->store, SAMPLES + 1, GIB);
    require(recorder_open(&rank->recorder, word(), config) == 0, "can't record");
    span_copy(span_from(word()), run->host, sizeof run->host);
    run->rank = number();
    run->world_size = number();
    run->job = number();
    run->start_ns = run->start_unix_ns = number();
    rank->wall_ns = number();
    run->mode = RUN_LAUNCHED;
    run->pid = PID;
    run->takes_events = true;
    run->interval_ns = rank->wall_ns / SAMPLES;
    require(store_add_sample(&rank->store, run->start_ns), "can't add a sample");
    rank->tree = add(rank, SCOPE_TREE, 0, 0);
    rank->sampler = add(rank, SCOPE_SAMPLER, 0, 0);
    rank->setting_count = 0;
}

static void add_process(struct rank *rank)
{
    int64_t pid = number();
    struct entity *process = add(rank, SCOPE_PROCESS, pid, number());

    store_set_number(&rank->store, process, A_RANK, number());
    set(rank, process, M_CPU_TOTAL, number());
}

static void add_counter(struct rank *rank)
{
    struct counter counter = {.pid = (int)number(), .changed_at = SAMPLES};

    counter.label = label(rank);
    counter.id = number();
    counter.count = number();
    counter.ns = number();
    counter.bytes = number();
    require(counters_put(&rank->store.counters, rank->store.counters.count, &counter),
            "can't add a counter");
}

static void add_event(struct rank *rank)
{
    struct event event = {.cpu_ns = UNKNOWN, .peak_bytes = UNKNOWN};
    const char *kind = word();

    while (event.kind < EVENT_KIND_COUNT && strcmp(event_kind_names[event.kind], kind) != 0)
        event.kind++;
    require(event.kind < EVENT_KIND_COUNT, "no such kind of event");
    event.pid = (int)number();
    event.tid = (int)number();
    event.device = (int16_t)number();
    event.label = label(rank);
    event.start_ns = rank->store.run.start_ns + number();
    event.end_ns = rank->store.run.start_ns + number();
    event.id = number();
    event.bytes = number();
    event.comm_ns_plus_1 = number() + 1;
    event.flags = (uint8_t)number();
    store_add_event(&rank->store, &event);
}

static void record(struct rank *rank, bool wants_state)
{
    for (int more = 1; more;) {
        more = recorder_collect(&rank->recorder, &rank->store, wants_state);
        require(more >= 0 && recorder_flush(&rank->recorder) == 0, "can't record");
    }
}

static void end(struct rank *rank)
{
    struct store *store = &rank->store;

    for (int64_t sample = 1; sample <= SAMPLES; sample++) {
        require(store_add_sample(store, store->run.start_ns + rank->wall_ns * sample / SAMPLES),
                "can't add a sample");
        for (const struct setting *at = rank->settings; at < rank->settings + rank->setting_count;
             at++)
            (metric_is_counter(at->metric) ? store_add : store_set)(store, at->entity, at->metric,
                                                                    at->amount);
        store_set(store, rank->sampler, M_SAMPLES, store->count);
        store_finish_samples(store);
    }
    record(rank, false);
    store->run.ended = number();
    record(rank, true);
    recorder_close(&rank->recorder);
    store_free(store);
}

static void obey(struct rank *rank, const char *verb, const struct config *config)
{
    require(rank->store.count || strcmp(verb, "file") == 0, "no file is begun");
    if (strcmp(verb, "file") == 0) {
        begin(rank, config);
    } else if (strcmp(verb, "tree") == 0) {
        enum metric_id metric = metric_find(SCOPE_TREE, span_from(word()));
        set(rank, rank->tree, metric, number());
    } else if (strcmp(verb, "process") == 0) {
        add_process(rank);
    } else if (strcmp(verb, "counter") == 0) {
        add_counter(rank);
    } else if (strcmp(verb, "dropped") == 0) {
        store_set(&rank->store, rank->sampler, M_DROPPED_EVENTS, number());
    } else if (strcmp(verb, "event") == 0) {
        add_event(rank);
    } else {
        require(strcmp(verb, "end") == 0, "no such line");
        end(rank);
    }
}

int main(void)
{
    static struct rank rank;
    struct config config;
    char line[4096];

    config_init(&config);
    config.sync_ns = 0;
    while (fgets(line, sizeof line, stdin)) {
        const char *verb = strtok(line, " \n");
        if (verb)
            obey(&rank, verb, &config);
    }
    labels_free(&rank.labels);
    config_free(&config);
    return 0;
}
