#include "tests/unit/rig.h"
#include "tests/unit/seeded.h"

TEST(lateness_never_shifts_the_grid_and_every_tick_is_taken_or_counted)
{
    struct grid grid = grid_after(7, 100 * MS);
    int64_t taken = 0, missed = 0;
    uint64_t seed = 1;

    for (int i = 0; i < 2000; i++) {
        REQUIRE(!grid_advance(&grid, grid.next_ns - 1, &missed));
        int64_t now = grid.next_ns + seeded_below(&seed, i % 10 ? 10 * MS : 900 * MS);
        taken += grid_advance(&grid, now, &missed);
        REQUIRE(grid.next_ns > now && grid.next_ns % (100 * MS) == 7);
        REQUIRE(taken + missed == (now - 7) / (100 * MS));
    }
    CHECK(taken > 1800);
}

TEST(a_sampler_that_is_always_late_still_samples)
{
    struct grid grid = grid_after(0, 100 * MS);
    int64_t taken = 0, missed = 0;

    for (int i = 0; i < 100; i++)
        taken += grid_advance(&grid, grid.next_ns + 90 * MS, &missed);
    CHECK(taken == 50 && missed == 50);
}

TEST(a_pause_is_counted_and_followed_by_no_burst)
{
    static const int64_t expected_ms[] = {0, 100, 1200, 1300};
    cpu_sampler_series series = {.size = sizeof series};
    struct fake_task *job = fake_proc_create(0);
    struct rig rig;

    rig_start(&rig, "");
    rig_tick(&rig);
    fake_run(job, 1100 * MS, 0);
    live_advance(rig.live, RIG_START_NS + 1190 * MS);
    live_advance(rig.live, RIG_START_NS + 1191 * MS);
    rig_tick(&rig);
    rig_tick(&rig);
    CHECK_INT(summary_of(&rig.handle, "losses.missed_ticks"), 10);
    REQUIRE(cpu_sampler_get_series(&rig.handle, "tree", 0, "cpu.total", 0, INT64_MAX, &series) ==
            0);
    REQUIRE(series.count == COUNT_OF(expected_ms));
    for (size_t i = 0; i < series.count; i++)
        CHECK_INT(series.times_ns[i], RIG_START_NS + expected_ms[i] * MS);
    CHECK_NEAR(series.values[2], 100, 0);
    mss_series_free(&series);
    rig_close(&rig);
}

TEST(a_duration_ends_on_time_between_two_ticks)
{
    struct rig rig;

    fake_proc_create(0);
    for (rig_start(&rig, "duration: 250ms"); rig.live->is_sampling;)
        rig_tick(&rig);
    CHECK_INT(summary_of(&rig.handle, "wall_s"), 250000);
    CHECK_INT(summary_of(&rig.handle, "samples"), 4);
    CHECK_INT(summary_of(&rig.handle, "losses.missed_ticks"), 0);
    rig_close(&rig);
}

TEST(a_new_interval_starts_a_new_grid_and_misses_nothing)
{
    struct rig rig;

    fake_proc_create(0);
    rig_start(&rig, "interval: 1h");
    live_set_interval(rig.live, 50 * MS, RIG_START_NS + 10 * NS_PER_S);
    rig_tick(&rig);
    CHECK_INT(rig.now_ns, RIG_START_NS + 10050 * MS);
    CHECK_INT(summary_of(&rig.handle, "losses.missed_ticks"), 0);
    rig_close(&rig);
}
