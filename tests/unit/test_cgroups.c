/* Limits, from fake cgroup hierarchies that are mounted under the fake proc root. */
#include <stdio.h>

#include "tests/unit/rig.h"

#define V1_UNLIMITED "9223372036854771712\n"

static void create_in(const char *membership)
{
    const char *root = (fake_proc_create(0), fake_proc_root());

    fake_proc_write("100/cgroup", "%s", membership);
    fake_proc_write("self/mountinfo",
                    "30 1 0:1 / %s/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                    "31 1 0:2 / %s/memory rw - cgroup cgroup rw,memory\n"
                    "32 1 0:3 / %s/v2 rw - cgroup2 cgroup2 rw\n",
                    root, root, root);
}

/* Every counter has a past, which must not count. */
static void write_v2_use(int step)
{
    fake_proc_write("v2/pod/cpu.stat", "nr_throttled 9\nthrottled_usec %d\n", step * 40000);
    fake_proc_write("v2/pod/memory.current", "%d\n", step << 20);
    fake_proc_write("v2/pod/job/memory.events", "oom 50\noom_kill %d\n", step);
    fake_proc_write("v2/pod/job/cpu.pressure", "some total=%d\n", step * 7000);
}

static void write_v1_use(int step)
{
    fake_proc_write("cpu/pod/cpu.stat", "nr_throttled 9\nthrottled_time %d\n", step * 40000000);
    fake_proc_write("memory/pod/memory.usage_in_bytes", "%d\n", step << 20);
    fake_proc_write("memory/pod/job/memory.oom_control", "oom_kill_disable 0\noom_kill %d\n", step);
    fake_proc_write("v2/pod/job/cpu.pressure", "some total=%d\n", step * 7000);
}

/* In both versions, the parent's limits are the tighter ones. */
static void write_v2_limits(void)
{
    fake_proc_write("v2/pod/cpu.max", "50000 100000\n");
    fake_proc_write("v2/pod/job/cpu.max", "max 100000\n");
    fake_proc_write("v2/pod/memory.max", "268435456\n");
    fake_proc_write("v2/pod/job/memory.max", "536870912\n");
}

static void write_v1_limits(void)
{
    fake_proc_write("cpu/pod/cpu.cfs_quota_us", "25000\n");
    fake_proc_write("cpu/pod/cpu.cfs_period_us", "50000\n");
    fake_proc_write("cpu/pod/job/cpu.cfs_quota_us", "-1\n");
    fake_proc_write("memory/pod/memory.limit_in_bytes", "268435456\n");
    fake_proc_write("memory/pod/job/memory.limit_in_bytes", V1_UNLIMITED);
}

static void check_limited_run(void (*write_use)(int), int64_t stalled_us)
{
    struct rig rig;

    write_use(10);
    rig_start(&rig, "");
    write_use(11);
    rig_tick(&rig);
    CHECK_NEAR(latest_of(&rig.handle, "tree", 0, "cgroup.throttled"), 40, 0);
    write_use(12);
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 500);
    CHECK_INT(summary_of(&rig.handle, "limits.memory_bytes"), 256 * MIB);
    CHECK_INT(summary_of(&rig.handle, "limits.throttled_s"), 80000);
    CHECK_INT(summary_of(&rig.handle, "limits.peak_cgroup_bytes"), 12 * MIB);
    CHECK_INT(summary_of(&rig.handle, "limits.oom_kills"), 2);
    CHECK_INT(summary_of(&rig.handle, "pressure.cpu_s"), stalled_us);
    rig_close(&rig);
}

TEST(version_2_gives_limits_throttling_kills_and_pressure)
{
    create_in("0::/pod/job\n");
    write_v2_limits();
    check_limited_run(write_v2_use, 14000);
}

TEST(version_1_gives_the_same_without_pressure)
{
    create_in("4:memory:/pod/job\n3:cpu,cpuacct:/pod/job\n");
    write_v1_limits();
    check_limited_run(write_v1_use, UNKNOWN);
}

TEST(a_hybrid_takes_limits_from_version_1_and_pressure_from_version_2)
{
    create_in("4:memory:/pod/job\n3:cpu,cpuacct:/pod/job\n0::/pod/job\n");
    write_v1_limits();
    fake_proc_write("v2/pod/cpu.max", "10000 100000\n");
    check_limited_run(write_v1_use, 14000);
}

TEST(no_limit_leaves_the_cpus_that_are_online_and_allowed)
{
    struct rig rig;

    create_in("4:memory:/\n3:cpu,cpuacct:/\n");
    fake_proc_write("cpu/cpu.cfs_quota_us", "-1\n");
    fake_proc_write("memory/memory.limit_in_bytes", V1_UNLIMITED);
    rig_start(&rig, "");
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 2000);
    CHECK_INT(summary_of(&rig.handle, "limits.memory_bytes"), UNKNOWN);
    CHECK_INT(summary_of(&rig.handle, "limits.throttled_s"), 0);
    fake_proc_write("100/status", "Tgid:\t100\nCpus_allowed_list:\t1\n");
    rig_tick(&rig);
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 1000);
    rig_close(&rig);
}

TEST(a_target_that_moves_takes_the_new_limits_and_none_of_their_past)
{
    struct rig rig;

    create_in("0::/\n");
    write_v2_limits();
    write_v2_use(10);
    rig_start(&rig, "");
    fake_proc_write("100/cgroup", "0::/pod/job\n");
    rig_tick(&rig);
    write_v2_use(11);
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 500);
    CHECK_INT(summary_of(&rig.handle, "limits.throttled_s"), 40000);
    CHECK_INT(summary_of(&rig.handle, "limits.oom_kills"), 1);
    rig_close(&rig);
}

