/* One pure parser for each file that the sampler reads. Each returns 0, or -EBADMSG with *out
 * untouched. A figure that this kernel doesn't give is UNKNOWN. */
#pragma once

#include "base/span.h"

#define PAGES_MAX (INT64_C(1) << 45) /* 57 bits of address */

enum {
    KERNEL_NAME_MAX = 15, /* of a user's task */
    TASK_NAME_MAX = 63,   /* a kernel worker's is longer */
    TASK_FLAG_FORKED = 0x40,
};

/* PID/stat and PID/task/TID/stat. */
struct task_stat {
    char name[TASK_NAME_MAX + 1];
    char state;
    int64_t ppid, flags, threads;
    int64_t minor_faults, major_faults, children_minor_faults, children_major_faults;
    int64_t user_ticks, system_ticks, children_user_ticks, children_system_ticks;
    int64_t start_ticks;
    int64_t size_bytes, resident_pages; /* statm's are closer; 0 if absent */
    int64_t stack_start;                /* moves at exec */
    int64_t cpu;                        /* the one that it last ran on */
};
int procfs_parse_task_stat(struct span text, struct task_stat *out);

/* A process whose main thread alone has exited also shows state Z. */
static inline bool task_stat_is_zombie(const struct task_stat *stat)
{
    return stat->state == 'Z' && stat->threads <= 1;
}

struct schedstat {
    int64_t run_ns, wait_ns;
};
int procfs_parse_schedstat(struct span text, struct schedstat *out);

/* PID/task/TID/syscall. */
enum { CALL_NONE = -1, CALL_RUNNING = -2 }; /* blocked outside a call; on a CPU or queued for one */
struct call {
    int64_t number;
    uint64_t arguments[6], stack, code;
};
int procfs_parse_syscall(struct span text, struct call *out);

/* PID/fdinfo/N of an epoll: takes the next descriptor that it watches. */
bool procfs_next_watched(struct span *text, int64_t *fd, uint64_t *events);

/* PID/task/TID/sched: when it last ran, on a clock that its last CPU has to itself. */
int procfs_parse_sched(struct span text, int64_t *ran_ns);

struct statm {
    int64_t size_pages, resident_pages, mapped_pages; /* mapped: files and shared memory */
    int64_t is_in_exec; /* its address space holds only the new stack */
};
int procfs_parse_statm(struct span text, struct statm *out);

struct task_status {
    int64_t tgid, high_water_bytes, swap_bytes;
    struct span cpus_allowed;                 /* points into the text */
    uint64_t ignored_signals, caught_signals; /* signal N is bit N - 1 */
    char state;                               /* as in `stat`, which can block; 0 if absent */
};
int procfs_parse_status(struct span text, struct task_status *out);

enum { IO_READ, IO_WRITE, IO_READ_ALL, IO_WRITE_ALL, IO_CANCELLED, IO_CALLS, IO_COUNT };
struct task_io {
    int64_t bytes[IO_COUNT]; /* the last is a count */
};
int procfs_parse_io(struct span text, struct task_io *out);

struct smaps_rollup {
    int64_t rss, pss, private_bytes;
    int64_t anonymous, anonymous_pss;
};
int procfs_parse_smaps_rollup(struct span text, struct smaps_rollup *out);

struct meminfo {
    int64_t total, available, shared;
    bool is_estimate; /* there is no MemAvailable */
};
int procfs_parse_meminfo(struct span text, struct meminfo *out);

enum { TICKS_USER, TICKS_SYSTEM, TICKS_IOWAIT, TICKS_IDLE, TICKS_STEAL, TICKS_COUNT };
struct cpu_ticks {
    int64_t in[TICKS_COUNT];
};
/* /proc/stat. */
struct host_stat {
    struct cpu_ticks all;
    struct span cpu_lines; /* for procfs_next_cpu; points into the text */
    int64_t cpus, switches, forks, running;
    uint64_t cpu_set_hash; /* changes when a CPU comes or goes */
};
int procfs_parse_host_stat(struct span text, struct host_stat *out);
bool procfs_next_cpu(struct span *cpu_lines, int64_t *cpu, struct cpu_ticks *out);

/* /proc/loadavg: the pid that was last given out in the reader's namespace. */
int procfs_parse_loadavg(struct span text, int64_t *last_pid);

/* pressure/RESOURCE, and a cgroup's RESOURCE.pressure: the total of the "some" line. */
int procfs_parse_pressure(struct span text, int64_t *stalled_us);

/* The number after `key` at the start of a line, as bytes if " kB" follows it, or UNKNOWN. */
int64_t procfs_find_value(struct span text, const char *key);
/* vmstat, or a cgroup's memory.stat: the pages read back soon after their eviction, or UNKNOWN. */
int64_t procfs_find_refaults(struct span text);

/* PID/cgroup: the path in the version 1 hierarchy that has `controller`, or for NULL, in the
 * version 2 one. */
int procfs_parse_cgroup(struct span text, const char *controller, struct span *path);

enum { MOUNT_PATH_MAX = 1024 };
struct cgroup_folder {
    char path[2 * MOUNT_PATH_MAX];
    size_t mount_len; /* the part of `path` that is the mount point */
    /* Folders that are missing from `path` just after the mount point. A mount from outside the
     * reader's cgroup namespace says how far down that namespace starts, but not where. */
    int unnamed_levels;
    bool has_local_events; /* memory.events leaves out the cgroups below */
};
/* PID/mountinfo: where that cgroup's files are. */
int procfs_parse_cgroup_mount(struct span text, const char *controller, struct span path,
                              struct cgroup_folder *out);
/* PID/mountinfo: the path, as in PID/cgroup, of the cgroup whose files would be in that folder. */
int procfs_find_cgroup_of_folder(struct span text, struct span folder, char out[MOUNT_PATH_MAX]);
/* PID/mountinfo: whether any part of that hierarchy is mounted. */
bool procfs_mounts_cgroups(struct span text, const char *controller);
