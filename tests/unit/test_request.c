/* What a made-up run asks for, and what it doubts. */
#include <stdio.h>
#include <stdlib.h>

#include "analysis/summary.h"
#include "tests/unit/rig.h"

enum { PHASES_MAX = 4, TICK_US = 100000, ONLINE = 64 };

/* Times are in cores, and bytes are in MiB: a gauge's value, or a counter's growth in each tick. */
struct phase {
    int ticks;
    double cores, queued, throttled, alone, unattributed;
    int mib, grows_mib, dirties_mib, writes_mib, reads_mib, stray_mib, swap_mib;
};

struct job {
    struct phase phases[PHASES_MAX];
    int cpus; /* ONLINE by default */
    int threads, limit_mib, oom_kills;
    int64_t exit_code, signal;
    const char *program, *command;
    bool is_attached, is_cut_short;
};

static struct resource_request request;

static struct entity *add(struct store *store, enum scope scope, int id, const char *name)
{
    return store_add_entity(store, &(struct identity){0, scope, id, 0, (char *)name}, 0);
}

static void play_tick(struct store *store, const struct job *job, const struct phase *phase,
                      int tick)
{
    struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    int64_t held = (max64(1, phase->mib) + (int64_t)tick * phase->grows_mib) * MIB;

    store_add_sample(store, store_time(store, store_newest(store)) + TICK_US * NS_PER_US);
    store_add(store, tree, M_CPU_TOTAL, round64(phase->cores * TICK_US));
    store_add(store, tree, M_CPU_WAIT, round64(phase->queued * TICK_US));
    store_add(store, tree, M_CPU_UNATTRIBUTED, round64(phase->unattributed * TICK_US));
    store_add(store, tree, M_CGROUP_THROTTLED, round64(phase->throttled * TICK_US));
    store_add(store, tree, M_WALL_ALONE, round64(phase->alone * TICK_US));
    store_add(store, tree, M_IO_WRITE, phase->dirties_mib * MIB);
    store_add(store, tree, M_IO_WRITE_ALL, phase->writes_mib * MIB);
    store_add(store, tree, M_IO_READ_ALL, phase->reads_mib * MIB);
    store_set(store, tree, M_MEMORY_NEEDED, held);
    store_set(store, tree, M_MEMORY_STRAY, phase->stray_mib * MIB);
    store_set(store, tree, M_MEMORY_SWAP, phase->swap_mib * MIB);
    store_set(store, store_find(store, SCOPE_PROCESS, UNKNOWN), M_MEMORY_NEEDED, held);
    for (int i = 0; i < job->threads; i++)
        store_add(store, store_find(store, SCOPE_THREAD, i), M_CPU_TOTAL,
                  round64(phase->cores * TICK_US / job->threads));
    store_finish_samples(store);
}

static void size_store(const struct store *store)
{
    struct summary summary;

    REQUIRE(summary_make(&summary, store) == 0);
    request = summary.request;
    summary_free(&summary);
}

static void size(struct job job)
{
    struct store store;

    store_init(&store, 1000, GIB);
    store.run.mode = job.is_attached ? RUN_ATTACHED : RUN_LAUNCHED;
    store.run.ended = !job.is_cut_short;
    store.run.signal = job.signal ? job.signal : UNKNOWN;
    store.run.exit_code =
        job.signal || job.is_attached || job.is_cut_short ? UNKNOWN : job.exit_code;
    store_add_sample(&store, 0);
    struct entity *system = add(&store, SCOPE_SYSTEM, 0, "system");
    struct entity *tree = add(&store, SCOPE_TREE, 0, "tree");
    struct entity *process = add(&store, SCOPE_PROCESS, 100, job.program ? job.program : "job");
    if (job.command)
        store_set_fact(&store, process, A_COMMAND, UNKNOWN, span_from(job.command));
    for (int i = 0; i < job.threads; i++)
        add(&store, SCOPE_THREAD, i, "job");
    store_set(&store, system, M_HOST_CPUS, ONLINE);
    store_set(&store, system, M_HOST_MEMORY_TOTAL, 50 * GIB);
    store_set(&store, tree, M_LIMIT_CPUS, 1000L * (job.cpus ? job.cpus : ONLINE));
    store_set(&store, tree, M_LIMIT_MEMORY, job.limit_mib ? job.limit_mib * MIB : UNKNOWN);
    store_add(&store, tree, M_CGROUP_OOM_KILLS, job.oom_kills);
    for (const struct phase *phase = job.phases; phase < job.phases + PHASES_MAX; phase++)
        for (int tick = 0; tick < phase->ticks; tick++)
            play_tick(&store, &job, phase, tick);
    size_store(&store);
    store_free(&store);
}