static struct fake_task *mount_v2(const char *membership, const char *mount_root,
                                  const char *options)
{
    struct fake_task *job = fake_proc_create(0);

    fake_proc_write("100/cgroup", "0::%s\n", membership);
    fake_proc_write("self/mountinfo", "32 1 0:3 %s %s/v2 rw - cgroup2 cgroup2 %s\n", mount_root,
                    fake_proc_root(), options);
    return job;
}

TEST(a_parents_quota_is_the_one_that_binds_if_it_throttles_more)
{
    struct rig rig;

    create_in("0::/pod/job\n");
    fake_proc_write("v2/pod/cpu.max", "100000 100000\n");
    fake_proc_write("v2/pod/job/cpu.max", "50000 100000\n");
    fake_proc_write("v2/pod/cpu.stat", "throttled_usec 700\n");
    fake_proc_write("v2/pod/job/cpu.stat", "throttled_usec 900000\n");
    rig_start(&rig, "");
    fake_proc_write("v2/pod/cpu.stat", "throttled_usec 80700\n");
    fake_proc_write("v2/pod/job/cpu.stat", "throttled_usec 903000\n");
    rig_finish(&rig);
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 500);
    CHECK_INT(summary_of(&rig.handle, "limits.throttled_s"), 80000);
    CHECK_NEAR(latest_of(&rig.handle, "tree", 0, "limit.quota"), 1, 0);
    rig_close(&rig);
}

TEST(memory_high_is_a_limit_only_where_it_is_the_tightest)
{
    static const struct {
        const char *high;
        int64_t limit, throttling;
    } cases[] = {
        {"1048576", MIB, MIB}, {"max", 256 * MIB, UNKNOWN}, {"268435456", 256 * MIB, UNKNOWN}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        create_in("0::/pod/job\n");
        write_v2_limits();
        fake_proc_write("v2/pod/job/memory.high", "%s\n", cases[i].high);
        rig_start(&rig, "");
        CHECK_INT(summary_of(&rig.handle, "limits.memory_bytes"), cases[i].limit);
        CHECK_INT(summary_of(&rig.handle, "limits.memory_high_bytes"), cases[i].throttling);
        rig_close(&rig);
    }
}

TEST(a_target_that_no_mount_shows_has_unknown_limits_and_a_note)
{
    struct rig rig;

    mount_v2("/../other", "/", "rw");
    fake_proc_write("v2/cpu.max", "50000 100000\n");
    fake_proc_write("v2/memory.max", "268435456\n");
    rig_start(&rig, "");
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), UNKNOWN);
    CHECK_INT(summary_of(&rig.handle, "limits.memory_bytes"), UNKNOWN);
    CHECK_INT(summary_of(&rig.handle, "limits.throttled_s"), UNKNOWN);
    CHECK_INT(summary_of(&rig.handle, "limits.oom_kills"), UNKNOWN);
    CHECK(rig_has_note(&rig, "cgroup namespace"));
    rig_close(&rig);
}

TEST(a_mount_from_outside_the_namespace_is_searched_for_the_target)
{
    struct rig rig;

    mount_v2("/job", "/..", "rw");
    write_v2_limits();
    fake_proc_write("v2/pod/job/cgroup.procs", "7\n100\n");
    fake_proc_write("v2/other/job/cgroup.procs", "1000\n");
    fake_proc_write("v2/other/cpu.max", "10000 100000\n");
    rig_start(&rig, "");
    CHECK_INT(summary_of(&rig.handle, "limits.cpus"), 500);
    rig_close(&rig);
}

static void write_kills(const char *folder, int count)
{
    char path[128];

    snprintf(path, sizeof path, "v2/%s/memory.events", folder);
    fake_proc_write(path, "oom 0\noom_kill %d\n", count);
}

/* The job is in TOP/ours, under TOP's limit, and one process is killed in TOP/VICTIM. */
static int64_t kills_counted(const char *top, const char *victim, bool is_local, bool loses_child)
{
    static const char *const inner[] = {"ours", "ours/inner", "other"};
    char path[64];
    struct rig rig;

    snprintf(path, sizeof path, "/%s/ours", top);
    struct fake_task *job = mount_v2(path, "/", is_local ? "rw,memory_localevents" : "rw");
    struct fake_task *child = fake_fork(job, 200, "child");
    snprintf(path, sizeof path, "v2/%s/memory.max", top);
    fake_proc_write(path, "268435456\n");
    for (int killed = 0; killed <= 1; killed++) {
        write_kills(top, is_local ? 0 : 9 + killed);
        for (size_t i = 0; i < COUNT_OF(inner); i++) {
            bool counts = is_local ? strcmp(victim, inner[i]) == 0
                                   : strncmp(victim, inner[i], strlen(inner[i])) == 0;
            snprintf(path, sizeof path, "%s/%s", top, inner[i]);
            write_kills(path, 3 + (killed && counts));
        }
        if (!killed)
            rig_start(&rig, "");
    }
    if (loses_child)
        fake_exit(child);
    rig_finish(&rig);
    int64_t kills = summary_of(&rig.handle, "limits.oom_kills");
    rig_close(&rig);
    return kills;
}

TEST(version_2_counts_only_the_jobs_own_kills_however_it_is_mounted)
{
    for (int is_local = 0; is_local <= 1; is_local++) {
        CHECK_INT(kills_counted("pods", "ours", is_local, false), 1);
        CHECK_INT(kills_counted("pods", "ours/inner", is_local, true), 1);
        CHECK_INT(kills_counted("pods", "other", is_local, false), 0);
        CHECK_INT(kills_counted("pods", "other", is_local, true), 1);
        CHECK_INT(kills_counted("kubepods.slice", "other", is_local, true), 0);
        CHECK_INT(kills_counted("job_12", "other", is_local, false), 1);
    }
}
