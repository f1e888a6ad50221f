/* What each public call answers. */
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "tests/unit/library.h"
#include "tests/unit/rig.h"

#define NO_SUCH_TASK (1 << 23) /* past the kernel's highest pid */

#define CHECK_ERROR(call, code, words) \
    (void)(CHECK_INT(call, code) && CHECK_CONTAINS(mss_last_error(), words))

TEST(bad_options_are_refused_with_their_cause)
{
    const struct {
        cpu_sampler_options options;
        int code;
        const char *words;
    } cases[] = {
        {{.interval_ns = 999999}, -EINVAL, "interval"},
        {{.interval_ns = -1}, -EINVAL, "interval"},
        {{.capacity = 1}, -EINVAL, "capacity"},
        {{.memory_limit = 1}, -EINVAL, "memory_limit"},
        {{.pid = -2}, -EINVAL, "not a pid"},
        {{.pid = NO_SUCH_TASK}, -ESRCH, "no such process"},
        {{.config_path = scratch_path("none.yaml")}, -ENOENT, "none.yaml"},
        {{.config_path = scratch_write("bad.yaml", "intervall: 1s")}, -EINVAL, "bad.yaml:1:1"},
        {{.proc_root = scratch_path("none")}, -ENOENT, "proc root"},
        {{.output = scratch_path("bad.yaml/run.mss")}, -ENOTDIR, "run.mss"},
    };
    int64_t held = faults_held_allocations();
    int descriptors = faults_open_descriptors();

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cpu_sampler_options options = cases[i].options;
        cpu_sampler *sampler;
        options.size = sizeof options;
        CHECK_ERROR(cpu_sampler_open(&options, &sampler), cases[i].code, cases[i].words);
        CHECK(sampler == NULL);
    }
    CHECK_INT(faults_held_allocations(), held);
    CHECK_INT(faults_open_descriptors(), descriptors);
}

TEST(a_later_versions_structs_work_while_their_new_fields_are_unused)
{
    struct {
        cpu_sampler_options known;
        int64_t added;
    } options = {.added = 1};
    struct {
        cpu_sampler_system_memory known;
        int64_t added;
    } memory = {{.size = sizeof memory}, 77};
    cpu_sampler *sampler;

    CHECK_ERROR(cpu_sampler_open(&options.known, &sampler), -EINVAL, "sizeof");
    options.known.size = sizeof options;
    CHECK_INT(cpu_sampler_open(&options.known, &sampler), -E2BIG);
    options.added = 0;
    REQUIRE(cpu_sampler_open(&options.known, &sampler) == 0);
    CHECK_INT(cpu_sampler_sample_now(sampler), 0);
    CHECK_INT(cpu_sampler_get_system_memory(sampler, 0, INT64_MAX, &memory.known), 0);
    CHECK(memory.known.total_bytes > 0 && memory.known.size == sizeof memory && memory.added == 77);
    cpu_sampler_close(sampler);
}

