/* The rules that read wall time, against made-up runs: when each speaks, and when it must not. */
#include <stdio.h>

#include "analysis/summary.h"
#include "config/config.h"
#include "tests/unit/harness.h"

enum { PARTS_MAX = 4, TICK_US = 100000, FIRST_PID = 100 };

/* The chain of waits ends here for a while, in a process of its own. */
struct part {
    int ticks;
    const char *op;
    enum wait_state state;
    enum manner manner;
    const char *frames; /* "NAME FILE" for each, the outermost first. job.py is the user's. */
    const char *on;
    double cores;       /* that it uses; 1 by default, if it runs */
    int tasks, starts;  /* of its operator */
    int calls;          /* of 8 bytes, in each tick */
    int helper_percent; /* of its CPU, which a second Python thread uses */
    bool is_stall;
};

struct story {
    struct part parts[PARTS_MAX];
    int cpus;      /* 4 by default */
    double others; /* cores */
    int64_t exit_code, rank;
    int refaulted_mib; /* in each tick */
};

static struct summary summary;
static const struct finding *first, no_finding;

static uint32_t text_of(struct store *store, const char *text)
{
    return call_tree_intern_text(&store->calls, store_newest(store), text);
}

static uint32_t stack_of(struct store *store, const char *frames)
{
    struct span rest = span_from(frames ? frames : ""), frame;
    uint32_t stack = 0;

    while (rest.len && span_next_field(&rest, ',', &frame)) {
        char name[64], file[64];
        const char *space = memrchr(frame.at, ' ', frame.len);
        span_copy(span_of(frame.at, (size_t)(space - frame.at)), name, sizeof name);
        span_copy(span_of(space + 1, frame.len - strlen(name) - 1), file, sizeof file);
        bool is_native = strstr(file, ".so");
        uint32_t flags = *name == '('                  ? FRAME_IS_NOTE
                         : strcmp(file, "job.py") == 0 ? FRAME_IS_USERS | FRAME_IS_PYTHON
                                                       : 0;
        uint32_t fields[CALL_TREE_FIELDS_MAX] = {text_of(store, name), 0, 0, 7, flags};
        fields[is_native ? FRAME_LIBRARY : FRAME_FILE] = text_of(store, file);
        stack = call_tree_intern(
            &store->calls, store_newest(store), CALL_TREE_STACKS,
            (uint32_t[]){stack, call_tree_intern(&store->calls, store_newest(store),
                                                 CALL_TREE_FRAMES, fields)});
    }
    return stack;
}

static struct entity *add(struct store *store, enum scope scope, int id, const char *name)
{
    return store_add_entity(store, &(struct identity){0, scope, id, 0, (char *)name},
                            store_newest(store));
}

static struct entity *find_operator(struct store *store, const char *name)
{
    LIST_EACH (struct entity, op, &store->living, link)
        if (op->is.scope == SCOPE_OPERATOR && strcmp(op->is.name, name) == 0)
            return op;
    return add(store, SCOPE_OPERATOR, GENERATED_ID_FIRST + (int)store->next_uid, name);
}

static void add_tick(struct store *store, const struct story *story, double cores)
{
    struct entity *system = store_find(store, SCOPE_SYSTEM, UNKNOWN);
    struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    int64_t cpus = story->cpus ? story->cpus : 4;

    store_finish_samples(store);
    store_add_sample(store, store_time(store, store_newest(store)) + TICK_US * NS_PER_US);
    store_set(store, system, M_HOST_CPUS, cpus);
    store_add(store, system, M_HOST_TICKS, 100 * cpus);
    store_add(store, system, M_HOST_TOTAL, round64(100 * (cores + story->others)));
    store_set(store, tree, M_LIMIT_CPUS, 1000 * cpus);
    store_add(store, tree, M_CPU_TOTAL, round64(cores * TICK_US));
    store_add(store, tree, M_IO_READ, story->refaulted_mib * MIB);
    store_add(store, system, M_REFAULTED, story->refaulted_mib * MIB);
}

