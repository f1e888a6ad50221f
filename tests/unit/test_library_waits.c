/* A program that inspects itself. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/faults.h"
#include "tests/unit/library.h"

static cpu_sampler *open_inspecting(int64_t interval_ns, const char *output)
{
    return open_with(
        (cpu_sampler_options){.interval_ns = interval_ns, .output = output, .inspect = "waits"});
}

/* The time of the rows that have these, where NULL is any. */
static int64_t wall_ns(cpu_sampler *sampler, int64_t start_ns, const char *op, const char *state)
{
    cpu_sampler_wall_time *first;
    int64_t ns = 0;

    cpu_sampler_get_wall_time(sampler, start_ns, INT64_MAX, &first);
    for (const cpu_sampler_wall_time *row = first; row; row = row->next)
        if ((!op || (row->op && strcmp(row->op, op) == 0)) &&
            (!state || strcmp(row->state, state) == 0))
            ns += row->wall_ns;
    free(first);
    return ns;
}

static void check_adds_up(cpu_sampler *sampler, int64_t start_ns)
{
    cpu_sampler_util util = {.size = sizeof util};

    REQUIRE(cpu_sampler_get_util(sampler, "tree", 0, start_ns, INT64_MAX, &util) == 0);
    CHECK_NEAR(wall_ns(sampler, start_ns, NULL, NULL), util.covered_ns,
               (util.samples + 1) * NS_PER_US);
}

static int status_with(cpu_sampler_options options)
{
    cpu_sampler_wall_time *first;
    cpu_sampler *sampler;
    int status = cpu_sampler_open(&options, &sampler);

    if (status)
        return status;
    REQUIRE(cpu_sampler_sample_now(sampler) == 0 && cpu_sampler_sample_now(sampler) == 0);
    status = cpu_sampler_get_wall_time(sampler, 0, INT64_MAX, &first);
    CHECK((status == 0) == (first != NULL));
    free(first);
    cpu_sampler_close(sampler);
    return status;
}

TEST(inspection_follows_the_option_then_the_config_then_the_default)
{
    const char *on = scratch_write("on.yaml", "inspect: waits");
    const char *off = scratch_write("off.yaml", "inspect: off");
    size_t size = sizeof(cpu_sampler_options), first_size = offsetof(cpu_sampler_options, inspect);

    CHECK_INT(status_with((cpu_sampler_options){size}), -ENOTSUP);
    CHECK_INT(status_with((cpu_sampler_options){first_size, .inspect = "all"}), -ENOTSUP);
    CHECK_INT(status_with((cpu_sampler_options){first_size, .config_path = on}), 0);
    CHECK_INT(status_with((cpu_sampler_options){size, .config_path = off, .inspect = "all"}), 0);
    CHECK_INT(status_with((cpu_sampler_options){size, .inspect_default = "all"}), 0);
    CHECK_INT(
        status_with((cpu_sampler_options){size, .config_path = off, .inspect_default = "all"}),
        -ENOTSUP);
    CHECK_INT(status_with((cpu_sampler_options){size, .inspect = "some"}), -EINVAL);
    CHECK_CONTAINS(mss_last_error(), "inspect: expected off, waits or all");
}

struct worker {
    cpu_sampler *sampler;
    bool has_run, has_slept;
    int64_t asleep_from_ns;
};

