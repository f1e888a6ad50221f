/* Processes and threads, from a fake proc root. */
#include <math.h>

#include <unistd.h>

#include "analysis/summary.h"
#include "tests/unit/rig.h"

static double highest(struct values values)
{
    double most = 0;
    for (size_t i = 0; i < values.count; i++)
        most = values.at[i] > most ? values.at[i] : most;
    return most;
}

static size_t entities_with_id(const struct rig *rig, enum scope scope, int id)
{
    const struct store *store = &rig->live->rings->store;
    size_t count = 0;

    LIST_EACH (struct entity, entity, &store->living, link)
        count += entity->is.scope == scope && entity->is.id == id;
    LIST_EACH (struct entity, entity, &store->ended, link)
        count += entity->is.scope == scope && entity->is.id == id;
    return count;
}

static void check_reuse(enum scope scope, int64_t second_ms)
{
    struct fake_task *job = fake_proc_create(0);
    struct rig rig;

    rig_start(&rig, "");
    struct fake_task *task =
        scope == SCOPE_THREAD ? fake_thread(job, 200, "old") : fake_fork(job, 200, "old");
    fake_run(task, 50 * MS, 0);
    rig_tick(&rig);
    fake_exit(task);
    task = scope == SCOPE_THREAD ? fake_thread(job, 200, "new") : fake_fork(job, 200, "new");
    fake_run(task, second_ms * MS, 0);
    rig_tick(&rig);
    rig_tick(&rig);
    rig_finish(&rig);
    CHECK_INT(entities_with_id(&rig, scope, 200), 2);
    CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), (50 + second_ms) * 1000);
    CHECK_NEAR(highest(series_of(&rig.handle, scope_names[scope], 200, "cpu.total")),
               max64(50, second_ms), 0);
    rig_close(&rig);
}

TEST(a_reused_pid_starts_a_new_series_and_each_counts_once)
{
    check_reuse(SCOPE_PROCESS, 20);
    check_reuse(SCOPE_PROCESS, 80);
}

TEST(a_reused_tid_starts_a_new_series_and_each_counts_once)
{
    check_reuse(SCOPE_THREAD, 20);
    check_reuse(SCOPE_THREAD, 80);
}

TEST(a_spinner_that_the_kernel_books_in_lumps_reads_steady_and_loses_nothing)
{
    static const int64_t kernel_ticks_ms[] = {4, 10, 20};

    for (size_t i = 0; i < COUNT_OF(kernel_ticks_ms); i++) {
        struct fake_task *job = fake_proc_create(0);
        int64_t lump_ms = kernel_ticks_ms[i];
        struct rig rig;

        rig_start(&rig, "interval: 10ms");
        for (int64_t ms = 10; ms <= 400; ms += 10) {
            fake_run(job, ms / lump_ms * lump_ms * MS - job->run_ns, 0);
            ms < 400 ? rig_tick(&rig) : (void)rig_finish(&rig);
        }
        struct values cpu = series_of(&rig.handle, "thread", FAKE_PID, "cpu.total");
        for (size_t sample = 1; sample < cpu.count; sample++)
            CHECK_NEAR(cpu.at[sample], 100, 0);
        CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), 400000);
        rig_close(&rig);
    }
}

TEST(a_starved_thread_reads_as_queued_for_the_whole_wait)
{
    struct fake_task *job = fake_proc_create(0);
    struct rig rig;

    rig_start(&rig, "");
    fake_run(job, 100 * MS, 0);
    for (int i = 0; i < 6; i++)
        rig_tick(&rig);
    fake_run(job, 60 * MS, 540 * MS); /* the kernel books a wait when it ends */
    rig_tick(&rig);
    struct values run = series_of(&rig.handle, "thread", FAKE_PID, "cpu.total");
    struct values wait = series_of(&rig.handle, "thread", FAKE_PID, "cpu.wait");
    struct values tree = series_of(&rig.handle, "tree", 0, "cpu.wait");
    CHECK_INT(run.count, 8);
    for (size_t i = 1; i < run.count; i++) {
        CHECK_NEAR(run.at[i] + wait.at[i], 100, 0);
        CHECK_NEAR(tree.at[i], wait.at[i], 0);
    }
    CHECK_INT(summary_of(&rig.handle, "cpu.wait_s"), 540000);
    rig_close(&rig);
}