static void play_part(struct store *store, const struct story *story, const struct part *part)
{
    struct entity *tree = store_find(store, SCOPE_TREE, UNKNOWN);
    struct entity *op = find_operator(store, part->op);
    int id = FIRST_PID + (int)(part - story->parts);
    struct entity *process = add(store, SCOPE_PROCESS, id, part->op);
    struct entity *wall = add(store, SCOPE_WALL, id, part->op);
    double cores = part->cores > 0 ? part->cores : part->state == WAIT_RUNNING;
    uint32_t spot = call_tree_intern(
        &store->calls, store_newest(store), CALL_TREE_SPOTS,
        (uint32_t[]){text_of(store, part->op), text_of(store, wait_kinds[part->state].name),
                     text_of(store, part->on), stack_of(store, part->frames), SPOT_OF_WALL,
                     part->manner});
    int64_t began_us = store_time(store, store_newest(store)) / NS_PER_US;
    char spots[32];

    store_set_fact(store, process, A_MEMORY_OPERATOR, UNKNOWN, span_from(part->op));
    store_set_fact(store, wall, A_STATE, UNKNOWN, span_from(wait_kinds[part->state].name));
    if (part->on)
        store_set_fact(store, wall, A_ON, UNKNOWN, span_from(part->on));
    for (int tick = 0; tick < part->ticks; tick++) {
        add_tick(store, story, cores);
        for (uint32_t each = 1; each < call_tree_count(&store->calls, CALL_TREE_SPOTS); each++)
            store_set_level(store, store_newest(store), each, each == spot ? LEVEL_OF_ONE : 0);
        store_set(store, op, M_TASKS, max64(1, part->tasks));
        store_set(store, op, M_THREADS, max64(1, part->tasks));
        store_add(store, op, M_TASKS_RUN, round64(cores * TICK_US));
        store_add(store, op, M_TASKS_SEEN, tick ? 0 : part->starts);
        store_add(store, op, M_CPU_TOTAL, round64(cores * TICK_US));
        store_add(store, process, M_CPU_TOTAL, round64(cores * TICK_US));
        store_add(store, process, M_CPU_SYSTEM, part->calls ? TICK_US / 2 : 0);
        store_add(store, process, M_IO_CALLS, part->calls);
        store_add(store, process, M_IO_READ_ALL, 8L * part->calls);
        store_add(store, process, M_WALL_TIME, TICK_US);
        store_add(store, wall, M_WALL_TIME, TICK_US);
        store_add(store, tree, wait_kinds[part->state].wall, TICK_US);
        store_add(store, tree, M_WALL_ALONE, part->manner == MANNER_ALONE ? TICK_US : 0);
        store_add(store, process, M_WALL_ALONE, part->manner == MANNER_ALONE ? TICK_US : 0);
        if (part->is_stall)
            store_set(store, tree, M_STALLED_SINCE, began_us);
        else if (tick == 0 && part > story->parts && part[-1].is_stall)
            store_set(store, tree, M_STALLED_UNTIL, began_us);
    }
    for (int i = 0; i < 2 && part->helper_percent; i++) {
        struct entity *thread =
            store_add_entity(store, &(struct identity){0, SCOPE_THREAD, 10 * id + i, id, "python3"},
                             store_newest(store));
        store_set_fact(store, thread, A_PYTHON_NAME, UNKNOWN, span_from("Thread"));
        store_add(store, thread, M_CPU_TOTAL,
                  (int64_t)part->ticks * TICK_US / 100 *
                      (i ? part->helper_percent : 100 - part->helper_percent));
    }
    snprintf(spots, sizeof spots, "%u%c%u%c", spot, FACT_ITEM_END, spot, FACT_ITEM_END);
    if (part->is_stall)
        store_set_fact(store, tree, A_STALLED_IN, UNKNOWN, span_from(spots));
}

static void tell(struct story story)
{
    struct store store;

    store_init(&store, 1000, GIB);
    store.run.mode = RUN_LAUNCHED;
    store.run.is_inspected = store.run.has_stacks = store.run.ended = true;
    store.run.start_ns = NS_PER_S;
    store.run.interval_ns = TICK_US * NS_PER_US;
    store.run.exit_code = story.exit_code;
    store.run.rank = story.rank ? story.rank : UNKNOWN;
    store_add_sample(&store, NS_PER_S);
    add(&store, SCOPE_SYSTEM, 0, "system");
    add(&store, SCOPE_TREE, 0, "tree");
    for (const struct part *part = story.parts; part < story.parts + PARTS_MAX && part->op; part++)
        play_part(&store, &story, part);
    store_finish_samples(&store);
    summary_free(&summary);
    REQUIRE(summary_make(&summary, &store) == 0);
    first = summary.findings.count ? summary.findings.items : &no_finding;
    store_free(&store);
}

