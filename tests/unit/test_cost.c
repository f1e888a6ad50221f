/* The work of a tick on real threads, counted rather than timed. */
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "base/thread.h"
#include "sampler/source.h"
#include "tests/unit/faults.h"
#include "tests/unit/library.h"

enum { SLEEPERS_MAX = 200, ACTIVE = 16, TICKS = 41, SETTLING_TICKS = 25 };

static struct sleeper {
    pthread_t thread;
    sem_t wake;
    int tid;
    bool must_end;
} sleepers[SLEEPERS_MAX];
static sem_t has_run;

static void *sleep_and_run(void *argument)
{
    struct sleeper *self = argument;

    for (self->tid = gettid(); !self->must_end; sem_wait(&self->wake)) {
        burn(20 * NS_PER_US);
        sem_post(&has_run);
    }
    return NULL;
}

static void start_sleepers(int count)
{
    sem_init(&has_run, 0, 0);
    for (struct sleeper *each = sleepers; each < sleepers + count; each++) {
        *each = (struct sleeper){0};
        sem_init(&each->wake, 0, 0);
        REQUIRE(thread_start(&each->thread, "sleeper", sleep_and_run, each) == 0);
        sem_wait(&has_run);
    }
}

static void end_sleepers(int count)
{
    for (struct sleeper *each = sleepers; each < sleepers + count; each++) {
        each->must_end = true;
        sem_post(&each->wake);
        pthread_join(each->thread, NULL);
    }
}

static void run_once(int first, int count)
{
    for (int i = first; i < first + count; i++)
        sem_post(&sleepers[i].wake);
    for (int i = 0; i < count; i++)
        sem_wait(&has_run);
    nap(NS_PER_MS); /* for them to be asleep again */
}

static int64_t reads_of_a_tick(cpu_sampler *sampler)
{
    const struct proc_files *files = &sampler_tick(sampler->live->sampler)->files;
    int64_t before = files->reads + files->opens;

    REQUIRE(cpu_sampler_sample_now(sampler) == 0);
    return files->reads + files->opens - before;
}

static int compare(const void *a, const void *b)
{
    return (int)(*(const int64_t *)a - *(const int64_t *)b);
}

/* The lower quartile leaves out the reads that are due once a second, and a busy machine's. */
static int64_t usual_reads(int count, void (*before_each)(void))
{
    int64_t reads[TICKS];

    start_sleepers(count);
    cpu_sampler *sampler = open_by_hand(NULL);
    for (int tick = -SETTLING_TICKS; tick < TICKS; tick++) {
        if (before_each)
            before_each();
        run_once(0, ACTIVE);
        reads[max64(0, tick)] = reads_of_a_tick(sampler);
    }
    cpu_sampler_close(sampler);
    end_sleepers(count);
    qsort(reads, TICKS, sizeof *reads, compare);
    return reads[TICKS / 4];
}

TEST(a_tick_reads_the_threads_that_ran_and_no_idle_one)
{
    int64_t reads = usual_reads(SLEEPERS_MAX, NULL);

    CHECK(reads >= ACTIVE);
    CHECK(reads <= 2 * ACTIVE + 16);
}

static int stranger_orders[2], stranger_answers[2];

static void have_a_stranger_fork(void)
{
    char byte = 0;
    REQUIRE(write(stranger_orders[1], &byte, 1) == 1 && read(stranger_answers[0], &byte, 1) == 1);
}

static _Noreturn void fork_on_order(void)
{
    close(stranger_orders[1]);
    for (char byte;
         read(stranger_orders[0], &byte, 1) == 1 && write(stranger_answers[1], &byte, 1) == 1;) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
    _exit(0);
}

TEST(forks_outside_the_tree_cost_no_read_per_running_thread)
{
    REQUIRE(pipe(stranger_orders) == 0 && pipe(stranger_answers) == 0);
    int parent = fork();
    if (parent == 0 && fork() == 0)
        fork_on_order();
    if (parent == 0)
        _exit(0);
    waitpid(parent, NULL, 0);

    int64_t quiet = usual_reads(ACTIVE, NULL);
    CHECK(usual_reads(ACTIVE, have_a_stranger_fork) < quiet + ACTIVE);
    for (int i = 0; i < 2; i++) {
        close(stranger_orders[i]);
        close(stranger_answers[i]);
    }
}

TEST(a_thread_that_wakes_is_seen_in_that_same_sample)
{
    start_sleepers(SLEEPERS_MAX);
    cpu_sampler *sampler = open_by_hand(NULL);
    cpu_sampler_sample_now(sampler);
    for (int i = 0; i < SLEEPERS_MAX; i += 13) {
        cpu_sampler_util util = {.size = sizeof util};
        int64_t start_ns = mss_now_ns();
        run_once(i, 1);
        cpu_sampler_sample_now(sampler);
        CHECK_INT(
            cpu_sampler_get_util(sampler, "thread", sleepers[i].tid, start_ns, INT64_MAX, &util),
            0);
        CHECK_INT(util.samples, 1);
        CHECK(used_ns(&util) >= 15 * NS_PER_US);
    }
    cpu_sampler_close(sampler);
    end_sleepers(SLEEPERS_MAX);
}

static int count_allocating_ticks(cpu_sampler *sampler, int ticks)
{
    int count = 0;

    while (ticks--) {
        run_once(0, 2);
        int64_t before = faults_calls(FAULT_ALLOCATION);
        cpu_sampler_sample_now(sampler);
        count += faults_calls(FAULT_ALLOCATION) != before;
    }
    return count;
}

/* A column that seldom changes takes its blocks late, as the machine's do when it gets busy. */
TEST(once_the_rings_are_full_a_tick_allocates_nothing)
{
    enum { CAPACITY = 8, ROUND_TICKS = 100, ROUNDS_MAX = 20, LATE_TICKS_MAX = ROUND_TICKS / 5 };
    int allocating_ticks = ROUND_TICKS;

    start_sleepers(ACTIVE);
    cpu_sampler *sampler = open_with((cpu_sampler_options){.capacity = CAPACITY});
    for (int round = 0; round < ROUNDS_MAX && allocating_ticks > LATE_TICKS_MAX; round++) {
        allocating_ticks = count_allocating_ticks(sampler, ROUND_TICKS);
    }
    CHECK(allocating_ticks <= LATE_TICKS_MAX);
    cpu_sampler_close(sampler);
    end_sleepers(ACTIVE);
}