TEST(long_lists_of_threads_and_children_are_read_to_their_ends)
{
    enum { THREADS = 600, FIRST_ID = 4000000 }; /* more than one read of the folder gives */
    struct fake_task *job = fake_proc_create(0);
    struct buffer exited = {0};
    struct rig rig;

    for (int i = 0; i < THREADS; i++)
        fake_thread(job, FIRST_ID + i, "pool");
    struct fake_task *child = fake_fork(job, 200, "last");
    for (int pid = 3000000; pid < 3002000; pid++)
        buffer_printf(&exited, "%d ", pid);
    fake_proc_write("100/task/100/children", "%s200 ", buffer_text(&exited));
    buffer_free(&exited);
    rig_start(&rig, "");
    fake_run(child, 30 * MS, 0);
    rig_tick(&rig);
    CHECK_NEAR(latest_of(&rig.handle, "tree", 0, "threads"), THREADS + 2, 0);
    CHECK_NEAR(latest_of(&rig.handle, "process", 200, "cpu.total"), 30, 0);
    CHECK_INT(summary_of(&rig.handle, "losses.unreadable_tasks"), 0);
    rig_close(&rig);
}

TEST(without_schedstat_cpu_comes_from_clock_ticks_and_wait_is_null)
{
    struct fake_task *job = fake_proc_create(NO_SCHEDSTAT);
    cpu_sampler_util util = {.size = sizeof util};
    struct rig rig;

    rig_start(&rig, "operators: [{name: main, id: 3, match: {thread: job}}]");
    fake_run(job, 40 * MS, 30 * MS);
    rig_tick(&rig);
    REQUIRE(cpu_sampler_get_op_util(&rig.handle, 3, 0, INT64_MAX, &util) == 0);
    CHECK_NEAR(util.total_percent, 40, 0);
    CHECK(isnan(util.wait_percent));
    CHECK(isnan(latest_of(&rig.handle, "thread", FAKE_PID, "cpu.wait")));
    CHECK(isnan(latest_of(&rig.handle, "process", FAKE_PID, "cpu.wait")));
    CHECK_INT(summary_of(&rig.handle, "cpu.wait_s"), UNKNOWN);
    CHECK_INT(rig_warnings.count, 1);
    CHECK_CONTAINS(rig_warnings.last, "schedstat");
    rig_close(&rig);
}

TEST(without_children_files_descendants_are_found_and_strangers_are_not)
{
    struct fake_task *job = fake_proc_create(NO_CHILDREN);
    struct rig rig;

    rig_start(&rig, "");
    fake_run(fake_fork(fake_fork(job, 300, "child"), 200, "grandchild"), 30 * MS, 0);
    fake_run(fake_fork(NULL, 400, "stranger"), 50 * MS, 0);
    rig_tick(&rig);
    CHECK_NEAR(latest_of(&rig.handle, "tree", 0, "processes"), 3, 0);
    CHECK_NEAR(latest_of(&rig.handle, "tree", 0, "cpu.total"), 30, 0);
    rig_close(&rig);
}

TEST(shared_pages_count_once_and_without_a_rollup_pss_is_null)
{
    for (unsigned lacks = 0; lacks <= NO_SMAPS_ROLLUP; lacks += NO_SMAPS_ROLLUP) {
        cpu_sampler_process_memory memory = {.size = sizeof memory};
        struct rig rig;

        fake_fork(fake_proc_create(lacks), 200, "child");
        rig_start(&rig, "");
        for (int i = 0; i < 12; i++)
            rig_tick(&rig);
        REQUIRE(cpu_sampler_get_process_memory(&rig.handle, 0, rig.now_ns - 1, rig.now_ns,
                                               &memory) == 0);
        CHECK_INT(memory.vss_bytes, 32 * MIB);
        CHECK_INT(memory.rss_bytes, 16 * MIB);
        CHECK_INT(memory.pss_bytes, lacks ? UNKNOWN : 12 * MIB);
        CHECK_INT(memory.private_bytes, lacks ? UNKNOWN : 8 * MIB);
        CHECK_INT(memory.peak_bytes, lacks ? 16 * MIB : 12 * MIB);
        CHECK_INT(rig_warnings.count, lacks != 0);
        rig_close(&rig);
    }
}

