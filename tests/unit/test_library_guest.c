/* The library in someone else's process: threads, forks, descriptors, signals and locale. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/library.h"
#include "tests/unit/rig.h"

static cpu_sampler *open_with_every_output(void)
{
    char yaml[4096];

    snprintf(yaml, sizeof yaml,
             "{interval: 1ms, pss: 5ms, capacity: 50, output: %s/run.mss, summary: %s/s.json,"
             " dumps: [{format: json, every: 20ms, dir: %s, keep: 2}]}",
             scratch_dir(), scratch_dir(), scratch_dir());
    return open_with((cpu_sampler_options){.config_path = scratch_write("config.yaml", yaml)});
}

static void wait_for_samples(cpu_sampler *sampler, int64_t more)
{
    int64_t wanted = summary_of(sampler, "samples") + more;
    CHECK(EVENTUALLY(summary_of(sampler, "samples") >= wanted));
}

struct caller {
    pthread_t thread;
    cpu_sampler *sampler;
    const char *path;
    int id;
    char failure[1024];
};

static int make_call(const struct caller *caller, int turn)
{
    cpu_sampler *sampler = caller->sampler;
    cpu_sampler_util util = {.size = sizeof util};
    cpu_sampler_process_memory memory = {.size = sizeof memory};
    cpu_sampler_series series = {.size = sizeof series};
    char *json = NULL;
    int status;

    switch (turn % 14) {
    case 0:
        return cpu_sampler_start(sampler);
    case 1:
        return cpu_sampler_op_add_thread(sampler, caller->id, 0);
    case 2:
        return cpu_sampler_get_op_util(sampler, caller->id, 0, INT64_MAX, &util);
    case 3:
        return cpu_sampler_sample_now(sampler);
    case 4:
        status = cpu_sampler_get_series(sampler, "tree", 0, "cpu.wait", 0, INT64_MAX, &series);
        mss_series_free(&series);
        return status;
    case 5:
        status = cpu_sampler_get_summary(sampler, &json);
        free(json);
        return status;
    case 6:
        return cpu_sampler_save(sampler, caller->path, "mss");
    case 7:
        return cpu_sampler_set_interval(sampler, (1 + caller->id) * MS);
    case 8:
        return cpu_sampler_get_process_memory(sampler, 0, 0, INT64_MAX, &memory);
    case 9:
        return cpu_sampler_op_remove_thread(sampler, 0);
    case 10:
        return cpu_sampler_save(sampler, caller->path, "csv");
    case 11:
        return cpu_sampler_add_op(sampler, 1000 * (caller->id + 1) + turn, "more");
    case 12:
        return cpu_sampler_clear(sampler);
    default:
        return cpu_sampler_stop(sampler);
    }
}

static void *call_everything(void *argument)
{
    struct caller *caller = argument;

    for (int turn = 0; turn < 140; turn++) {
        int status = make_call(caller, turn + 3 * caller->id);
        if (status && status != -ENODATA)
            snprintf(caller->failure, sizeof caller->failure, "%s", mss_last_error());
    }
    return NULL;
}

TEST(any_thread_may_make_any_call_at_any_time)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    cpu_sampler *sampler = open_with_every_output();
    struct caller callers[COUNT_OF(names)];
    cpu_sampler *recording;

    for (int i = 0; i < (int)COUNT_OF(callers); i++) {
        callers[i] = (struct caller){.sampler = sampler, .path = scratch_path(names[i]), .id = i};
        REQUIRE(cpu_sampler_add_op(sampler, i, names[i]) == 0);
        REQUIRE(pthread_create(&callers[i].thread, NULL, call_everything, &callers[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        pthread_join(callers[i].thread, NULL);
        CHECK_TEXT(callers[i].failure, "");
    }
    CHECK_INT(cpu_sampler_stop(sampler), 0);
    REQUIRE(mss_recording_open(scratch_path("run.mss"), &recording) == 0);
    CHECK_INT(summary_of(recording, "samples"), summary_of(sampler, "samples"));
    CHECK_INT(summary_of(recording, "cpu.total_s"), summary_of(sampler, "cpu.total_s"));
    cpu_sampler_close(recording);
    cpu_sampler_close(sampler);
}

static void *fail_a_call(void *unused)
{
    cpu_sampler_start(NULL);
    return unused;
}

TEST(the_last_error_belongs_to_its_thread)
{
    pthread_t thread;

    CHECK_INT(cpu_sampler_open(NULL, NULL), -EINVAL);
    REQUIRE(pthread_create(&thread, NULL, fail_a_call, NULL) == 0);
    pthread_join(thread, NULL);
    CHECK_CONTAINS(mss_last_error(), "the place for the sampler");
}

static int exit_code_of(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : -1;
}

TEST(a_forked_child_is_refused_and_the_parent_goes_on)
{
    cpu_sampler *sampler = open_with_every_output();
    cpu_sampler_util util = {.size = sizeof util};

    REQUIRE(cpu_sampler_start(sampler) == 0);
    for (int i = 0; i < 10; i++) {
        wait_for_samples(sampler, 1);
        pid_t child = fork();
        if (child == 0)
            _exit(cpu_sampler_get_util(sampler, "tree", 0, 0, INT64_MAX, &util) != -ECHILD ||
                  cpu_sampler_add_op(sampler, 1, "a") != -ECHILD ||
                  cpu_sampler_stop(sampler) != -ECHILD || cpu_sampler_close(sampler) != 0);
        CHECK_INT(exit_code_of(child), 0);
    }
    CHECK_INT(cpu_sampler_close(sampler), 0);
    REQUIRE(mss_recording_open(scratch_path("run.mss"), &sampler) == 0);
    CHECK_INT(summary_of(sampler, "losses.damaged_chunks"), 0);
    CHECK(summary_of(sampler, "samples") > 10);
    cpu_sampler_close(sampler);
}

/* The parent has no thread at the fork, since a sanitizer's locks may not survive one. */
TEST(a_forked_child_can_open_its_own_sampler)
{
    cpu_sampler *parents = open_by_hand(NULL);
    cpu_sampler_process_memory memory = {.size = sizeof memory};
    cpu_sampler *own;

    REQUIRE(cpu_sampler_sample_now(parents) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(cpu_sampler_open(NULL, &own) || cpu_sampler_sample_now(own) ||
              cpu_sampler_get_process_memory(own, getpid(), 0, INT64_MAX, &memory) ||
              cpu_sampler_close(own));
    CHECK_INT(exit_code_of(child), 0);
    cpu_sampler_close(parents);
}

static int inheritable_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 4096; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}