static const char *doubts(void)
{
    static char text[256];
    int len = 0;

    text[0] = '\0';
    for (enum doubt doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (request_doubts(&request, doubt))
            len += snprintf(text + len, sizeof text - (size_t)len, "%s%s", len ? " " : "",
                            doubt_kinds[doubt].name);
    return text;
}

TEST(the_margin_is_a_fifth_and_rounding_adds_little)
{
    for (int64_t bytes = 100 * MIB; bytes < 1000 * GIB; bytes += bytes / 7) {
        CHECK(request_with_margin(bytes) >= bytes + bytes / 5);
        CHECK(request_with_margin(bytes) <= bytes + bytes / 4);
        CHECK_INT(request_with_margin(bytes) % MIB, 0);
    }
    CHECK_INT(request_with_margin(MIB), 17 * MIB);
    CHECK(request_with_margin(INT64_MAX) > 0);
}

TEST(cpus_are_what_it_can_use_and_not_what_it_had)
{
    size((struct job){{{100, 3, .mib = 1000}}});
    CHECK_INT(request.cpus, 3);
    CHECK_INT(request.memory_bytes, 1216 * MIB);
    CHECK_TEXT(doubts(), "");
    CHECK(request.is_whole);
    size((struct job){{{100, 1.03}}});
    CHECK_INT(request.cpus, 1);
    size((struct job){{{100, 1.15}}});
    CHECK_INT(request.cpus, 2);
    size((struct job){{{100, 0.01}}});
    CHECK_INT(request.cpus, 1);
}

TEST(a_parallel_phase_counts_as_far_as_it_would_slow_the_whole)
{
    size((struct job){{{128, 1}, {128, 8}}});
    CHECK_INT(request.cpus, 8);
    /* 6.4 s of 102.4 s: on 5 cores that takes 3.8 s longer, and on 4, 6.4 s. */
    size((struct job){{{960, 1}, {64, 8}}});
    CHECK_INT(request.cpus, 5);
}

TEST(a_team_of_busy_threads_gets_a_core_each)
{
    size((struct job){{{100, 28}}, .threads = 32});
    CHECK_INT(request.cpus, 32);
    size((struct job){{{100, 28}}, .threads = 200}); /* a pool, mostly idle */
    CHECK_INT(request.cpus, 27);
}

TEST(steps_that_alternate_within_a_sample_are_told_apart)
{
    size((struct job){{{100, 4.5, .alone = 0.5}}, .threads = 8});
    CHECK_INT(request.cpus, 8);
    /* Three threads spin while the fourth works alone. */
    size((struct job){{{100, 4, .alone = 0.9}}, .threads = 4});
    CHECK_INT(request.cpus, 4);
}

TEST(a_job_that_was_held_back_gets_what_it_queued_for)
{
    size((struct job){{{100, 1, .queued = 3, .throttled = 3}}, .cpus = 1});
    CHECK_INT(request.cpus, 4);
    CHECK_TEXT(doubts(), "throttled");
    size((struct job){{{100, 4, .queued = 124}}, .cpus = 4});
    CHECK(request.cpus >= 60 && request.cpus <= ONLINE);
    CHECK_INT(request.figures.ready_threads, 128);
    CHECK_TEXT(doubts(), "all_cores");
    /* Its cgroup is throttled for another's sake. */
    size((struct job){{{100, 0.1, .throttled = 1}}, .cpus = 2});
    CHECK_TEXT(doubts(), "");
}

TEST(a_run_that_did_not_end_well_is_doubted_and_gives_no_time)
{
    static const struct {
        struct job job;
        const char *doubts;
    } cases[] = {{{{{20, 1}}, .signal = 15}, "killed"},
                 {{{{20, 1}}, .exit_code = 1}, "failed"},
                 {{{{20, 1}}, .is_cut_short = true}, "unfinished"},
                 {{{{20, 1}}, .is_attached = true}, "attached"},
                 {{{{20, 1}}, .oom_kills = 1}, "oom_killed"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size(cases[i].job);
        CHECK_TEXT(doubts(), cases[i].doubts);
        CHECK(!request.is_whole);
    }
}

TEST(a_kill_doubles_the_limit_whatever_the_last_sample_showed)
{
    size((struct job){{{20, 1, .mib = 100}}, .limit_mib = 500, .oom_kills = 1, .signal = 9});
    CHECK_TEXT(doubts(), "oom_killed");
    CHECK_INT(request.memory_bytes, 1216 * MIB);
}

TEST(memory_is_still_growing_only_if_it_never_levelled_off)
{
    size((struct job){{{100, 1, .mib = 100, .grows_mib = 2}}});
    CHECK_TEXT(doubts(), "still_growing");
    size((struct job){{{60, 1, .mib = 100, .grows_mib = 2}, {40, 1, .mib = 220}}});
    CHECK_TEXT(doubts(), "");
    size((struct job){{{90, 1, .mib = 100}, {10, 1, .mib = 300}}});
    CHECK_TEXT(doubts(), "");
}

TEST(dirty_pages_get_room_only_if_waiting_for_storage_would_show)
{
    size((struct job){{{50, 1, .dirties_mib = 10}}});
    CHECK_INT(request.memory.dirty, 500 * MIB);
    size((struct job){{{10, 1, .dirties_mib = 10}, {900, 1}}});
    CHECK_INT(request.memory.dirty, 0);
    size((struct job){{{960, 1, .dirties_mib = 10}}});
    CHECK_NEAR(request.memory.dirty, 3000 * MIB, 300 * MIB); /* 30 s of it */
    size((struct job){{{100, 1, .dirties_mib = 1000}}});
    CHECK_INT(request.memory.dirty, 10 * GIB);
}

TEST(tmpfs_counts_as_far_as_the_job_wrote_and_swap_counts_too)
{
    size((struct job){{{20, 1, .writes_mib = 50, .stray_mib = 999}}});
    CHECK_INT(request.memory_bytes, 1216 * MIB);
    CHECK_TEXT(doubts(), "");
    size((struct job){{{20, 1, .stray_mib = 999}}});
    CHECK_INT(request.memory_bytes, 17 * MIB);
    CHECK_TEXT(doubts(), "shared_memory");
    size((struct job){{{20, 1, .mib = 400, .swap_mib = 600}}});
    CHECK_INT(request.memory_bytes, 1216 * MIB);
}

TEST(what_no_sample_can_show_is_doubted)
{
    size((struct job){{{20, 1, .reads_mib = 50}}});
    CHECK_TEXT(doubts(), "cached_reads");
    size((struct job){{{20, 1, .reads_mib = 50, .writes_mib = 50}}}); /* a pipe */
    CHECK_TEXT(doubts(), "");
    size((struct job){{{20, 4, .unattributed = 3}}});
    CHECK_TEXT(doubts(), "unseen_processes");
    size((struct job){{{20, 1, .mib = 500}}, .program = "java", .command = "java\x1fMain\x1f"});
    CHECK_TEXT(doubts(), "heap_follows_limit");
    size((struct job){{{20, 1, .mib = 500}}, .program = "java", .command = "java\x1f-Xmx1g\x1f"});
    CHECK_TEXT(doubts(), "");
}

TEST(a_client_that_only_waits_has_no_request)
{
    size((struct job){{{20, 0.01}}, .program = "srun"});
    CHECK_INT(request.cpus, UNKNOWN);
    CHECK_INT(request.memory_bytes, UNKNOWN);
    size((struct job){{{20, 2}}, .program = "srun"});
    CHECK_INT(request.cpus, 2);
    CHECK_TEXT(doubts(), "elsewhere");
}

/* On average the job uses half a core, and so it does in each part of its trends. */
TEST(brief_bursts_of_a_long_run_count_though_its_samples_are_gone)
{
    struct fake_task *job = fake_proc_create(0);
    struct fake_task *helper = fake_thread(job, FAKE_PID + 1, "helper");
    struct rig rig;

    rig_start(&rig, "capacity: 20\n");
    for (int tick = 0; tick < 200; tick++) {
        fake_run(job, tick % 4 ? 0 : 100 * MS, 0);
        fake_run(helper, tick % 4 ? 0 : 100 * MS, 0);
        rig_tick(&rig);
    }
    rig_finish(&rig);
    size_store(&rig.live->rings->store);
    CHECK_NEAR(request.mean_millicores, 500, 10);
    CHECK_INT(request.cpus, 2);
    rig_close(&rig);
}