TEST(null_is_an_error_never_a_crash)
{
    cpu_sampler_util util = {.size = sizeof util};
    cpu_sampler_series series = {.size = sizeof series};
    cpu_sampler *sampler, *other;
    int64_t time;
    char *json;
    int id;

    REQUIRE(cpu_sampler_open(NULL, &sampler) == 0);
    const int answers[] = {
        cpu_sampler_open(NULL, NULL),
        mss_recording_open(NULL, &other),
        cpu_sampler_start(NULL),
        cpu_sampler_stop(NULL),
        cpu_sampler_sample_now(NULL),
        cpu_sampler_set_interval(NULL, NS_PER_S),
        cpu_sampler_clear(NULL),
        cpu_sampler_add_op(NULL, 1, "a"),
        cpu_sampler_add_op(sampler, 1, NULL),
        cpu_sampler_op_add_thread(NULL, 1, 0),
        cpu_sampler_op_remove_process(NULL, 0),
        cpu_sampler_find_op(NULL, "a", &id),
        cpu_sampler_find_op(sampler, NULL, &id),
        cpu_sampler_find_op(sampler, "a", NULL),
        cpu_sampler_get_op_util(NULL, 1, 0, 1, &util),
        cpu_sampler_get_op_util(sampler, 1, 0, 1, NULL),
        cpu_sampler_get_util(sampler, NULL, 0, 0, 1, &util),
        cpu_sampler_get_system_util(sampler, 0, 1, NULL),
        cpu_sampler_get_system_memory(sampler, 0, 1, NULL),
        cpu_sampler_get_process_memory(sampler, 0, 0, 1, NULL),
        cpu_sampler_get_series(sampler, "tree", 0, NULL, 0, 1, &series),
        cpu_sampler_get_series(sampler, "tree", 0, "cpu.total", 0, 1, NULL),
        cpu_sampler_get_range(NULL, &time, &time),
        cpu_sampler_get_range(sampler, NULL, &time),
        cpu_sampler_get_summary(NULL, &json),
        cpu_sampler_get_summary(sampler, NULL),
        cpu_sampler_save(NULL, "a.json", NULL),
        cpu_sampler_save(sampler, NULL, "json"),
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        CHECK_INT(answers[i], -EINVAL);
    mss_series_free(NULL);
    CHECK_INT(cpu_sampler_close(NULL), 0);
    CHECK_INT(cpu_sampler_close(sampler), 0);
}

TEST(operators_refuse_bad_ids_and_members)
{
    cpu_sampler *sampler = open_by_hand(NULL);
    int id = -1;

    CHECK_INT(cpu_sampler_add_op(sampler, 999999, "last"), 0);
    CHECK_ERROR(cpu_sampler_add_op(sampler, 999999, "again"), -EEXIST, "last");
    CHECK_INT(cpu_sampler_add_op(sampler, 1000000, "high"), -EINVAL);
    CHECK_INT(cpu_sampler_add_op(sampler, -1, "low"), -EINVAL);
    CHECK_INT(cpu_sampler_add_op(sampler, 1, ""), -EINVAL);
    CHECK_INT(cpu_sampler_op_add_thread(sampler, 1, 0), -ENOENT);
    CHECK_INT(cpu_sampler_op_add_process(sampler, -1, 0), -ENOENT);
    CHECK_INT(cpu_sampler_op_add_thread(sampler, 999999, NO_SUCH_TASK), -ESRCH);
    CHECK_INT(cpu_sampler_op_add_process(sampler, 999999, -5), -ESRCH);
    CHECK_INT(cpu_sampler_op_remove_thread(sampler, NO_SUCH_TASK), -ESRCH);
    CHECK(cpu_sampler_find_op(sampler, "last", &id) == 0 && id == 999999);
    CHECK_ERROR(cpu_sampler_find_op(sampler, "again", &id), -ENOENT, "again");
    cpu_sampler_close(sampler);
}

TEST(a_query_tells_a_missing_operator_from_an_empty_or_backward_window)
{
    cpu_sampler *sampler = open_by_hand(NULL);
    cpu_sampler_util util = {.size = sizeof util};
    cpu_sampler_series series = {.size = sizeof series};
    int64_t start, end;

    REQUIRE(cpu_sampler_add_op(sampler, 7, "idle") == 0);
    CHECK_INT(cpu_sampler_get_range(sampler, &start, &end), -ENODATA);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, 0, INT64_MAX, &util), -ENODATA);
    CHECK_INT(cpu_sampler_get_util(sampler, "tree", 0, 0, INT64_MAX, &util), -ENODATA);
    REQUIRE(cpu_sampler_start(sampler) == 0);
    CHECK_ERROR(cpu_sampler_get_op_util(sampler, 7, 0, INT64_MAX, &util), -ENODATA, "first sample");
    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    REQUIRE(cpu_sampler_get_range(sampler, &start, &end) == 0);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, start, end, &util), 0);
    CHECK(util.total_percent == 0 && util.covered_ns == end - start && util.samples == 2);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 8, start, end, &util), -ENOENT);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, end, INT64_MAX, &util), -ENODATA);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, INT64_MIN, start - 1, &util), -ENODATA);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, end, start, &util), -EINVAL);
    CHECK_INT(cpu_sampler_get_util(sampler, "thread", NO_SUCH_TASK, start, end, &util), -ENOENT);
    CHECK_INT(cpu_sampler_get_util(sampler, "system", 0, start, end, &util), -EINVAL);
    CHECK_ERROR(
        cpu_sampler_get_series(sampler, "thread", gettid(), "memory.rss", start, end, &series),
        -EINVAL, "memory.rss");
    REQUIRE(cpu_sampler_get_series(sampler, "thread", gettid(), "cpu.user", start, end, &series) ==
            0);
    CHECK(series.count == 2 && series.times_ns[1] == end && isnan(series.values[0]));
    CHECK_TEXT(series.unit, "percent");
    mss_series_free(&series);
    cpu_sampler_close(sampler);
}

