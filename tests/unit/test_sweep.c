/* The sparse sweep and the accounts, on the fake kernel. Seeded jobs start, end, exec, rename and
 * reuse ids at random, and every nanosecond that they run must be counted once. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/source.h"
#include "tests/unit/rig.h"
#include "tests/unit/seeded.h"

#define CONFIG "{pss: off, gpus: false}"

enum { TICKS = 60, SLEEPERS = 12, IDS_USED = 40, DEFAULT_SEEDS = 40 };
enum { THREADS = 1, EXECS = 2, FORKS = 4, ORPHANS = 8, RACES = 16, FEW_DESCRIPTORS = 32 };

static struct job {
    unsigned traits;
    uint64_t seed;
    int tick, races_left;
    bool is_reading, was_taken[KERNEL_IDS]; /* no id comes round within one read */
    int orphaned_until[KERNEL_IDS];         /* a tick */
} job;

static int64_t below(int64_t bound)
{
    return seeded_below(&job.seed, bound);
}

static struct kernel_task *any_thread(void)
{
    for (;;) {
        struct kernel_task *task = &kernel.tasks[below(IDS_USED)];
        if (task->process && !task->is_zombie)
            return task;
    }
}

/* Ids are few, so they soon come round. The time that each step takes keeps their starts apart. */
static void start_task(struct kernel_task *creator, bool is_process)
{
    int place = (int)below(IDS_USED);

    if (!kernel.tasks[place].process && !(job.is_reading && job.was_taken[place]))
        kernel_run(is_process ? kernel_fork(creator, place) : kernel_start_thread(creator, place),
                   (1 + below(500)) * NS_PER_US);
}

static bool is_child(const struct kernel_task *task, const struct kernel_task *process)
{
    return task->process && task->parent && task->parent->process == process;
}

static bool may_end(const struct kernel_task *process)
{
    EACH_TASK (task)
        if (is_child(task, process) && (task->is_zombie || !(job.traits & ORPHANS)))
            return false;
    return job.tick >= job.orphaned_until[process - kernel.tasks];
}

/* A thread must run to die. */
static void wake_all(const struct kernel_task *process)
{
    EACH_TASK (task)
        if (task->process == process)
            kernel_run(task, NS_PER_US);
}

static void exec(struct kernel_task *thread, const char *name)
{
    wake_all(thread->process);
    kernel_exec(thread, name);
}

/* A parent's totals are cut to clock ticks, so a child runs on to a whole one. */
static void end_process(struct kernel_task *process)
{
    int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK), ns = process->exited_ns;

    wake_all(process);
    EACH_TASK (task)
        ns += task->process == process ? task->run_ns : 0;
    kernel_run(process, tick_ns - ns % tick_ns);
    EACH_TASK (task)
        if (is_child(task, process))
            job.orphaned_until[task - kernel.tasks] = job.tick + 2;
    kernel_exit(process);
}

static void reap_some(int64_t one_in)
{
    EACH_TASK (task) {
        if (task->process && task->is_zombie && below(one_in) == 0) {
            kernel_run(task->parent, NS_PER_US);
            kernel_reap(task);
        }
    }
}

/* docs/limits.md lists the two things that never happen here: an exec from a side thread in a
 * process that runs on while it is read, and an orphan that ends before a sample sees it adopted.
 */
static void step(void)
{
    struct kernel_task *thread = any_thread();
    int64_t choice = below(20);
    char name[16];

    kernel.now_ns += 11 * MS;
    snprintf(name, sizeof name, "task%c", (char)('a' + below(5)));
    kernel_run(thread, (1 + below(5000)) * NS_PER_US);
    if (choice < 4 && job.traits & THREADS)
        start_task(thread, false);
    else if (choice >= 4 && choice < 6 && job.traits & FORKS)
        start_task(thread, true);
    else if (choice == 6 && job.traits & EXECS && below(3) == 0 &&
             !(job.traits & RACES && thread != thread->process))
        exec(thread, name);
    else if (choice == 7)
        memcpy(thread->name, name, sizeof name);
    else if (choice >= 16 && thread != thread->process)
        kernel_exit(thread);
    else if (choice >= 16 && thread != kernel.tasks && may_end(thread))
        end_process(thread);
    reap_some(4);
}

static void race(void)
{
    if (job.is_reading && job.races_left && below(16) == 0) {
        job.races_left--;
        step();
    }
}

static int64_t total_of(const struct store *store, enum scope scope)
{
    int64_t us = 0;

    LIST_EACH (struct entity, entity, &store->living, link)
        us += entity->is.scope == scope ? entity_total(entity, M_CPU_TOTAL) : 0;
    LIST_EACH (struct entity, entity, &store->ended, link)
        us += entity->is.scope == scope ? entity_total(entity, M_CPU_TOTAL) : 0;
    return us;
}