TEST(descriptors_close_on_exec_and_nothing_is_left_after_close)
{
    int descriptors = faults_open_descriptors();
    int inheritable = inheritable_descriptors();
    cpu_sampler *sampler = open_with_every_output();

    cpu_sampler_close(sampler);
    int64_t held = faults_held_allocations();
    sampler = open_with((cpu_sampler_options){.config_path = scratch_path("config.yaml")});
    REQUIRE(cpu_sampler_start(sampler) == 0);
    wait_for_samples(sampler, 30);
    CHECK(faults_open_descriptors() > descriptors + 3);
    CHECK_INT(inheritable_descriptors(), inheritable);
    CHECK_INT(cpu_sampler_close(sampler), 0);
    CHECK_INT(faults_open_descriptors(), descriptors);
    CHECK_INT(faults_held_allocations(), held + 1); /* the scratch path */
}

static void *wait_at(void *barrier)
{
    pthread_barrier_wait(barrier);
    return NULL;
}

TEST(several_samplers_of_many_threads_leave_the_host_most_of_a_low_descriptor_limit)
{
    enum { LIMIT = 64, THREADS = 100, SAMPLERS = 3 };
    cpu_sampler *samplers[SAMPLERS];
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;
    struct rlimit before;

    REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, wait_at, &barrier) == 0);
    int descriptors = faults_open_descriptors();
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, before.rlim_max}) == 0);
    for (size_t i = 0; i < SAMPLERS; i++) {
        samplers[i] = open_by_hand(NULL);
        CHECK(cpu_sampler_sample_now(samplers[i]) == 0 && cpu_sampler_sample_now(samplers[i]) == 0);
        CHECK(latest_of(samplers[i], "tree", 0, "threads") > THREADS);
        CHECK_INT(summary_of(samplers[i], "losses.unreadable_tasks"), 0);
    }
    CHECK(faults_open_descriptors() - descriptors <= LIMIT / 4 + 2 * SAMPLERS);
    setrlimit(RLIMIT_NOFILE, &before);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SAMPLERS; i++)
        cpu_sampler_close(samplers[i]);
    pthread_barrier_destroy(&barrier);
}

TEST(a_host_that_runs_out_of_descriptors_keeps_its_sampler)
{
    cpu_sampler *sampler = open_by_hand(NULL);
    struct rlimit before;

    REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0 && cpu_sampler_sample_now(sampler) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}) == 0);
    burn(20 * MS);
    int status = cpu_sampler_sample_now(sampler);
    setrlimit(RLIMIT_NOFILE, &before);
    CHECK(status == 0 && cpu_sampler_sample_now(sampler) == 0);
    CHECK_NEAR(latest_of(sampler, "tree", 0, "processes"), 1, 0);
    CHECK(summary_of(sampler, "cpu.total_s") >= 19000);
    cpu_sampler_close(sampler);
}

TEST(signals_and_locale_stay_the_hosts)
{
    struct sigaction actions[NSIG] = {0};
    sigset_t before, after, user;

    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &actions[number]);
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    const char *locale = setlocale(LC_ALL, "C.UTF-8") ? "C.UTF-8" : "C";
    cpu_sampler *sampler = open_with_every_output();
    REQUIRE(cpu_sampler_start(sampler) == 0);
    wait_for_samples(sampler, 40);

    /* It would end the process, if a thread of the library's took it. */
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &user, &after);
    kill(getpid(), SIGUSR1);
    wait_for_samples(sampler, 2);
    CHECK_INT(sigtimedwait(&user, NULL, &(struct timespec){0}), SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now = {0};
        sigaction(number, NULL, &now);
        CHECK(now.sa_handler == actions[number].sa_handler &&
              sigismember(&after, number) == sigismember(&before, number));
    }
    cpu_sampler_close(sampler);
    CHECK_TEXT(setlocale(LC_ALL, NULL), locale);
    setlocale(LC_ALL, "C");
}