static const char *kinds(void)
{
    static char text[256];
    int len = 0;

    text[0] = '\0';
    for (size_t i = 0; i < summary.findings.count && summary.findings.items[i].kind; i++)
        len += snprintf(text + len, sizeof text - (size_t)len, "%s%s", len ? " " : "",
                        finding_names[summary.findings.items[i].kind]);
    return text;
}

#define ALONE(ticks, op, ...)                              \
    {                                                      \
        ticks, op, WAIT_RUNNING, MANNER_ALONE, __VA_ARGS__ \
    }
#define ALL_CORES(ticks, op)                                                     \
    {                                                                            \
        ticks, op, WAIT_RUNNING, .frames = "work job.py", .cores = 4, .tasks = 4 \
    }

TEST(one_core_of_many_is_serial_and_the_line_and_the_gain_are_given)
{
    tell((struct story){{ALONE(40, "main", "work job.py")}});
    CHECK_TEXT(kinds(), "serial");
    CHECK_TEXT(first->headline, "main uses one of 4 cores for 100% of the time (4.00 s).");
    CHECK_CONTAINS(first->advice, "work (job.py:7)");
    CHECK_INT(first->wall_us, 4 * US_PER_S);
    CHECK_INT(first->gain_us, 3 * US_PER_S);
}

TEST(one_core_is_no_fault_with_none_free_or_in_a_rank)
{
    tell((struct story){{ALONE(40, "main", "work job.py")}, .cpus = 1});
    CHECK_TEXT(kinds(), "");
    CHECK_TEXT(summary.findings.verdict, "100% of the time went to main, running, mostly in work "
                                         "(job.py:7); the job used 1.0 of 1 core.");
    tell((struct story){{ALONE(40, "main", "work job.py")}, .others = 3});
    CHECK_TEXT(kinds(), "");
    tell((struct story){{ALONE(40, "main", "work job.py")}, .rank = 3});
    CHECK_TEXT(kinds(), "");
}

TEST(a_thread_that_wants_the_gil_often_but_has_little_to_do_is_no_contender)
{
    tell((struct story){{{40, "loader", WAIT_RUNNING, MANNER_GIL, .helper_percent = 5}}});
    CHECK_TEXT(kinds(), "");
    tell((struct story){{{40, "loader", WAIT_RUNNING, MANNER_GIL, .helper_percent = 45}}});
    CHECK_TEXT(kinds(), "gil_contention");
}

TEST(a_phase_at_the_gil_counts_though_the_rest_of_the_run_fills_the_cores)
{
    tell((struct story){
        {{30, "python3", WAIT_RUNNING, MANNER_GIL}, {50, "workers", WAIT_RUNNING, .cores = 2}},
        .cpus = 2});
    CHECK_TEXT(kinds(), "gil_contention");
}

TEST(a_brief_serial_start_is_healthy_and_a_long_one_is_dated)
{
    tell((struct story){{ALONE(16, "main", "load job.py"), ALL_CORES(64, "workers")}});
    CHECK_TEXT(kinds(), "");
    CHECK_CONTAINS(summary.findings.verdict, "80% of the time went to workers");
    tell((struct story){{ALONE(40, "main", "load job.py"), ALL_CORES(40, "workers")}});
    CHECK_TEXT(kinds(), "serial");
    CHECK_CONTAINS(first->headline, "50% of the time (4.00 s, from 0");
    CHECK_CONTAINS(first->advice, "load (job.py:7)");
}

TEST(a_worker_that_outlasts_the_others_is_a_straggler_and_not_serial)
{
    tell((struct story){{ALL_CORES(20, "workers"), ALONE(40, "workers", "work job.py")}});
    CHECK_TEXT(kinds(), "straggler");
    CHECK_TEXT(first->operator_name, "workers");
    CHECK_INT(first->wall_us, 4 * US_PER_S);
}