TEST(a_sampler_of_the_system_alone_has_no_tasks)
{
    cpu_sampler *sampler = open_with((cpu_sampler_options){.pid = MSS_SYSTEM_ONLY});
    cpu_sampler_process_memory memory = {.size = sizeof memory};

    REQUIRE(cpu_sampler_add_op(sampler, 1, "a") == 0 && cpu_sampler_sample_now(sampler) == 0);
    CHECK_INT(cpu_sampler_op_add_thread(sampler, 1, 0), -EINVAL);
    CHECK_INT(cpu_sampler_get_process_memory(sampler, 0, 0, INT64_MAX, &memory), -ENOENT);
    CHECK(latest_of(sampler, "system", 0, "memory.total") > 0);
    cpu_sampler_close(sampler);
}

static cpu_sampler *open_fake(const char *yaml)
{
    return open_with((cpu_sampler_options){.pid = FAKE_PID,
                                           .proc_root = fake_proc_root(),
                                           .config_path = scratch_write("config.yaml", yaml)});
}

TEST(a_call_outranks_the_config_until_the_member_is_removed)
{
    struct fake_task *job = fake_proc_create(0);
    int id = -1;

    fake_thread(job, 101, "decode-1");
    fake_fork(NULL, 500, "outsider");
    cpu_sampler *sampler = open_fake("operators: [{name: ruled, id: 1, match: {thread: 'dec*'}}]");
    REQUIRE(cpu_sampler_add_op(sampler, 2, "called") == 0);
    CHECK_ERROR(cpu_sampler_op_add_process(sampler, 2, 101), -ESRCH, "101");
    fake_proc_write("101/status", "Tgid:\t100\n");
    CHECK_ERROR(cpu_sampler_op_add_process(sampler, 2, 101), -EINVAL, "is a thread");
    CHECK_INT(cpu_sampler_op_add_thread(sampler, 2, 101), 0);
    CHECK_INT(cpu_sampler_op_add_process(sampler, 2, 500), 0);
    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    CHECK_NEAR(latest_of(sampler, "operator", 1, "tasks"), 0, 0);
    CHECK_NEAR(latest_of(sampler, "operator", 2, "tasks"), 2, 0);
    CHECK_INT(cpu_sampler_op_remove_thread(sampler, 101), 0);
    CHECK_INT(cpu_sampler_op_remove_process(sampler, 500), 0);
    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    CHECK_NEAR(latest_of(sampler, "operator", 1, "tasks"), 1, 0);
    CHECK_NEAR(latest_of(sampler, "operator", 2, "tasks"), 0, 0);
    CHECK(cpu_sampler_find_op(sampler, "outsider", &id) == 0 && id >= GENERATED_ID_FIRST);
    cpu_sampler_close(sampler);
}

