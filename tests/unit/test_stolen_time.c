#include "sampler/perf/internal.h"
#include "tests/unit/rig.h"

/* In milliseconds. The child is gone, and the machine was busy for as long as it truly ran. */
struct ending {
    int64_t sampled, by_perf, truth, handed_to_parent, stolen;
};

static double counted_ms(struct ending ending)
{
    struct host_figures host = {0};
    struct rig rig;

    host.ticks.in[TICKS_USER] = ending.truth / 10;
    host.ticks.in[TICKS_STEAL] = ending.stolen / 10;
    host.grown_ticks = host.ticks;
    fake_proc_create(0);
    rig_start(&rig, "");
    struct tick *tick = sampler_tick(rig.live->sampler);
    struct process *parent = tree_find(tick->tree, FAKE_PID);
    struct process *child = process_add(tick, 200, parent, true);
    REQUIRE(child);
    accounts_raise_reaped(tick, parent, ACCOUNT_CPU, ending.handed_to_parent * MS);
    *tail_ns_of(child) = (ending.by_perf - ending.sampled) * MS;
    accounts_adjust(child, ACCOUNT_CPU, ending.by_perf * MS, *tail_ns_of(child));
    process_end(tick, child, PROCESS_GONE);

    stolen_time_discount(tick, &host);
    int64_t own_ns = accounts_of(child)->own[ACCOUNT_CPU];
    CHECK_INT(own_ns - accounts_of(child)->pending[ACCOUNT_CPU], ending.sampled * MS);
    rig_close(&rig);
    return (double)own_ns / MS;
}

TEST(stolen_time_is_taken_off_a_brief_process)
{
    CHECK_NEAR(counted_ms((struct ending){0, 240, 200, 200, 40}), 200, 0.01);
}

TEST(stolen_time_of_a_long_life_is_taken_off_its_tail)
{
    CHECK_NEAR(counted_ms((struct ending){9950, 10500, 10000, 10000, 500}), 10000, 0.01);
}

TEST(perf_time_that_the_parents_account_bears_out_is_kept)
{
    CHECK_NEAR(counted_ms((struct ending){0, 200, 200, 210, 100}), 200, 0.01);
}

TEST(a_child_that_nobody_waits_for_loses_no_more_than_steal_explains)
{
    CHECK_NEAR(counted_ms((struct ending){0, 2000, 2000, 0, 0}), 2000, 0.01);
    CHECK_NEAR(counted_ms((struct ending){0, 2020, 2000, 0, 20}), 2000, 40);
}
