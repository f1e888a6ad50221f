#include "sampler/sampler.h"
#include "tests/unit/harness.h"

/* In milliseconds. The child is gone, and the machine was busy for as long as it truly ran. */
struct ending {
    int64_t sampled, by_perf, truth, handed_to_parent, stolen;
};

static double booked_ms(struct ending ending)
{
    static struct sampler sampler;
    static struct process parent, child;

    sampler = (struct sampler){.now_ns = NS_PER_S};
    sampler.host.all.due.in[TICKS_USER] = ending.truth / 10;
    sampler.host.all.due.in[TICKS_STEAL] = ending.stolen / 10;
    sampler.host.all.seen = sampler.host.all.due;
    parent = (struct process){.state = PROCESS_LIVING};
    parent.reaped_due[ACCOUNT_CPU] = ending.handed_to_parent * NS_PER_MS;
    child = (struct process){.state = PROCESS_GONE, .parent = &parent};
    child.own[ACCOUNT_CPU] = ending.by_perf * NS_PER_MS;
    child.due[ACCOUNT_CPU] = child.perf_tail_ns = (ending.by_perf - ending.sampled) * NS_PER_MS;
    list_append(&sampler.tree.processes, &parent.link);
    list_append(&sampler.tree.processes, &child.link);

    stolen_time_discount(&sampler);
    CHECK_INT(child.own[ACCOUNT_CPU] - child.due[ACCOUNT_CPU], ending.sampled * NS_PER_MS);
    return (double)child.own[ACCOUNT_CPU] / NS_PER_MS;
}

TEST(stolen_time_is_taken_off_a_brief_process)
{
    CHECK_NEAR(booked_ms((struct ending){0, 240, 200, 200, 40}), 200, 0.01);
}

TEST(stolen_time_of_a_long_life_is_taken_off_its_tail)
{
    CHECK_NEAR(booked_ms((struct ending){9950, 10500, 10000, 10000, 500}), 10000, 0.01);
}

TEST(perf_time_that_the_parents_account_bears_out_is_kept)
{
    CHECK_NEAR(booked_ms((struct ending){0, 200, 200, 210, 100}), 200, 0.01);
}

TEST(a_child_that_nobody_waits_for_loses_no_more_than_steal_explains)
{
    CHECK_NEAR(booked_ms((struct ending){0, 2000, 2000, 0, 0}), 2000, 0.01);
    CHECK_NEAR(booked_ms((struct ending){0, 2020, 2000, 0, 20}), 2000, 40);
}