TEST(a_shorter_interval_takes_effect_at_once)
{
    cpu_sampler *sampler = open_by_hand(NULL);

    REQUIRE(cpu_sampler_start(sampler) == 0);
    CHECK_INT(cpu_sampler_set_interval(sampler, 999999), -EINVAL);
    CHECK_INT(cpu_sampler_set_interval(sampler, 3601 * NS_PER_S), -EINVAL);
    CHECK_INT(cpu_sampler_set_interval(sampler, MS), 0);
    CHECK(EVENTUALLY(summary_of(sampler, "samples") > 5));
    cpu_sampler_close(sampler);
}

TEST(start_and_stop_each_take_one_sample_and_can_be_repeated)
{
    const char *path = scratch_path("run.mss");
    cpu_sampler *sampler = open_by_hand(path);
    cpu_sampler *recording;

    CHECK_INT(cpu_sampler_stop(sampler), 0);
    for (int round = 1; round <= 3; round++) {
        CHECK(cpu_sampler_start(sampler) == 0 && cpu_sampler_start(sampler) == 0);
        CHECK_INT(summary_of(sampler, "samples"), 2 * round - 1);
        CHECK(cpu_sampler_stop(sampler) == 0 && cpu_sampler_stop(sampler) == 0);
        REQUIRE(mss_recording_open(path, &recording) == 0);
        CHECK_INT(series_of(recording, "tree", 0, "cpu.total").count, 2 * round);
        CHECK_INT(summary_of(recording, "complete"), true);
        cpu_sampler_close(recording);
    }
    cpu_sampler_close(sampler);
}

TEST(clear_empties_the_rings_and_keeps_operators_totals_and_the_recording)
{
    const char *path = scratch_path("run.mss");
    cpu_sampler *sampler = open_by_hand(path);
    cpu_sampler_util util = {.size = sizeof util};
    int64_t start, end;

    REQUIRE(cpu_sampler_add_op(sampler, 7, "main") == 0);
    REQUIRE(cpu_sampler_op_add_thread(sampler, 7, 0) == 0 && cpu_sampler_start(sampler) == 0);
    burn(20 * MS);
    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    CHECK_INT(cpu_sampler_clear(sampler), 0);
    CHECK_INT(cpu_sampler_get_range(sampler, &start, &end), -ENODATA);
    CHECK_INT(cpu_sampler_get_op_util(sampler, 7, 0, INT64_MAX, &util), -ENODATA);
    CHECK(summary_of(sampler, "cpu.total_s") > 10000);
    REQUIRE(cpu_sampler_stop(sampler) == 0);
    CHECK(cpu_sampler_get_op_util(sampler, 7, 0, INT64_MAX, &util) == 0 && util.samples == 1);
    CHECK_INT(summary_of(sampler, "losses.evicted_samples"), 0);
    cpu_sampler_close(sampler);
    REQUIRE(mss_recording_open(path, &sampler) == 0);
    CHECK_INT(series_of(sampler, "operator", 7, "cpu.total").count, 3);
    cpu_sampler_close(sampler);
}

TEST(sampling_ends_by_itself_with_its_target)
{
    struct fake_task *job = fake_proc_create(0);
    cpu_sampler *sampler = open_fake("{interval: 1ms, pss: off}");

    REQUIRE(cpu_sampler_start(sampler) == 0);
    CHECK_INT(summary_of(sampler, "complete"), false);
    fake_exit(job);
    CHECK(EVENTUALLY(summary_of(sampler, "complete") == 1));
    CHECK_INT(cpu_sampler_close(sampler), 0);
}

TEST(a_thread_that_cannot_start_is_an_error_that_can_be_retried)
{
    cpu_sampler *sampler = open_with((cpu_sampler_options){.interval_ns = MS});

    faults_arm(FAULT_THREAD, 1, FOREVER);
    CHECK_ERROR(cpu_sampler_start(sampler), -EAGAIN, "thread");
    faults_clear();
    CHECK_INT(cpu_sampler_start(sampler), 0);
    CHECK(EVENTUALLY(summary_of(sampler, "samples") > 5));
    cpu_sampler_close(sampler);
}
