/* Attributes reach the ledger and a recording, whether they are numbers or texts. */
#include "tests/unit/rig.h"

static const struct row *row_of(const struct summary *summary, const char *name)
{
    const struct row *row = summary_find_row(summary, BOOK_PROCESSES, name);

    REQUIRE(row && row->facts);
    return row;
}

static void check_facts(cpu_sampler *sampler)
{
    struct summary summary;

    REQUIRE(handle_summarize(sampler, &summary) == 0);
    CHECK_INT(row_number(row_of(&summary, "job"), A_RANK), 2);
    CHECK_TEXT(row_of(&summary, "child")->facts[A_RANK].text, "cc1 \xEF\xBF\xBD big.c");
    summary_free(&summary);
}

TEST(the_latest_attribute_holds_for_the_living_and_the_ended_live_and_recorded)
{
    struct fake_task *child = fake_fork(fake_proc_create(0), 200, "child");
    cpu_sampler *recording;
    struct rig rig;

    rig_start(&rig, "output: '@/run.mss'");
    struct store *store = &rig.live->rings->store;
    store_set_number(store, store_find(store, SCOPE_PROCESS, FAKE_PID), A_RANK, 7);
    rig_tick(&rig);
    store_set_number(store, store_find(store, SCOPE_PROCESS, FAKE_PID), A_RANK, 2);
    store_set_fact(store, store_find(store, SCOPE_PROCESS, 200), A_RANK, UNKNOWN,
                   span_from("cc1 \xFF big.c"));
    fake_exit(child);
    rig_tick(&rig);
    CHECK(rig_finish(&rig));
    check_facts(&rig.handle);
    struct values ranks = series_of(&rig.handle, "process", FAKE_PID, "rank");
    CHECK(ranks.at[0] == 7 && ranks.at[1] == 2);
    rig_close(&rig);

    REQUIRE(mss_recording_open(scratch_path("run.mss"), &recording) == 0);
    check_facts(recording);
    cpu_sampler_close(recording);
}
