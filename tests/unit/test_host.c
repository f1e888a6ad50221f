/* The machine's figures, from a fake proc root. */
#include <errno.h>
#include <math.h>

#include "tests/unit/rig.h"

static double system_now(struct rig *rig, const char *metric)
{
    return latest_of(&rig->handle, "system", 0, metric);
}

TEST(shares_add_up_when_a_counter_falls_or_overlaps_another)
{
    static const struct {
        const char *ticks;
        double user, system, iowait, idle, steal;
    } steps[] = {
        {"150 0 0 150 95 0 0 0 0 0", 50, 0, 0, 50, 0},    /* iowait falls */
        {"190 10 0 200 95 0 0 0 40 10", 50, 0, 0, 50, 0}, /* guest time is in user and nice */
        {"190 10 10 240 105 5 5 30 40 10", 0, 20, 10, 40, 30},
        {"200 10 10 100 105 5 5 30 40 10", 100, 0, 0, 0, 0}, /* idle falls */
    };
    struct rig rig;

    fake_proc_create(0);
    fake_proc_write("stat", "cpu  100 0 0 100 100 0 0 0 0 0\n");
    rig_start(&rig, "");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        cpu_sampler_system_util util = {.size = sizeof util};
        fake_proc_write("stat", "cpu  %s\n", steps[i].ticks);
        rig_tick(&rig);
        REQUIRE(cpu_sampler_get_system_util(&rig.handle, rig.now_ns - 1, rig.now_ns, &util) == 0);
        CHECK_NEAR(util.user_percent, steps[i].user, 0);
        CHECK_NEAR(util.system_percent, steps[i].system, 0);
        CHECK_NEAR(util.iowait_percent, steps[i].iowait, 0);
        CHECK_NEAR(util.idle_percent, steps[i].idle, 0);
        CHECK_NEAR(util.steal_percent, steps[i].steal, 0);
        CHECK_NEAR(system_now(&rig, "cpu.total"), steps[i].user + steps[i].system, 0);
    }
    rig_close(&rig);
}

TEST(a_cpu_that_goes_offline_and_returns_makes_no_spike)
{
    /* The sum loses an offline CPU's idle time, and gets it back. */
    static const char *const files[] = {
        "cpu  2000 0 0 18000\ncpu0 1000 0 0 9000\ncpu1 1000 0 0 9000\n",
        "cpu  2010 0 0 18010\ncpu0 1005 0 0 9005\ncpu1 1005 0 0 9005\n",
        "cpu  2015 0 0 9010\ncpu0 1010 0 0 9010\n",
        "cpu  2020 0 0 9015\ncpu0 1015 0 0 9015\n",
        "cpu  2025 0 0 18040\ncpu0 1020 0 0 9020\ncpu1 1005 0 0 9020\n",
        "cpu  2035 0 0 18050\ncpu0 1025 0 0 9025\ncpu1 1010 0 0 9025\n",
    };
    struct rig rig;

    fake_proc_create(0);
    fake_proc_write("stat", "%s", files[0]);
    rig_start(&rig, "per_cpu: true");
    for (size_t i = 1; i < COUNT_OF(files); i++) {
        fake_proc_write("stat", "%s", files[i]);
        rig_tick(&rig);
        CHECK_NEAR(system_now(&rig, "cpu.total"), 50, 0);
        CHECK_NEAR(system_now(&rig, "cpu.online"), i == 2 || i == 3 ? 1 : 2, 0);
    }
    struct values second = series_of(&rig.handle, "cpu", 1, "cpu.total");
    CHECK(second.at[1] == 50 && second.at[5] == 50);
    CHECK(isnan(second.at[2]) && isnan(second.at[3]) && isnan(second.at[4]));
    rig_close(&rig);
}

/* CPU n is busy n % 101 percent of the time. */
static void write_large_stat(int cpus, int step)
{
    struct buffer lines = {0};
    int busy = 0;

    for (int cpu = 0; cpu < cpus; cpu++) {
        buffer_printf(&lines, "cpu%d %d 0 0 %d 0 0 0 0 0 0\n", cpu, step * (cpu % 101),
                      step * (100 - cpu % 101));
        busy += cpu % 101;
    }
    buffer_add_text(&lines, "intr");
    for (int i = 0; i < 20000; i++)
        buffer_add_text(&lines, " 0");
    fake_proc_write("stat", "cpu  %d 0 0 %d\n%s\nctxt %d\nprocs_running 900\n", step * busy,
                    step * (100 * cpus - busy), buffer_text(&lines), step * 500);
    buffer_free(&lines);
}