static int64_t living_threads(void)
{
    int64_t count = 0;

    EACH_TASK (task)
        count += task->process && !task->is_zombie;
    return count;
}

static bool check_totals(struct rig *rig)
{
    const struct store *store = &rig->live->rings->store;
    int64_t tree_us = total_of(store, SCOPE_TREE);
    int64_t named_us = tree_us - summary_of(&rig->handle, "cpu.unattributed_s");

    /* The store holds whole microseconds, so each task that ends may lose a part of one. */
    return CHECK(tree_us * NS_PER_US <= kernel.cpu_ns) &&
           CHECK(kernel.cpu_ns / NS_PER_US - tree_us <= kernel.forks) &&
           CHECK_INT(total_of(store, SCOPE_PROCESS), named_us) &&
           CHECK_INT(total_of(store, SCOPE_OPERATOR), named_us) &&
           CHECK(total_of(store, SCOPE_THREAD) <= named_us) &&
           CHECK_NEAR(latest_of(&rig->handle, "tree", 0, "threads"), living_threads(), 0);
}

static bool play(unsigned traits, uint64_t seed)
{
    struct kernel_task *root = kernel_boot(RIG_START_NS);
    struct rig rig;

    job = (struct job){traits, seed};
    for (int i = 1; i <= SLEEPERS; i++)
        kernel_start_thread(root, i);
    rig_open_on_kernel(&rig, CONFIG);
    if (traits & FEW_DESCRIPTORS)
        sampler_tick(rig.live->sampler)->files.budget = 6;
    REQUIRE(live_start(rig.live, rig.now_ns) == 0);
    kernel.before_call = race;
    for (; job.tick < TICKS; job.tick++) {
        kernel.now_ns = max64(kernel.now_ns, rig.now_ns);
        for (int64_t steps = below(7); steps > 0; steps--)
            step();
        job.races_left = traits & RACES ? 3 : 0;
        EACH_TASK (task)
            job.was_taken[task - kernel.tasks] = task->process;
        job.is_reading = true;
        rig_tick(&rig);
        job.is_reading = false;
    }
    reap_some(1);
    for (int tick = 0; tick < 3; tick++)
        rig_tick(&rig);
    rig_finish(&rig);
    bool holds = check_totals(&rig);
    rig_close(&rig);
    return CHECK_INT(kernel.open_files, 0) && holds;
}

static void play_seeds(unsigned traits)
{
    const char *wanted = getenv("MSSAMPLE_SEEDS");
    int failed = 0;

    for (long seed = 1; seed <= (wanted ? strtol(wanted, NULL, 10) : DEFAULT_SEEDS); seed++)
        if (!play(traits, (uint64_t)seed) && ++failed <= 3)
            printf("    with traits %u and seed %ld\n", traits, seed);
}

TEST(threads_that_come_and_go_are_counted_once)
{
    play_seeds(THREADS);
    play_seeds(THREADS | RACES);
}

TEST(an_exec_from_any_thread_is_counted_once)
{
    play_seeds(THREADS | EXECS);
    play_seeds(THREADS | EXECS | RACES);
}

TEST(children_are_counted_once_whether_or_not_they_were_seen)
{
    play_seeds(THREADS | EXECS | FORKS);
    play_seeds(THREADS | EXECS | FORKS | RACES);
}

TEST(orphans_are_counted_once)
{
    play_seeds(THREADS | EXECS | FORKS | ORPHANS);
    play_seeds(THREADS | EXECS | FORKS | ORPHANS | RACES);
}

TEST(with_few_descriptors_reused_ids_are_still_told_apart)
{
    play_seeds(THREADS | FEW_DESCRIPTORS);
    play_seeds(THREADS | EXECS | FORKS | FEW_DESCRIPTORS);
}

static int64_t reads_of_a_tick(struct rig *rig)
{
    const struct proc_files *files = &sampler_tick(rig->live->sampler)->files;
    int64_t before = files->reads + files->opens;

    rig_tick(rig);
    return files->reads + files->opens - before;
}

/* The fewest over some ticks, which leaves out the reads that are due once a second. */
static int64_t reads_beside_sleepers(int sleepers)
{
    struct kernel_task *root = kernel_boot(RIG_START_NS);
    int64_t least = INT64_MAX;
    struct rig rig;

    for (int i = 1; i <= sleepers; i++)
        kernel_run(kernel_start_thread(root, i), MS);
    rig_open_on_kernel(&rig, CONFIG);
    REQUIRE(live_start(rig.live, rig.now_ns) == 0);
    for (int tick = 0; tick < 15; tick++) {
        kernel_run(&kernel.tasks[7], MS);
        least = min64(least, reads_of_a_tick(&rig));
    }
    CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), 15000);
    kernel_run(&kernel.tasks[sleepers], 3 * MS);
    rig_tick(&rig);
    CHECK_NEAR(latest_of(&rig.handle, "thread", KERNEL_FIRST_ID + sleepers, "cpu.total"), 3, 0);
    rig_close(&rig);
    return least;
}

