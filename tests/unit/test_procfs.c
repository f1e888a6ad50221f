#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "sampler/procfs/parse.h"
#include "tests/unit/harness.h"

#define STAT_TAIL " S 7 71 71 0 -1 64 5 6 7 8 250 40 30 20 20 0 3 0 98765 1000 200 1 2 3 4096 0\n"

union parsed {
    struct task_stat stat;
    struct schedstat schedstat;
    struct statm statm;
    struct task_io io;
    int64_t stalled_us;
};

static int parse_stat(struct span text, union parsed *out)
{
    int status = procfs_parse_task_stat(text, &out->stat);
    /* These may be absent, but never cut short. */
    CHECK(out->stat.size_bytes == 0 || out->stat.size_bytes == 1000);
    CHECK(out->stat.resident_pages == 0 || out->stat.resident_pages == 200);
    CHECK(out->stat.stack_start == 0 || out->stat.stack_start == 4096);
    out->stat.size_bytes = out->stat.resident_pages = out->stat.stack_start = 0;
    return status;
}

static int parse_schedstat(struct span text, union parsed *out)
{
    return procfs_parse_schedstat(text, &out->schedstat);
}

static int parse_statm(struct span text, union parsed *out)
{
    return procfs_parse_statm(text, &out->statm);
}

static int parse_io(struct span text, union parsed *out)
{
    return procfs_parse_io(text, &out->io);
}

static int parse_pressure(struct span text, union parsed *out)
{
    return procfs_parse_pressure(text, &out->stalled_us);
}

/* In a block of just that size, so that a sanitizer sees a read past it. */
static struct span cut(const char *text, size_t len)
{
    char *copy = malloc(len ? len : 1);
    REQUIRE(copy);
    return span_of(memcpy(copy, text, len), len);
}

static void release(struct span text)
{
    free((void *)text.at);
}

static bool is_whole_or_unknown(int64_t value, int64_t whole)
{
    return value == whole || value == UNKNOWN;
}

TEST(each_stat_field_comes_from_its_place)
{
    struct task_stat got;

    REQUIRE(procfs_parse_task_stat(span_from("71 (job)" STAT_TAIL), &got) == 0);
    const int64_t pairs[][2] = {
        {got.state, 'S'},
        {got.ppid, 7},
        {got.flags, TASK_FLAG_FORKED},
        {got.minor_faults, 5},
        {got.children_minor_faults, 6},
        {got.major_faults, 7},
        {got.children_major_faults, 8},
        {got.user_ticks, 250},
        {got.system_ticks, 40},
        {got.children_user_ticks, 30},
        {got.children_system_ticks, 20},
        {got.threads, 3},
        {got.start_ticks, 98765},
        {got.stack_start, 4096},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        CHECK_INT(pairs[i][0], pairs[i][1]);
}

TEST(no_name_shifts_the_stat_fields)
{
    static const char *const names[] = {"", " ", ")", "((", "a) R 1 (\nb", ") S 9 9 9 9 9"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct task_stat got;
        char line[256];
        snprintf(line, sizeof line, "71 (%s)" STAT_TAIL, names[i]);
        REQUIRE(procfs_parse_task_stat(span_from(line), &got) == 0);
        CHECK_TEXT(got.name, names[i]);
        CHECK_INT(got.ppid, 7);
        CHECK_INT(got.user_ticks, 250);
    }
}

TEST(a_cut_file_is_rejected_or_read_as_the_whole_one)
{
    static const struct {
        int (*parse)(struct span, union parsed *);
        const char *text;
    } files[] = {
        {parse_stat, "71 (a) R (b)" STAT_TAIL},
        {parse_schedstat, "123456 7890 12\n"},
        {parse_statm, "5000 1200 300 10 0 900 0\n"},
        {parse_io, "rchar: 111\nwchar: 222\nread_bytes: 333\nwrite_bytes: 444\n"
                   "cancelled_write_bytes: 555\n"},
        {parse_pressure, "some avg10=0.00 total=123456\nfull avg10=0.00 total=99\n"},
    };
    static const union parsed untouched;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        union parsed whole = untouched;
        REQUIRE(files[i].parse(span_from(files[i].text), &whole) == 0);
        for (size_t len = 0; len < strlen(files[i].text); len++) {
            union parsed got = untouched;
            struct span text = cut(files[i].text, len);
            int status = files[i].parse(text, &got);
            const char *expected = (const char *)(status ? &untouched : &whole);
            CHECK(status == 0 || status == -EBADMSG);
            CHECK(memcmp((const char *)&got, expected, sizeof got) == 0);
            release(text);
        }
    }
}

