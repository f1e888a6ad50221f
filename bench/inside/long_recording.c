/* long_recording FILE MINUTES: writes the recording of a made-up job, a chunk a second. It has four
 * busy threads, one of which is replaced every minute. */
#include "bench/inside/inside.h"
#include "recording/writer.h"

enum { THREADS = 4, SAMPLES_A_CHUNK = 10, SAMPLES_A_MINUTE = 600, PID = 100 };

struct job {
    struct store store;
    struct entity *self, *owners[3], *threads[THREADS];
};

static struct entity *add(struct store *store, enum scope scope, int id, const char *name)
{
    struct identity identity = {.scope = scope, .id = id, .parent = PID, .name = (char *)name};
    struct entity *entity = store_add_entity(store, &identity, store_newest(store));

    require(entity, "can't add an entity");
    return entity;
}

static void begin(struct job *job)
{
    struct store *store = &job->store;

    store_init(store, SAMPLES_A_MINUTE, 64 * MIB);
    store->run.mode = RUN_ATTACHED;
    store->run.interval_ns = INTERVAL_NS;
    store->run.start_ns = store->run.start_unix_ns = NS_PER_S;
    require(store_add_sample(store, store->run.start_ns), "can't add a sample");
    job->self = add(store, SCOPE_SAMPLER, 0, "sampler");
    job->owners[0] = add(store, SCOPE_TREE, 0, "tree");
    job->owners[1] = add(store, SCOPE_OPERATOR, 0, "worker");
    job->owners[2] = add(store, SCOPE_PROCESS, PID, "job");
    for (int i = 0; i < THREADS; i++)
        job->threads[i] = add(store, SCOPE_THREAD, PID + i, "worker");
}

static void add_sample(struct job *job)
{
    struct store *store = &job->store;
    int64_t sample = store->count;
    int64_t total_us = 0;

    require(
        store_add_sample(store, store->run.start_ns + sample * INTERVAL_NS + random_below(50000)),
        "can't add a sample");
    if (sample % SAMPLES_A_MINUTE == 0) {
        store_end_entity(store, job->threads[1], sample - 1);
        job->threads[1] =
            add(store, SCOPE_THREAD, PID + THREADS + (int)(sample / SAMPLES_A_MINUTE), "worker");
    }
    for (int i = 0; i < THREADS; i++) {
        int64_t run_us = random_below(INTERVAL_NS / NS_PER_US / 2);
        store_add(store, job->threads[i], M_CPU_TOTAL, run_us);
        total_us += run_us;
    }
    int64_t rss = GIB + 4 * KIB * random_below(1000);
    for (size_t i = 0; i < COUNT_OF(job->owners); i++) {
        store_add(store, job->owners[i], M_CPU_TOTAL, total_us);
        store_set(store, job->owners[i], M_MEMORY_RSS, rss);
    }
    store_set(store, job->self, M_SAMPLES, store->count);
    store_finish_samples(store);
}

int main(int argc, char **argv)
{
    struct recorder recorder;
    struct config config;
    struct job job;

    require(argc == 3, "usage: long_recording FILE MINUTES");
    int64_t samples = positive_argument(argv[2]) * SAMPLES_A_MINUTE;
    config_init(&config);
    config.sync_ns = 0;
    require(recorder_open(&recorder, argv[1], &config) == 0, "can't record");
    begin(&job);
    for (int64_t sample = 1; sample <= samples; sample++) {
        add_sample(&job);
        job.store.run.ended = sample == samples;
        if (sample % SAMPLES_A_CHUNK == 0)
            require(recorder_collect(&recorder, &job.store, job.store.run.ended) == 0 &&
                        recorder_flush(&recorder) == 0,
                    "can't record");
    }
    recorder_close(&recorder);
    store_free(&job.store);
    return 0;
}