TEST(sleeping_threads_cost_no_read_and_one_that_wakes_is_found_at_once)
{
    CHECK_INT(reads_beside_sleepers(KERNEL_IDS - 1), reads_beside_sleepers(10));
}

enum { POOL = 300, LATE_TICKS = 4 };

static struct kernel_task *start_pool(struct rig *rig, const char *config)
{
    struct kernel_task *root = kernel_boot(RIG_START_NS);

    for (int i = 1; i <= POOL; i++)
        kernel_run(kernel_start_thread(root, i), MS);
    rig_open_on_kernel(rig, config);
    REQUIRE(live_start(rig->live, rig->now_ns) == 0);
    for (int tick = 0; tick < 3; tick++)
        rig_tick(rig);
    return root;
}

static int64_t thread_us(struct rig *rig, int place)
{
    return entity_total(store_find(&rig->live->rings->store, SCOPE_THREAD, KERNEL_FIRST_ID + place),
                        M_CPU_TOTAL);
}

TEST(a_large_pool_is_not_swept_at_every_tick_for_microseconds)
{
    enum { WAKES = 100, WAKE_US = 20 };
    int64_t reads = 0;
    struct rig rig;

    start_pool(&rig, CONFIG);
    for (int wake = 0; wake < WAKES; wake++) {
        kernel_run(&kernel.tasks[POOL - wake], WAKE_US * NS_PER_US); /* the last to be searched */
        reads += reads_of_a_tick(&rig);
        if (wake >= LATE_TICKS)
            CHECK_INT(thread_us(&rig, POOL - wake + LATE_TICKS), WAKE_US);
    }
    CHECK(reads < WAKES * POOL / 2);
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), (int64_t)WAKES * WAKE_US);
    rig_close(&rig);
}

static void start_putting_off(struct rig *rig)
{
    kernel_run(&kernel.tasks[POOL], NS_PER_US);
    rig_tick(rig);
    kernel_run(&kernel.tasks[POOL - 1], NS_PER_US);
    REQUIRE(reads_of_a_tick(rig) < POOL / 10);
}

TEST(a_millisecond_or_a_main_thread_is_never_put_off)
{
    struct rig rig;
    struct kernel_task *root = start_pool(&rig, CONFIG);

    start_putting_off(&rig);
    kernel_run(root, 5 * NS_PER_US);
    rig_tick(&rig);
    CHECK_INT(thread_us(&rig, 0), 5);
    rig_close(&rig);

    start_pool(&rig, CONFIG);
    start_putting_off(&rig);
    kernel_run(&kernel.tasks[POOL / 2], MS);
    rig_tick(&rig);
    CHECK_INT(thread_us(&rig, POOL / 2), 1000);
    rig_close(&rig);
}

TEST(a_child_of_a_thread_that_barely_ran_is_found_by_the_second_tick)
{
    struct rig rig;

    start_pool(&rig, CONFIG);
    kernel_run(&kernel.tasks[POOL], NS_PER_US);
    rig_tick(&rig);
    kernel_run(&kernel.tasks[POOL / 2], NS_PER_US);
    kernel_fork(&kernel.tasks[POOL / 2], POOL + 1);
    rig_tick(&rig);
    rig_tick(&rig);
    CHECK_NEAR(latest_of(&rig.handle, "tree", 0, "processes"), 2, 0);
    rig_close(&rig);
}

/* Beyond the rings' own memory, which they take as they first fill. */
TEST(a_steady_tick_allocates_nothing_and_reads_little_more_than_it_must)
{
    enum { ACTIVE = 20, FILLING_TICKS = 3000, STEADY_TICKS = 1000 };
    enum { NEEDED_READS = ACTIVE + 4 }; /* the clock, statm, and the machine's two files */
    int64_t reads = 0, allocations = 0;
    struct rig rig;

    start_pool(&rig, "{pss: off, gpus: false, capacity: 50, output: '@/run.mss'}");
    for (int tick = -FILLING_TICKS; tick < STEADY_TICKS; tick++) {
        if (tick == 0) {
            reads = 0;
            allocations = faults_calls(FAULT_ALLOCATION);
        }
        for (int i = 1; i <= ACTIVE; i++)
            kernel_run(&kernel.tasks[i], 100 * NS_PER_US);
        reads += reads_of_a_tick(&rig);
    }
    CHECK_INT(faults_calls(FAULT_ALLOCATION) - allocations, 0);
    CHECK(reads >= (int64_t)STEADY_TICKS * NEEDED_READS);
    CHECK(reads <= (int64_t)STEADY_TICKS * NEEDED_READS * 5 / 4);
    rig_close(&rig);
}
