/* Trees that outlast their targets: a cgroup of a fake hierarchy, and a name. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/source.h"
#include "tests/unit/rig.h"

static struct fake_task *create(bool is_v2)
{
    struct fake_task *job = fake_proc_create(0);
    const char *root = fake_proc_root();

    if (is_v2)
        fake_proc_write("self/mountinfo", "32 1 0:3 / %s/cg rw - cgroup2 cgroup2 rw\n", root);
    else
        fake_proc_write("self/mountinfo",
                        "30 1 0:1 / %s/cg rw - cgroup cgroup rw,cpu,cpuacct,memory\n", root);
    fake_proc_write("100/cgroup", is_v2 ? "0::/pod/box\n" : "3:cpu,cpuacct,memory:/pod/box\n");
    fake_proc_write("cg/pod/cgroup.procs", "%s", "");
    fake_proc_write("cg/pod/box/cgroup.procs", "100\n");
    return job;
}

static void start(struct rig *rig, int (*follow)(struct live *, const char *), const char *what)
{
    struct live_options options = {.sampler = {fake_proc_root(), .is_guest = true},
                                   .writes_in_tick = true};
    struct config config;

    *rig = (struct rig){.handle.owner_pid = getpid(), .now_ns = RIG_START_NS};
    config_init(&config);
    REQUIRE(live_open(&rig->live, &config, &options) == 0);
    rig->handle.live = rig->live;
    REQUIRE(follow(rig->live, what) == 0);
    REQUIRE(live_prepare(rig->live, NULL) == 0);
    REQUIRE(live_start(rig->live, rig->now_ns) == 0);
}

/* A quarter of it is in the kernel. */
static void write_usage(int ms)
{
    fake_proc_write("cg/pod/cpu.stat", "usage_usec %d\nuser_usec %d\nsystem_usec %d\n", ms * 1000,
                    ms * 750, ms * 250);
}

TEST(what_no_process_explains_of_the_counter_is_unattributed)
{
    struct fake_task *job = create(true);
    struct rig rig;

    write_usage(5000);
    start(&rig, live_follow_cgroup, "/pod");
    /* The process is ahead at first, as when it ran between the two reads. */
    fake_run(job, 60 * MS, 0);
    write_usage(5050);
    rig_tick(&rig);
    CHECK_INT(summary_of(&rig.handle, "cpu.unattributed_s"), 0);
    write_usage(5100);
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), 100000);
    CHECK_INT(summary_of(&rig.handle, "cpu.unattributed_s"), 40000);
    CHECK_NEAR((double)summary_of(&rig.handle, "cpu.system_s"), 25000, 10);
    rig_close(&rig);
}

TEST(a_counter_that_starts_again_adds_on_and_its_lost_end_is_told)
{
    struct rig rig;

    create(true);
    write_usage(5000);
    start(&rig, live_follow_cgroup, "0::/pod/");
    write_usage(5040);
    rig_tick(&rig);
    CHECK(!rig_has_note(&rig, "was removed"));
    write_usage(20);
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "cpu.total_s"), 60000);
    CHECK(rig_has_note(&rig, "was removed"));
    rig_close(&rig);
}

TEST(a_pod_has_its_own_limits_and_its_containers_throttling_and_kills)
{
    struct rig rig;

    create(true);
    write_usage(0);
    fake_proc_write("cg/pod/cpu.max", "150000 100000\n");
    fake_proc_write("cg/pod/memory.max", "536870912\n");
    fake_proc_write("cg/pod/memory.events", "oom_kill 3\n");
    fake_proc_write("cg/pod/box/cpu.max", "50000 100000\n");
    fake_proc_write("cg/pod/box/memory.max", "268435456\n");
    fake_proc_write("cg/pod/box/memory.events", "oom_kill 1\n");
    fake_proc_write("cg/pod/box/cpu.stat", "throttled_usec 900\n");
    start(&rig, live_follow_cgroup, "pod");
    fake_proc_write("cg/pod/memory.events", "oom_kill 4\n");
    fake_proc_write("cg/pod/box/memory.events", "oom_kill 2\n");
    fake_proc_write("cg/pod/box/cpu.stat", "throttled_usec 7900\n");
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 1500);
    CHECK_INT(summary_of(&rig.handle, "limits.memory_bytes"), 512 * MIB);
    CHECK_INT(summary_of(&rig.handle, "limits.throttled_s"), 7000);
    CHECK_INT(summary_of(&rig.handle, "limits.oom_kills"), 1);
    rig_close(&rig);
}

TEST(version_1_counts_the_kills_of_each_cgroup_below_once)
{
    struct rig rig;

    create(false);
    fake_proc_write("cg/pod/memory.oom_control", "oom_kill 0\n");
    fake_proc_write("cg/pod/box/memory.oom_control", "oom_kill 5\n");
    start(&rig, live_follow_cgroup, "/pod");
    fake_proc_write("cg/pod/box/memory.oom_control", "oom_kill 6\n");
    fake_proc_write("cg/pod/new/memory.oom_control", "oom_kill 2\n");
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "limits.oom_kills"), 3);
    rig_close(&rig);
}

TEST(with_no_counter_a_parents_totals_stand_in_and_that_is_told)
{
    struct fake_task *job = create(false);
    struct rig rig;

    start(&rig, live_follow_cgroup, "/pod");
    struct fake_task *child = fake_fork(job, 101, "brief");
    fake_run(child, 50 * MS, 0);
    fake_exit(child);
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "cpu.unattributed_s"), 50000);
    CHECK(rig_has_note(&rig, "no CPU counter"));
    rig_close(&rig);
}

TEST(a_folder_leads_back_to_its_path_through_the_mount_that_shows_it)
{
    struct span mounts = span_from("1 0 0:1 / /sys/fs/cgroup rw - tmpfs none rw\n"
                                   "2 1 0:2 /pod /sys/fs/cgroup/a\\040b rw - cgroup none rw,cpu\n");
    char path[MOUNT_PATH_MAX];

    REQUIRE(procfs_find_cgroup_of_folder(mounts, span_from("/sys/fs/cgroup/a b/box"), path) == 0);
    CHECK(strcmp(path, "/pod/box") == 0);
    CHECK(procfs_find_cgroup_of_folder(mounts, span_from("/sys/fs/cgroup/a bc"), path) != 0);
}

TEST(the_search_for_a_name_reads_few_a_tick_and_comes_to_every_process)
{
    enum { STRANGERS = 1000, FIRST_PID = 1000, READS_A_TICK_MAX = 40 };
    char path[32];
    struct rig rig;

    fake_proc_create(0);
    for (int pid = FIRST_PID; pid < FIRST_PID + STRANGERS; pid++) {
        snprintf(path, sizeof path, "%d/stat", pid);
        fake_proc_write(path, "%s", "");
    }
    start(&rig, live_follow_name, "jo*");
    const struct proc_files *files = &sampler_tick(rig.live->sampler)->files;
    while (latest_of(&rig.handle, "tree", 0, "processes") == 0) {
        int64_t opens = files->opens;
        REQUIRE(rig.now_ns < RIG_START_NS + 6 * NS_PER_S);
        rig_tick(&rig);
        CHECK(latest_of(&rig.handle, "tree", 0, "processes") > 0 ||
              files->opens - opens <= READS_A_TICK_MAX);
    }
    rig_close(&rig);
}