TEST(names_that_never_repeat_make_a_bounded_number_of_operators)
{
    struct fake_task *job = fake_proc_create(0);
    struct fake_task *threads[20];
    struct summary summary;
    struct rig rig;

    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = fake_thread(job, 200 + (int)i, "job");
    rig_start(&rig, "");
    for (size_t names = 0; names < 2400; rig_tick(&rig)) {
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            snprintf(threads[i]->name, sizeof threads[i]->name, "n%zuz", names++);
            fake_run(threads[i], MS, 0);
        }
    }
    rig_finish(&rig);
    REQUIRE(summary_make(&summary, &rig.live->rings->store) == 0);
    const struct row *row = summary_find_row(&summary, BOOK_OPERATORS, "(other names)");
    REQUIRE(row);
    CHECK(summary.values[F_LOSSES_FOLDED_OPERATORS] >= 250);
    CHECK_INT(*row_total(row, M_CPU_TOTAL), summary.values[F_LOSSES_FOLDED_OPERATORS] * 1000);
    CHECK_INT(summary.values[F_CPU_TOTAL_S], 2400 * 1000);
    summary_free(&summary);
    rig_close(&rig);
}

TEST(a_storm_of_brief_processes_goes_unlisted_and_one_that_lasts_is_found)
{
    struct fake_task *job = fake_proc_create(0);
    struct fake_task *wave[20];
    struct rig rig;
    int pid = 200;

    rig_start(&rig, "{pss: off}");
    while (pid < 5000 && summary_of(&rig.handle, "losses.unlisted_tasks") < 100) {
        for (size_t i = 0; i < COUNT_OF(wave); i++)
            fake_run(wave[i] = fake_fork(job, pid++, "brief"), 10 * MS, 0);
        rig_tick(&rig);
        for (size_t i = 0; i < COUNT_OF(wave); i++)
            fake_exit(wave[i]);
    }
    CHECK(pid > 2200 && pid < 5000);
    fake_fork(job, pid, "lasting");
    for (int tick = 0; tick < 7; tick++)
        rig_tick(&rig);
    rig_finish(&rig);
    CHECK_INT(entities_with_id(&rig, SCOPE_PROCESS, pid), 1);
    CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), (int64_t)(pid - 200) * 10000);
    rig_close(&rig);
}

TEST(without_statm_memory_comes_from_stat_and_failing_that_is_null)
{
    static const char *const sizes[] = {"0 0", "81920000 300"};
    struct rig rig;

    for (int has_sizes = 0; has_sizes <= 1; has_sizes++) {
        fake_proc_create(0);
        fake_proc_write("100/statm", "%s", "");
        fake_proc_write("100/stat",
                        "100 (job) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 1 %s 0 0 0 4096 0\n",
                        sizes[has_sizes]);
        rig_start(&rig, "");
        rig_finish(&rig);
        CHECK_INT(summary_of(&rig.handle, "memory.peak_bytes"),
                  has_sizes ? 300 * sysconf(_SC_PAGESIZE) : UNKNOWN);
        rig_close(&rig);
    }
}

static void check_late_name(const char *name, const char *operator_name)
{
    struct fake_task *job = fake_proc_create(0);
    struct summary summary;
    struct rig rig;

    rig_start(&rig, "operators: [{name: main, match: {main_thread: true}}]");
    struct fake_task *thread = fake_thread(job, 200, "job");
    fake_run(thread, MS / 10, 0);
    rig_tick(&rig);
    snprintf(thread->name, sizeof thread->name, "%s", name);
    fake_run(thread, MS / 10, 0);
    rig_tick(&rig);
    rig_tick(&rig);
    REQUIRE(summary_make(&summary, &rig.live->rings->store) == 0);
    const struct row *row = summary_find_row(&summary, BOOK_OPERATORS, operator_name);
    REQUIRE(row);
    CHECK_INT(*row_total(row, M_CPU_TOTAL), 200);
    CHECK_INT(summary.ledger.pages[BOOK_OPERATORS].count, 2);
    summary_free(&summary);
    rig_close(&rig);
}

TEST(a_thread_seen_before_it_names_itself_leaves_no_operator_behind)
{
    check_late_name("decode-1", "decode");
}

TEST(a_thread_that_never_names_itself_goes_with_its_process_and_loses_nothing)
{
    check_late_name("job", "job");
}