/* Each part goes on until the sampler has seen enough of it. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    cpu_sampler *sampler = worker->sampler;

    cpu_sampler_op_add_thread(sampler, 1, 0);
    int64_t start_ns = mss_now_ns();
    worker->has_run = EVENTUALLY(
        (burn(30 * NS_PER_MS), wall_ns(sampler, start_ns, "worker", "running") > 50 * NS_PER_MS));
    start_ns = worker->asleep_from_ns = mss_now_ns();
    worker->has_slept = EVENTUALLY(
        (nap(50 * NS_PER_MS), wall_ns(sampler, start_ns, "worker", "timer") > 50 * NS_PER_MS));
    return NULL;
}

TEST(time_goes_to_the_thread_that_is_joined_and_never_to_the_sampler)
{
    struct worker worker = {open_inspecting(5 * NS_PER_MS, scratch_path("run.mss"))};
    cpu_sampler *sampler = worker.sampler, *recording;
    cpu_sampler_wall_time *first, *row;
    pthread_t thread;

    REQUIRE(cpu_sampler_add_op(sampler, 0, "boss") == 0 &&
            cpu_sampler_add_op(sampler, 1, "worker") == 0 &&
            cpu_sampler_op_add_thread(sampler, 0, 0) == 0 && cpu_sampler_start(sampler) == 0);
    REQUIRE(pthread_create(&thread, NULL, work, &worker) == 0);
    pthread_join(thread, NULL);
    CHECK_INT(cpu_sampler_finish(sampler), 0);

    CHECK(worker.has_run && worker.has_slept);
    CHECK_INT(wall_ns(sampler, worker.asleep_from_ns, "mssample", NULL), 0);
    check_adds_up(sampler, 0);
    REQUIRE(mss_recording_open(scratch_path("run.mss"), &recording) == 0);
    CHECK_INT(wall_ns(recording, 0, "worker", "timer"), wall_ns(sampler, 0, "worker", "timer"));
    REQUIRE(cpu_sampler_get_wall_time(recording, 0, INT64_MAX, &first) == 0);
    for (row = first; row && !(row->op && strcmp(row->op, "worker") == 0);)
        row = row->next;
    REQUIRE(row);
    CHECK_TEXT(row->through[0], "boss");
    CHECK(row->through[0] && !row->through[1] && !row->on);
    free(first);
    cpu_sampler_close(recording);
    cpu_sampler_close(sampler);
}

TEST(rows_add_up_over_stops_samples_by_hand_and_clearing)
{
    int descriptors = faults_open_descriptors();
    cpu_sampler *sampler = open_inspecting(2 * NS_PER_MS, NULL);
    cpu_sampler_wall_time *first;

    CHECK_INT(cpu_sampler_get_wall_time(sampler, 0, INT64_MAX, &first), -ENODATA);
    CHECK_INT(cpu_sampler_get_wall_time(sampler, 1, 0, &first), -EINVAL);
    for (int round = 0; round < 4; round++) {
        REQUIRE(cpu_sampler_sample_now(sampler) == 0);
        int64_t start_ns = mss_now_ns();
        REQUIRE(cpu_sampler_start(sampler) == 0);
        CHECK(EVENTUALLY(wall_ns(sampler, start_ns, NULL, NULL) > 20 * NS_PER_MS));
        REQUIRE(cpu_sampler_sample_now(sampler) == 0 && cpu_sampler_stop(sampler) == 0);
        check_adds_up(sampler, start_ns);
        check_adds_up(sampler, 0);
        if (round == 1)
            REQUIRE(cpu_sampler_clear(sampler) == 0);
    }
    CHECK_INT(cpu_sampler_close(sampler), 0);
    CHECK_INT(faults_open_descriptors(), descriptors);
}

TEST(a_forked_child_is_refused_and_its_sleep_is_the_parents_time)
{
    cpu_sampler *sampler = open_inspecting(5 * NS_PER_MS, NULL);
    cpu_sampler_wall_time *first;
    int64_t start_ns = mss_now_ns();
    int status;

    REQUIRE(cpu_sampler_add_op(sampler, 1, "child") == 0 && cpu_sampler_start(sampler) == 0);
    for (int i = 0; i < 50 && !wall_ns(sampler, start_ns, "child", "timer"); i++) {
        pid_t child = fork();
        if (child == 0) {
            nap(100 * NS_PER_MS);
            _exit(cpu_sampler_get_wall_time(sampler, 0, INT64_MAX, &first) != -ECHILD ||
                  cpu_sampler_close(sampler) != 0);
        }
        cpu_sampler_op_add_process(sampler, 1, child);
        REQUIRE(waitpid(child, &status, 0) == child);
        CHECK_INT(status, 0);
    }
    CHECK_INT(cpu_sampler_stop(sampler), 0);
    CHECK(wall_ns(sampler, start_ns, "child", "timer") > 0);
    check_adds_up(sampler, 0);
    cpu_sampler_close(sampler);
}
