/* Every parser takes any text. It gives figures that the sampler can compute with, or refuses and
 * leaves its output untouched. */
#include <errno.h>
#include <stdlib.h>

#include "sampler/procfs/parse.h"

enum { UNTOUCHED = 0x5A };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static bool is_parsed(int status, const void *out, size_t size)
{
    require(status == 0 || status == -EBADMSG);
    for (size_t i = 0; status && i < size; i++)
        require(((const unsigned char *)out)[i] == UNTOUCHED);
    return status == 0;
}

#define PARSES(out, parser, ...)             \
    (memset(&(out), UNTOUCHED, sizeof(out)), \
     is_parsed(parser(__VA_ARGS__, &(out)), &(out), sizeof(out)))

static bool lies_in(struct span part, struct span text)
{
    return part.len == 0 || (part.at >= text.at && part.at + part.len <= text.at + text.len);
}

static void check_cpu_list(struct span list)
{
    for (int64_t first, last; span_next_range(&list, &first, &last);)
        require(first >= 0 && last >= 0);
}

static void check_task_files(struct span text)
{
    struct task_stat stat;
    struct schedstat schedstat;
    struct task_status status;
    struct task_io io;

    if (PARSES(stat, procfs_parse_task_stat, text))
        require(memchr(stat.name, '\0', sizeof stat.name) && stat.ppid >= 0 && stat.threads >= 0 &&
                stat.user_ticks >= 0 && stat.system_ticks >= 0 && stat.start_ticks >= 0);
    if (PARSES(schedstat, procfs_parse_schedstat, text))
        require(schedstat.run_ns >= 0 && schedstat.wait_ns >= 0);
    if (PARSES(status, procfs_parse_status, text)) {
        require(status.high_water_bytes >= UNKNOWN && status.swap_bytes >= UNKNOWN &&
                lies_in(status.cpus_allowed, text));
        check_cpu_list(status.cpus_allowed);
    }
    if (PARSES(io, procfs_parse_io, text))
        for (int i = 0; i < IO_COUNT; i++)
            require(io.bytes[i] >= 0);
}

static void check_waiting_files(struct span text)
{
    struct call call;
    uint64_t events;
    int64_t ran_ns;

    if (PARSES(call, procfs_parse_syscall, text))
        require(call.number >= CALL_RUNNING);
    if (PARSES(ran_ns, procfs_parse_sched, text))
        require(ran_ns >= 0);
    for (int64_t fd; procfs_next_watched(&text, &fd, &events);)
        require(fd >= 0);
}

static void check_memory_files(struct span text)
{
    struct statm statm;
    struct smaps_rollup rollup;
    struct meminfo meminfo;

    if (PARSES(statm, procfs_parse_statm, text))
        require(statm.mapped_pages >= 0 && statm.mapped_pages <= statm.resident_pages);
    if (PARSES(rollup, procfs_parse_smaps_rollup, text))
        require(rollup.anonymous >= 0 && rollup.anonymous <= rollup.rss &&
                rollup.anonymous_pss >= 0 && rollup.anonymous_pss <= rollup.pss);
    if (PARSES(meminfo, procfs_parse_meminfo, text))
        require(meminfo.total > 0 && meminfo.available >= UNKNOWN &&
                meminfo.available <= meminfo.total);
}

static void check_host_files(struct span text)
{
    struct host_stat host;
    struct cpu_ticks ticks;
    int64_t stalled_us, cpu, cpus = 0;

    if (PARSES(host, procfs_parse_host_stat, text)) {
        require(lies_in(host.cpu_lines, text));
        for (; procfs_next_cpu(&host.cpu_lines, &cpu, &ticks); cpus++)
            require(cpu >= 0 && ticks.in[TICKS_USER] >= 0 && ticks.in[TICKS_SYSTEM] >= 0);
        require(cpus <= host.cpus);
    }
    if (PARSES(stalled_us, procfs_parse_pressure, text))
        require(stalled_us >= 0);
    require(procfs_find_value(text, "throttled_usec ") >= UNKNOWN);
    check_cpu_list(text);
}

/* The text serves as both PID/cgroup and PID/mountinfo. */
static void check_cgroup_files(struct span text, const char *controller)
{
    struct cgroup_folder folder;
    struct span path;

    if (!PARSES(path, procfs_parse_cgroup, text, controller))
        return;
    require(lies_in(path, text));
    procfs_find_cgroup_of_folder(text, path, (char[MOUNT_PATH_MAX]){0});
    if (PARSES(folder, procfs_parse_cgroup_mount, text, controller, path))
        require(folder.mount_len <= strlen(folder.path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = span_of((const char *)data, size);

    check_task_files(text);
    check_waiting_files(text);
    check_memory_files(text);
    check_host_files(text);
    check_cgroup_files(text, NULL);
    check_cgroup_files(text, "memory");
    return 0;
}