TEST(a_thousand_cpus_and_a_long_stat_file_are_read_whole)
{
    struct rig rig;

    fake_proc_create(0);
    write_large_stat(1010, 1);
    rig_start(&rig, "per_cpu: true");
    write_large_stat(1010, 2);
    rig_tick(&rig);
    CHECK_NEAR(system_now(&rig, "cpu.total"), 50, 0);
    CHECK_NEAR(system_now(&rig, "sched.switches"), 5000, 0);
    CHECK_NEAR(system_now(&rig, "sched.running"), 900, 0);
    CHECK_NEAR(latest_of(&rig.handle, "cpu", 1008, "cpu.total"), 99, 0);
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 1010 * 1000);
    rig_close(&rig);
}

TEST(single_cpus_have_no_series_unless_asked)
{
    cpu_sampler_series series = {.size = sizeof series};
    struct rig rig;

    fake_proc_create(0);
    rig_start(&rig, "");
    CHECK_INT(cpu_sampler_get_series(&rig.handle, "cpu", 0, "cpu.total", 0, INT64_MAX, &series),
              -ENOENT);
    rig_close(&rig);
}

TEST(an_all_zero_stat_gives_null_and_one_warning)
{
    struct rig rig;

    fake_proc_create(0);
    fake_proc_write("stat", "cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0\nctxt 0\nprocs_running 0\n");
    rig_start(&rig, "");
    rig_tick(&rig);
    rig_tick(&rig);
    CHECK(isnan(system_now(&rig, "cpu.total")) && isnan(system_now(&rig, "cpu.idle")));
    CHECK(isnan(system_now(&rig, "sched.switches")) && isnan(system_now(&rig, "sched.running")));
    CHECK_INT(summary_of(&rig.handle, "system.cpu_percent"), UNKNOWN);
    CHECK_INT(rig_warnings.count, 1);
    CHECK_CONTAINS(rig_warnings.last, "/proc/stat");
    rig_close(&rig);
}

TEST(available_memory_falls_back_to_a_flagged_estimate_and_then_to_null)
{
    struct rig rig;

    fake_proc_create(0);
    fake_proc_write("meminfo", "MemTotal: 1000 kB\nMemFree: 100 kB\nCached: 200 kB\n");
    rig_start(&rig, "");
    rig_tick(&rig);
    CHECK_NEAR(system_now(&rig, "memory.used"), 700 * KIB, 0);
    CHECK_INT(rig_warnings.count, 1);
    CHECK_CONTAINS(rig_warnings.last, "estimate");
    fake_proc_write("meminfo", "\n");
    rig_tick(&rig);
    CHECK(isnan(system_now(&rig, "memory.used")) && isnan(system_now(&rig, "memory.total")));
    rig_close(&rig);
}

TEST(pressure_is_spread_over_the_samples_between_its_readings)
{
    struct rig rig;

    fake_proc_create(0);
    fake_proc_write("pressure/cpu", "some avg10=0.00 total=7000000\n");
    rig_start(&rig, "");
    for (int tick = 1; tick <= 25; tick++) {
        fake_proc_write("pressure/cpu", "some avg10=0.00 total=%d\n", 7000000 + tick * 25000);
        tick < 25 ? rig_tick(&rig) : (void)rig_finish(&rig);
    }
    struct values stalled = series_of(&rig.handle, "system", 0, "pressure.cpu");
    CHECK_INT(stalled.count, 26);
    for (size_t i = 1; i < stalled.count; i++)
        CHECK_NEAR(stalled.at[i], 25, 0.01);
    CHECK_INT(summary_of(&rig.handle, "pressure.cpu_s"), 25 * 25000);
    CHECK_INT(summary_of(&rig.handle, "pressure.io_s"), UNKNOWN);
    rig_close(&rig);
}