TEST(the_specific_cause_takes_its_time_from_the_general_one)
{
    static const struct {
        struct part part;
        const char *kind;
    } cases[] = {
        {ALONE(40, "main", "work job.py,(garbage collector) -"), "gc_bound"},
        {ALONE(40, "GC Thread", NULL), "gc_bound"},
        {ALONE(40, "main", "<module> job.py,(import) -,<module> torch.py"), "startup_bound"},
        {ALONE(40, "main", "work job.py,_execute_child subprocess.py"), "process_churn"},
        {ALONE(40, "main", "work job.py,fstatat64 libc.so.6"), "syscall_bound"},
        {ALONE(40, "main", "work job.py", .calls = 100000), "syscall_bound"},
        {ALONE(40, "main", "work job.py", .calls = 100), "serial"},
        {ALONE(40, "main", "<module> job.py,(import) -,work job.py"), "serial"},
        {ALONE(40, "workers", "start process.py,_bootstrap process.py,run pool.py"), "serial"},
        {{40, "cat", WAIT_RUNNING, MANNER_STARTING, .starts = 500}, "process_churn"},
        {{40, "python3", WAIT_RUNNING, MANNER_GIL, "work job.py"}, "gil_contention"},
        {{40, "solver", WAIT_RUNNING, MANNER_LOCKED}, "lock_contention"},
        {{40, "solver", WAIT_TIMER, MANNER_LOCKED}, "lock_contention"},
        {{40, "main", WAIT_LOCK, .on = "/data/a.lock"}, "lock_contention"},
        {{40, "main", WAIT_TIMER, .frames = "work job.py"}, "sleeping"},
        {{40, "solver", WAIT_QUEUED, MANNER_CROWDED, .cores = 4}, "oversubscribed"},
        {{40, "main", WAIT_STORAGE, .on = "/data/a"}, "io_bound"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tell((struct story){{cases[i].part}});
        CHECK_TEXT(kinds(), cases[i].kind);
        CHECK_TEXT(first->operator_name, cases[i].part.op);
        CHECK_INT(first->wall_us, 4 * US_PER_S);
    }
}

TEST(turns_at_a_lock_or_the_gil_cost_nothing_on_one_core)
{
    tell((struct story){{{40, "python3", WAIT_RUNNING, MANNER_GIL}}, .cpus = 1});
    CHECK_TEXT(kinds(), "");
    tell((struct story){{{40, "solver", WAIT_RUNNING, MANNER_LOCKED}}, .cpus = 1});
    CHECK_TEXT(kinds(), "");
}

TEST(findings_are_in_the_order_of_their_time_and_name_what_was_waited_on)
{
    tell((struct story){{{30, "main", WAIT_STORAGE, MANNER_SYNCING, .on = "/data/log"},
                         {45, "main", WAIT_NETWORK, .frames = "fetch job.py", .on = "192.0.2.7:80"},
                         {35, "main", WAIT_TIMER}}});
    CHECK_TEXT(kinds(), "network_bound sleeping io_bound");
    CHECK_TEXT(first->on, "192.0.2.7:80");
    CHECK_CONTAINS(first->advice, "fetch (job.py:7)");
    CHECK_CONTAINS(first[2].headline, "fsync on /data/log");
    CHECK_INT(first[0].wall_us + first[1].wall_us + first[2].wall_us, 11 * US_PER_S);
    CHECK_CONTAINS(summary.findings.verdict, "41% of the time went to main, waiting for a socket "
                                             "(192.0.2.7:80), mostly in fetch (job.py:7)");
}

TEST(an_idle_server_or_daemon_is_healthy)
{
    tell((struct story){{{40, "nginx", WAIT_NETWORK, MANNER_IDLE, .cores = 0.1}}});
    CHECK_TEXT(kinds(), "");
    tell((struct story){{{40, "cron", WAIT_TIMER}}, .exit_code = UNKNOWN});
    CHECK_TEXT(kinds(), "");
}

TEST(a_local_server_on_the_same_full_cores_is_no_slow_peer)
{
    const struct part client = {40, "pgbench", WAIT_NETWORK, .on = "127.0.0.1:5432", .cores = 1};

    tell((struct story){{client}, .others = 3});
    CHECK_TEXT(kinds(), "");
    tell((struct story){{client}, .others = 1});
    CHECK_TEXT(kinds(), "network_bound");
}

TEST(workers_that_restart_are_to_be_kept_alive)
{
    tell((struct story){{{20, "loader", WAIT_RUNNING, MANNER_STARTING, .tasks = 2, .starts = 80},
                         ALL_CORES(40, "main")}});
    CHECK_TEXT(kinds(), "process_churn");
    CHECK_CONTAINS(first->advice, "persistent_workers");
}

TEST(a_build_whose_compilers_do_more_than_start_is_no_churn)
{
    tell((struct story){
        {{12, "cc1", WAIT_RUNNING, MANNER_STARTING, .starts = 80}, ALONE(28, "cc1", NULL)}});
    CHECK_TEXT(kinds(), "serial");
}

TEST(waits_too_brief_to_see_count_for_storage_and_for_nothing_else)
{
    tell((struct story){{{4, "sum", WAIT_STORAGE}, ALONE(36, "sum", NULL, .cores = 0.75)}});
    CHECK_TEXT(kinds(), "io_bound");
    CHECK_INT(first->wall_us, 400000 + 900000);
}

TEST(pages_that_are_read_back_are_thrashing_and_not_slow_storage)
{
    tell((struct story){{{40, "grep", WAIT_STORAGE, .on = "/data/a"}}, .refaulted_mib = 10});
    CHECK_TEXT(kinds(), "memory_thrashing");
    CHECK(!strstr(first->advice, "faster storage"));
}

TEST(a_hang_is_named_by_its_own_wait_and_not_by_a_longer_one_before_it)
{
    const struct part before = {25, "main", WAIT_NETWORK, .on = "192.0.2.1:80", .cores = 0.1};
    const struct part stall = {21, "main", WAIT_NETWORK, .on = "192.0.2.2:80", .is_stall = true};

    tell((struct story){{before, stall}, .exit_code = UNKNOWN});
    const struct finding *stalled = findings_find(&summary.findings, FINDING_STALLED);
    REQUIRE(stalled);
    CHECK_TEXT(stalled->on, "192.0.2.2:80");
    CHECK_INT(stalled->wall_us, 2100000);
}

TEST(a_wait_that_ends_is_no_hang_unless_the_job_only_woke_to_die)
{
    const struct part stall = {40, "main", WAIT_NETWORK, .on = "192.0.2.2:80", .is_stall = true};

    tell((struct story){{stall, ALONE(2, "main", NULL)}});
    CHECK_TEXT(kinds(), "network_bound");
    tell((struct story){{stall, ALL_CORES(30, "main")}, .exit_code = 1});
    CHECK_TEXT(kinds(), "network_bound");
    tell((struct story){{stall, ALONE(2, "main", NULL)}, .exit_code = 143});
    CHECK_TEXT(kinds(), "stalled");
}

TEST(a_job_that_is_ended_in_one_of_many_slow_calls_still_has_a_slow_peer)
{
    struct part call = {100, "main", WAIT_NETWORK, .on = "192.0.2.2:80", .cores = 0.1}, last = call;

    last.ticks = 25;
    last.is_stall = true;
    tell((struct story){{call, last}, .exit_code = 130});
    CHECK_TEXT(kinds(), "network_bound stalled");
    CHECK_INT(first[0].wall_us + first[1].wall_us, 12500000);
}

TEST(a_deadlock_is_not_also_a_stall)
{
    tell((struct story){{{40, "main", WAIT_DEADLOCK, .frames = "take job.py", .is_stall = true}},
                        .exit_code = 143});
    CHECK_TEXT(kinds(), "deadlock");
    CHECK_CONTAINS(first->advice, "take (job.py:7)");
}

TEST(a_run_whose_reads_were_refused_gets_no_finding_from_its_few_looks)
{
    tell((struct story){{{45, "main", WAIT_UNKNOWN}, {35, "main", WAIT_TIMER}}});
    CHECK_TEXT(kinds(), "");
    CHECK_CONTAINS(summary.findings.verdict, "; the job used 0.00 of 4 cores.");
}