TEST(malformed_numbers_are_rejected)
{
    static const struct {
        int (*parse)(struct span, union parsed *);
        const char *text;
    } files[] = {
        {parse_stat, "71 )job(" STAT_TAIL},
        {parse_stat, "71 (job) S 7 71 71 0 -1 64 5 6 7 8 -250 40 30 20 20 0 3 0 98765 1\n"},
        {parse_schedstat, "99999999999999999999 1 1\n"},
        {parse_schedstat, "12x 1 1\n"},
        {parse_statm, "9000000000000000000 1 1 0\n"},
        {parse_io, "rchar: 1\nwchar: 2\nread_bytes: 3\ncancelled_write_bytes: 4\n"},
        {parse_pressure, "full avg10=0.00 total=99\n"},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++)
        CHECK_INT(files[i].parse(span_from(files[i].text), &(union parsed){0}), -EBADMSG);
}

TEST(positional_and_keyed_files_give_their_figures)
{
    struct schedstat times;
    struct statm statm;
    struct task_io io;

    REQUIRE(procfs_parse_schedstat(span_from("123456 7890 12\n"), &times) == 0);
    CHECK(times.run_ns == 123456 && times.wait_ns == 7890);
    REQUIRE(procfs_parse_statm(span_from("5000 1200 300 10 0 900 0\n"), &statm) == 0);
    CHECK(statm.size_pages == 5000 && statm.resident_pages == 1200 && statm.mapped_pages == 300);
    REQUIRE(procfs_parse_io(span_from("rchar: 1\nwchar: 2\nread_bytes: 3\nwrite_bytes: 4\n"
                                      "cancelled_write_bytes: 5\n"),
                            &io) == 0);
    CHECK(io.bytes[IO_READ_ALL] == 1 && io.bytes[IO_WRITE_ALL] == 2);
    CHECK(io.bytes[IO_READ] == 3 && io.bytes[IO_WRITE] == 4 && io.bytes[IO_CANCELLED] == 5);
}

TEST(a_cut_status_gives_whole_figures_or_unknown)
{
    static const char file[] = "Name:\tVmHWM: 1 kB\nTgid:\t4321\nVmHWM:\t  2048 kB\n"
                               "VmSwap:\t    16 kB\nCpus_allowed_list:\t0-13\n";
    struct task_status got = {0};

    for (size_t len = 0; len < sizeof file; len++) {
        struct span text = cut(file, len);
        if (procfs_parse_status(text, &got) == 0) {
            CHECK_INT(got.tgid, 4321);
            CHECK(is_whole_or_unknown(got.high_water_bytes, 2 * MIB));
            CHECK(is_whole_or_unknown(got.swap_bytes, 16 * KIB));
            CHECK(got.cpus_allowed.len == 0 || span_equals(got.cpus_allowed, "0-13"));
        }
        release(text);
    }
    CHECK(got.high_water_bytes == 2 * MIB && got.swap_bytes == 16 * KIB && got.cpus_allowed.len);
}

TEST(a_rollup_without_pss_anon_divides_pss_as_rss_is_divided)
{
    static const char file[] = "00400000-7fff ---p 0 00:00 0 [rollup]\nRss: 800 kB\nPss: 400 kB\n"
                               "Private_Clean: 10 kB\nPrivate_Dirty: 20 kB\nAnonymous: 600 kB\n"
                               "SwapPss: 7 kB\n";
    struct smaps_rollup got;

    REQUIRE(procfs_parse_smaps_rollup(span_from(file), &got) == 0);
    CHECK_INT(got.pss, 400 * KIB);
    CHECK_INT(got.private_bytes, 30 * KIB);
    CHECK_INT(got.anonymous_pss, 300 * KIB);
    CHECK_INT(procfs_parse_smaps_rollup(span_from("Rss: 8 kB\nSwapPss: 7 kB\n"), &got), -EBADMSG);
}

TEST(available_memory_is_read_estimated_or_unknown)
{
    static const struct {
        const char *text;
        int64_t available;
        bool is_estimate;
    } files[] = {
        {"MemTotal: 100 kB\nMemFree: 10 kB\nMemAvailable: 60 kB\n", 60 * KIB, false},
        {"MemTotal: 100 kB\nMemAvailable: 900 kB\n", 100 * KIB, false},
        {"MemTotal: 100 kB\nMemFree: 10 kB\nSwapCached: 50 kB\nCached: 20 kB\n", 30 * KIB, true},
        {"MemTotal: 100 kB\n", UNKNOWN, false},
        {"MemTotal: 100 kB\nMemAvailable: 6", UNKNOWN, false},
    };
    struct meminfo got;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        REQUIRE(procfs_parse_meminfo(span_from(files[i].text), &got) == 0);
        CHECK_INT(got.total, 100 * KIB);
        CHECK_INT(got.available, files[i].available);
        CHECK_INT(got.is_estimate, files[i].is_estimate);
    }
    CHECK_INT(procfs_parse_meminfo(span_from("MemTotal: 0 kB\n"), &got), -EBADMSG);
}

