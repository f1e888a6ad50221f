/* A disk that never answers. Where a promise is broken, these tests hang or time out. */
#include <errno.h>
#include <stdlib.h>

#include "tests/unit/library.h"
#include "tests/unit/rig.h"

#define OUTPUTS \
    "{output: @/run.mss, summary: @/summary.json, dumps: [{format: json, every: 1s, dir: @}]}"

static void start_stalled(struct rig *rig)
{
    fake_proc_create(0);
    REQUIRE(rig_open(rig, OUTPUTS) == 0);
    rig->live->outputs.has_threads = true;
    faults_stall_writes();
    REQUIRE(live_start(rig->live, rig->now_ns) == 0);
    faults_wait_for_stalled_write();
    for (int i = 0; i < 50; i++)
        rig_tick(rig);
    CHECK_INT(series_of(&rig->handle, "tree", 0, "cpu.total").count, 51);
}

TEST(ticks_and_queries_go_on_during_a_stall_and_the_recording_catches_up)
{
    cpu_sampler *recording;
    struct rig rig;

    start_stalled(&rig);
    faults_clear();
    CHECK(rig_finish(&rig));
    CHECK_INT(rig_warnings.count, 0);
    rig_close(&rig);
    REQUIRE(mss_recording_open(scratch_path("run.mss"), &recording) == 0);
    CHECK_INT(series_of(recording, "tree", 0, "cpu.total").count, 52);
    cpu_sampler_close(recording);
}

TEST(the_end_gives_up_on_a_stalled_disk_and_its_writers_clean_up_later)
{
    int64_t held = faults_held_allocations();
    int descriptors = faults_open_descriptors();
    struct rig rig;

    start_stalled(&rig);
    rig.live->outputs.patience_ns = 20 * MS;
    CHECK(!rig_finish(&rig));
    CHECK_INT(rig_warnings.count, 3);
    CHECK_CONTAINS(rig_warnings.last, "gave up on");
    CHECK(summary_of(&rig.handle, "losses.failed_writes") >= 2);
    CHECK_INT(summary_of(&rig.handle, "losses.unwritten_samples"), 2 * 52);
    rig_close(&rig);
    faults_clear();
    CHECK(EVENTUALLY(faults_held_allocations() == held));
    CHECK_INT(faults_open_descriptors(), descriptors);
}

static void *clear(void *sampler)
{
    cpu_sampler_clear(sampler);
    return NULL;
}

TEST(a_clear_that_waits_for_the_disk_holds_up_no_tick)
{
    cpu_sampler *sampler =
        open_with((cpu_sampler_options){.interval_ns = MS, .output = scratch_path("run.mss")});
    pthread_t thread;

    sampler->live->outputs.patience_ns = 3600 * NS_PER_S;
    faults_stall_writes();
    REQUIRE(cpu_sampler_start(sampler) == 0);
    REQUIRE(pthread_create(&thread, NULL, clear, sampler) == 0);
    CHECK(EVENTUALLY(summary_of(sampler, "samples") > 100));
    faults_clear();
    pthread_join(thread, NULL);
    CHECK_INT(cpu_sampler_stop(sampler), 0);
    CHECK_INT(summary_of(sampler, "losses.unwritten_samples"), 0);
    cpu_sampler_close(sampler);
}

TEST(stop_says_when_a_file_could_not_be_finished_and_the_summary_says_why)
{
    cpu_sampler *sampler = open_by_hand(scratch_path("run.mss"));
    char *json;

    faults_arm(FAULT_WRITE, 1, FOREVER);
    REQUIRE(cpu_sampler_start(sampler) == 0);
    CHECK_INT(cpu_sampler_stop(sampler), -EIO);
    REQUIRE(cpu_sampler_get_summary(sampler, &json) == 0);
    CHECK_CONTAINS(json, "No space left");
    free(json);
    CHECK_INT(cpu_sampler_close(sampler), -EIO);
}

static void tick_for_seconds(struct rig *rig, int seconds)
{
    for (int64_t end_ns = rig->now_ns + seconds * NS_PER_S; rig->now_ns < end_ns;)
        rig_tick(rig);
}

TEST(each_outage_is_told_once_until_there_are_many)
{
    static const int warnings_after[] = {1, 2, 3, 4, 4, 4, 4, 5};
    struct rig rig;

    fake_proc_create(0);
    rig_start(&rig, "{interval: 500ms, output: @/run.mss}");
    for (size_t i = 0; i < COUNT_OF(warnings_after); i++) {
        faults_arm(FAULT_WRITE, 1, FOREVER);
        tick_for_seconds(&rig, 3);
        faults_clear();
        tick_for_seconds(&rig, 2);
        CHECK_INT(rig_warnings.count, warnings_after[i]);
    }
    CHECK_CONTAINS(rig_warnings.last, "outage 8");
    CHECK(rig_finish(&rig));
    rig_close(&rig);
}

TEST(events_wait_for_a_writer_that_is_behind_but_not_for_a_stalled_disk)
{
    struct labels labels = {0};
    struct rig rig;

    start_stalled(&rig);
    struct outputs *outputs = &rig.live->outputs;
    CHECK_INT(outputs_event_pace(outputs, rig.now_ns), EVENTS_BATCH);
    struct store *store = rings_write(rig.live->rings);
    struct event event = {.sample = store_newest(store),
                          .label = labels_get(&labels, span_from(""), span_from("mark")),
                          .kind = EVENT_MARK};
    while (store->events.bytes < store_event_limit(store) * 3 / 4)
        store_add_event(store, &event);
    rings_unlock(rig.live->rings);

    CHECK_INT(outputs_event_pace(outputs, rig.now_ns + NS_PER_S), EVENTS_NONE);
    CHECK_INT(outputs_event_pace(outputs, rig.now_ns + 3 * NS_PER_S), EVENTS_BATCH);
    faults_clear();
    CHECK(rig_finish(&rig));
    rig_close(&rig);
    labels_free(&labels);
}

TEST(a_flood_in_a_sample_by_hand_outlasts_the_ticks_until_it_is_written)
{
    enum { MARKS = 10000 };
    cpu_sampler *sampler = open_with((cpu_sampler_options){.interval_ns = 3600 * NS_PER_S,
                                                           .memory_limit = 256 * KIB,
                                                           .output = scratch_path("run.mss")});
    struct live *live = sampler->live;
    int64_t now_ns = clock_now_ns();

    faults_stall_writes();
    REQUIRE(live_start(live, now_ns) == 0);
    faults_wait_for_stalled_write();
    for (int i = 0; i < MARKS; i++)
        mss_mark("flood");
    REQUIRE(live_sample(live, now_ns + MS) == 0);
    live_advance(live, now_ns += 3600 * NS_PER_S);
    faults_clear();
    outputs_settle(&live->outputs, live->outputs.recording);
    live_advance(live, now_ns += 3600 * NS_PER_S);

    CHECK_INT(live->rings->store.events.count, MARKS);
    CHECK_INT(live->rings->unwritten_events, 0);
    CHECK(store_bytes(&live->rings->store) <= 256 * KIB);
    CHECK_INT(live->rings->store.evicted, 0);
    live_stop(live, now_ns + MS);
    cpu_sampler_close(sampler);
}
