/* Writes the recordings of made-up ranks, from lines on standard input. Times are nanoseconds from
 * the recording's start, -1 is unknown, and _ is an empty text.
 *
 *     file PATH HOST RANK WORLD_SIZE JOB START_UNIX_NS WALL_NS
 *     tree METRIC AMOUNT                  a counter's growth in each sample, or a gauge's value
 *     process PID PARENT RANK CPU_US      likewise, in each sample
 *     peer FROM ON                        likewise a TCP peer
 *     gpu ID UUID
 *     last METRIC AMOUNT                  as `tree`, for the latest process or peer
 *     fact ATTRIBUTE VALUE                of that one
 *     spot RANK STATE OPERATOR PER_1024 [FUNCTION FILE LINE IS_USERS]...   outermost first
 *     stay SINCE UNTIL                    of the latest process, in the latest spot
 *     exit CODE
 *     counter PID DOMAIN NAME ID COUNT NS BYTES
 *     dropped COUNT
 *     event KIND PID TID DEVICE DOMAIN NAME START END ID BYTES EXACT_NS FLAGS
 *     end IS_WHOLE
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "recording/writer.h"

enum { SAMPLES = 20, PID = 100, LOOK_MS = 100, SETTINGS_MAX = 64 };

struct rank {
    struct recorder recorder;
    struct store store;
    struct labels labels;
    struct entity *tree, *sampler, *last;
    uint32_t spot;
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
    add(rank, SCOPE_SYSTEM, 0, 0);
    rank->setting_count = 0;
}

static void add_process(struct rank *rank)
{
    int64_t pid = number();
    struct entity *process = add(rank, SCOPE_PROCESS, pid, number());

    store_set_number(&rank->store, process, A_RANK, number());
    set(rank, process, M_CPU_TOTAL, number());
    rank->last = process;
}

static void set_fact(struct rank *rank, const char *name, const char *value)
{
    enum attribute_id id = 0;
    int64_t amount = UNKNOWN;

    while (id < ATTRIBUTE_COUNT && strcmp(attribute_table[id].name, name) != 0)
        id++;
    require(id < ATTRIBUTE_COUNT, "no such attribute");
    bool is_number = id == A_END && span_to_int(span_from(value), &amount);
    store_set_fact(&rank->store, rank->last, id, amount,
                   is_number ? (struct span){0} : span_from(value));
}

static void add_peer(struct rank *rank)
{
    rank->store.run.is_inspected = true;
    rank->last = add(rank, SCOPE_PEER, (int64_t)rank->store.living.count, 0);
    set_fact(rank, "from", word());
    set_fact(rank, "on", word());
}

static void add_spot(struct rank *rank)
{
    struct call_tree *calls = &rank->store.calls;
    uint32_t spot[CALL_TREE_FIELDS_MAX] = {[SPOT_KIND] = SPOT_OF_RANK + (uint32_t)number()};

    spot[SPOT_STATE] = call_tree_intern_text(calls, 0, word());
    spot[SPOT_OPERATOR] = call_tree_intern_text(calls, 0, word());
    uint32_t level = (uint32_t)number();
    for (const char *name; (name = strtok(NULL, " \n"));) {
        uint32_t frame[CALL_TREE_FIELDS_MAX] = {call_tree_intern_text(calls, 0, name)};
        frame[FRAME_FILE] = call_tree_intern_text(calls, 0, word());
        frame[FRAME_LINE] = (uint32_t)number();
        frame[FRAME_FLAGS] = FRAME_IS_PYTHON | (number() ? FRAME_IS_USERS : 0);
        spot[SPOT_STACK] = call_tree_intern(
            calls, 0, CALL_TREE_STACKS,
            (uint32_t[]){spot[SPOT_STACK], call_tree_intern(calls, 0, CALL_TREE_FRAMES, frame)});
    }
    rank->store.run.is_inspected = rank->store.run.has_stacks = true;
    rank->spot = call_tree_intern(calls, 0, CALL_TREE_SPOTS, spot);
    require(store_set_level(&rank->store, 0, rank->spot, level), "can't add a spot");
}

static void add_stay(struct rank *rank)
{
    store_set_number(&rank->store, rank->last, A_STAY_SPOT, rank->spot);
    store_set_number(&rank->store, rank->last, A_STAY_SINCE, number());
    store_set_number(&rank->store, rank->last, A_STAY_UNTIL, number());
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
        store_add(store, rank->sampler, M_LOOKED_AT_RANKS, 1);
        store_add(store, rank->sampler, M_LOOK_SQUARES, LOOK_MS);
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
    } else if (strcmp(verb, "tree") == 0 || strcmp(verb, "last") == 0) {
        struct entity *entity = *verb == 't' ? rank->tree : rank->last;
        enum metric_id metric = metric_find(entity->is.scope, span_from(word()));
        set(rank, entity, metric, number());
    } else if (strcmp(verb, "fact") == 0) {
        const char *name = word();
        set_fact(rank, name, word());
    } else if (strcmp(verb, "peer") == 0) {
        add_peer(rank);
    } else if (strcmp(verb, "gpu") == 0) {
        struct entity *gpu = add(rank, SCOPE_GPU, number(), 0);
        store_rename(&rank->store, gpu, word());
    } else if (strcmp(verb, "spot") == 0) {
        add_spot(rank);
    } else if (strcmp(verb, "stay") == 0) {
        add_stay(rank);
    } else if (strcmp(verb, "exit") == 0) {
        rank->store.run.exit_code = number();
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