TEST(host_ticks_count_guest_time_once_however_the_file_is_cut)
{
    static const char file[] = "cpu  100 20 30 400 50 6 7 80 90 10\ncpu0 1 2 3 4\ncpu12 5 6 7 8\n"
                               "intr 1 2 3\nctxt 1234\nprocesses 567\nprocs_running 12\n";
    static const struct cpu_ticks whole = {{120, 43, 50, 400, 80}};
    struct host_stat got = {0};

    for (size_t len = 0; len < sizeof file; len++) {
        struct span text = cut(file, len);
        if (procfs_parse_host_stat(text, &got) == 0) {
            CHECK(memcmp(&got.all, &whole, sizeof whole) == 0);
            CHECK(is_whole_or_unknown(got.switches, 1234) && is_whole_or_unknown(got.forks, 567) &&
                  is_whole_or_unknown(got.running, 12));
        }
        release(text);
    }
    CHECK(got.cpus == 2 && got.switches == 1234 && got.forks == 567 && got.running == 12);
}

TEST(cpu_lists_give_their_ranges)
{
    static const int64_t ranges[][2] = {{0, 3}, {8, 8}, {1000, 1023}};
    struct span list = span_from("0-3,8,1000-1023");
    int64_t first, last;

    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        CHECK(span_next_range(&list, &first, &last) && first == ranges[i][0] &&
              last == ranges[i][1]);
    CHECK(!span_next_range(&list, &first, &last));
}

TEST(a_controller_is_matched_by_its_whole_name)
{
    struct span file = span_from("5:cpuset:/set\n4:cpu,cpuacct:/a:b\n0::/unified\n3:memory:/cu");
    struct span path;

    CHECK(procfs_parse_cgroup(file, "cpu", &path) == 0 && span_equals(path, "/a:b"));
    CHECK(procfs_parse_cgroup(file, NULL, &path) == 0 && span_equals(path, "/unified"));
    CHECK_INT(procfs_parse_cgroup(file, "memory", &path), -EBADMSG);
}

TEST(a_cgroup_is_found_under_the_mount_that_holds_it)
{
    static const char mounts[] =
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "21 20 0:1 / /cg/set rw - cgroup cgroup rw,cpuset\n"
        "22 20 0:2 /pod /cg/my\\040cpu rw shared:1 master:2 - cgroup cgroup rw,cpu,cpuacct\n"
        "23 20 0:3 / /cg/v2 rw - cgroup2 cgroup2 rw\n";
    static const struct {
        const char *controller, *path, *folder;
    } cases[] = {
        {NULL, "/", "/cg/v2"},         {NULL, "/a/b", "/cg/v2/a/b"},
        {"cpu", "/pod", "/cg/my cpu"}, {"cpu", "/pod/job", "/cg/my cpu/job"},
        {"cpu", "/pod2", NULL},        {NULL, "/../other", NULL},
        {NULL, "/..a", "/cg/v2/..a"},  {"cpu", "/../pod", NULL},
        {"memory", "/", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cgroup_folder got;
        int status = procfs_parse_cgroup_mount(span_from(mounts), cases[i].controller,
                                               span_from(cases[i].path), &got);
        CHECK_TEXT(status ? NULL : got.path, cases[i].folder);
    }
}

TEST(a_system_call_has_its_arguments_and_registers)
{
    static const char text[] = "202 0x7f10 0x80 0x2 0x0 0x0 0xffffffffffffffff 0x7ffe0 0x7f99\n";
    struct call call;

    REQUIRE(procfs_parse_syscall(span_from(text), &call) == 0);
    CHECK(call.number == 202 && call.arguments[0] == 0x7f10 && call.arguments[5] == UINT64_MAX);
    CHECK(call.stack == 0x7ffe0 && call.code == 0x7f99);
    for (size_t len = 0; len < strlen(text); len++)
        CHECK(procfs_parse_syscall(span_of(text, len), &call) == -EBADMSG);
    CHECK(procfs_parse_syscall(span_from("running\n"), &call) == 0 && call.number == CALL_RUNNING);
    CHECK(procfs_parse_syscall(span_from("-1 0x10 0x20\n"), &call) == 0 &&
          call.number == CALL_NONE && call.code == 0x20);
}

TEST(an_epoll_lists_what_it_watches)
{
    struct span text = span_from("pos:\t0\nflags:\t02\n"
                                 "tfd:        7 events:       19 data:   7  pos:0 ino:1 sdev:8\n"
                                 "tfd: 12345678 events: 8000001c data:   0  pos:0 ino:2 sdev:8\n");
    uint64_t events;
    int64_t fd;

    CHECK(procfs_next_watched(&text, &fd, &events) && fd == 7 && events == 0x19);
    CHECK(procfs_next_watched(&text, &fd, &events) && fd == 12345678 && events == 0x8000001c);
    CHECK(!procfs_next_watched(&text, &fd, &events));
}

TEST(the_scheduler_says_when_a_thread_last_ran)
{
    int64_t ran_ns;

    CHECK(
        procfs_parse_sched(span_from("a (1, #threads: 1)\n---\nse.exec_start  :  201685.078684\n"),
                           &ran_ns) == 0 &&
        ran_ns == INT64_C(201685078684));
    CHECK(procfs_parse_sched(span_from("se.vruntime : 1.0\n"), &ran_ns) == -EBADMSG);
}
