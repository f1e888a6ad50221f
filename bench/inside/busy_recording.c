/* busy_recording FILE SAMPLES: writes the recording of a made-up job with ten spans to a sample.
 *
 * Its four threads each use under 20% of a core. In the sample two thirds of the way through, the
 * first uses a whole core, memory rises by 1 GiB, and one span, "stall", fills the sample. */
#include "bench/inside/inside.h"
#include "recording/writer.h"

enum { THREADS = 4, SPANS_A_SAMPLE = 10, SAMPLES_A_CHUNK = 100, PID = 100, OWNERS = 2 };

static const char *const thread_names[THREADS] = {"read", "decode", "augment", "write"};
static const char *const span_names[] = {"open", "parse", "resize", "copy", "close"};

struct job {
    struct store store;
    struct labels labels;
    struct entity *self, *owners[OWNERS], *operators[THREADS], *threads[THREADS];
};

static struct entity *add(struct job *job, enum scope scope, int id, const char *name)
{
    struct entity *entity = store_add_entity(
        &job->store, &(struct identity){0, scope, id, .parent = PID, .name = (char *)name}, 0);

    require(entity, "can't add an entity");
    return entity;
}

static void begin(struct job *job)
{
    struct run *run = &job->store.run;

    store_init(&job->store, 10 * SAMPLES_A_CHUNK, 64 * MIB);
    run->mode = RUN_LAUNCHED;
    run->takes_events = true;
    run->interval_ns = INTERVAL_NS;
    run->start_ns = run->start_unix_ns = NS_PER_S;
    require(run_add_argument(run, span_from("job")) && store_add_sample(&job->store, run->start_ns),
            "can't begin");
    job->self = add(job, SCOPE_SAMPLER, 0, "sampler");
    job->owners[0] = add(job, SCOPE_TREE, 0, "tree");
    job->owners[1] = add(job, SCOPE_PROCESS, PID, "job");
    for (int i = 0; i < THREADS; i++) {
        job->operators[i] = add(job, SCOPE_OPERATOR, i, thread_names[i]);
        job->threads[i] = add(job, SCOPE_THREAD, PID + i, thread_names[i]);
    }
    store_set(&job->store, job->owners[0], M_LIMIT_CPUS, 2000);
}

static void add_span(struct job *job, int tid, const char *name, int64_t start_ns, int64_t ns)
{
    struct event event = {store_newest(&job->store),
                          start_ns,
                          start_ns + ns,
                          .label = labels_get(&job->labels, span_from(""), span_from(name)),
                          .pid = PID,
                          .tid = tid,
                          .device = ON_HOST_CPU,
                          .kind = EVENT_REGION};

    event.id = event.bytes = event.cpu_ns = event.peak_bytes = UNKNOWN;
    require(event.label, "can't make a label");
    store_add_event(&job->store, &event);
}

static void add_spans(struct job *job, int64_t start_ns, bool is_spike)
{
    const int64_t slot_ns = INTERVAL_NS / SPANS_A_SAMPLE;

    for (int i = 0; i < SPANS_A_SAMPLE - is_spike; i++)
        add_span(job, PID + 1 + i % (THREADS - 1), span_names[random_below(COUNT_OF(span_names))],
                 start_ns + i * slot_ns, 1 + random_below(slot_ns));
    if (is_spike)
        add_span(job, PID + THREADS, "stall", start_ns, INTERVAL_NS);
}

static void add_sample(struct job *job, bool is_spike)
{
    const int64_t interval_us = INTERVAL_NS / NS_PER_US;
    struct store *store = &job->store;
    int64_t before_ns = store_time(store, store_newest(store));
    int64_t rss = (1 + is_spike) * GIB + 4 * KIB * random_below(1000);

    require(store_add_sample(store, before_ns + INTERVAL_NS), "can't add a sample");
    for (int i = 0; i < THREADS; i++) {
        struct entity *charged[] = {job->threads[i], job->operators[i], job->owners[0],
                                    job->owners[1]};
        int64_t run_us = is_spike && i == 0 ? interval_us : random_below(interval_us / 5);
        int64_t wait_us = random_below(interval_us / 50);
        for (size_t at = 0; at < COUNT_OF(charged); at++) {
            store_add(store, charged[at], M_CPU_TOTAL, run_us);
            store_add(store, charged[at], M_CPU_WAIT, wait_us);
        }
    }
    for (int i = 0; i < OWNERS; i++) {
        store_set(store, job->owners[i], M_MEMORY_RSS, rss);
        store_set(store, job->owners[i], M_MEMORY_NEEDED, rss);
    }
    add_spans(job, before_ns, is_spike);
    store_set(store, job->self, M_SAMPLES, store->count);
    store_add(store, job->self, M_EVENTS, SPANS_A_SAMPLE);
    store_finish_samples(store);
}

int main(int argc, char **argv)
{
    static struct job job;
    struct recorder recorder;
    struct config config;

    require(argc == 3, "usage: busy_recording FILE SAMPLES");
    int64_t samples = positive_argument(argv[2]);
    config_init(&config);
    config.sync_ns = 0;
    require(recorder_open(&recorder, argv[1], &config) == 0, "can't record");
    begin(&job);
    for (int64_t sample = 1; sample <= samples; sample++) {
        add_sample(&job, sample == samples * 2 / 3);
        bool is_last = job.store.run.ended = sample == samples;
        if (is_last || sample % SAMPLES_A_CHUNK == 0)
            require(!recorder_collect(&recorder, &job.store, is_last) && !recorder_flush(&recorder),
                    "can't record");
    }
    recorder_close(&recorder);
    store_free(&job.store);
    labels_free(&job.labels);
    return 0;
}
