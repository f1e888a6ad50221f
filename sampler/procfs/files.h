/* Reads files under a proc root, through held descriptors while a budget of them lasts. */
#pragma once

#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

#include "base/buffer.h"
#include "sampler/procfs/parse.h"

/* The system calls behind /proc and the processes' CPU clocks. A test may replace them all. */
struct kernel {
    int (*open)(int root, const char *path, int flags);
    ssize_t (*read)(int fd, void *out, size_t size, off_t offset);
    ssize_t (*list)(int fd, void *entries, size_t size);
    int (*close)(int fd);
    int (*stat)(int root, const char *path, struct stat *out, int flags);
    int (*find_clock)(pid_t pid, clockid_t *clock);
    int (*read_clock)(clockid_t clock, struct timespec *out);
};

/* A descriptor kept between reads. Zeroed memory holds none. */
struct held {
    int fd_plus_one;
};

enum hold {
    HOLD_NEVER,
    HOLD_IF_PLENTY, /* leaves a quarter of the budget to tasks that are running */
    HOLD_IF_ANY,
};

/* PID/task/TID/name, PID/name if tid is 0, or name itself if pid is 0 too. */
struct proc_path {
    int pid, tid;
    const char *name;
    bool is_paged; /* one read may not give all of it */
};

struct proc_files {
    const struct kernel *kernel;
    int root;
    int own_pid;       /* 0 unless `is_ours` */
    bool is_procfs;    /* not a copy, so a held descriptor stays current */
    bool is_ours;      /* and its pids are the ones that system calls take */
    bool is_root_lent; /* to a thread that was left behind, so it stays open */
    int held, budget;
    int lowest_fd, fd_ceiling;
    struct buffer text;
    int64_t reads, opens;
    int64_t ns_per_clock_tick, page_bytes;
    int64_t boot_offset_ns; /* CLOCK_BOOTTIME less CLOCK_MONOTONIC */
};

/* A guest in another program holds at most a quarter of its descriptors, and high-numbered ones. */
int proc_files_open(struct proc_files *files, const char *root, bool is_guest,
                    const struct kernel *kernel);
/* A reader of the same root for another thread. It holds nothing; free its `text`. */
struct proc_files proc_files_share(const struct proc_files *files);
/* Gives such a reader a part of the budget, for good. */
void proc_files_lend(struct proc_files *files, struct proc_files *to, int count);
void proc_files_close(struct proc_files *files);

/* *text lasts until the next call. `held` may be NULL. Returns 0 or a negative errno, and sets no
 * message. A task that is gone gives -ESRCH or -ENOENT. */
int proc_read(struct proc_files *files, struct proc_path path, struct held *held, enum hold hold,
              struct span *text);
/* The caller closes it. Returns a descriptor or a negative errno. */
int proc_open(struct proc_files *files, struct proc_path path, int flags);
void proc_release(struct proc_files *files, struct held *held);
/* The path of the file that it runs. Empty if that can't be read. */
struct span proc_read_program(const struct proc_files *files, int pid, char path[PATH_MAX]);
int proc_read_stat(struct proc_files *files, int pid, struct task_stat *stat);
/* False too for a task with no address space. `held` may be NULL. */
bool proc_read_statm(struct proc_files *files, int pid, int tid, struct held *held,
                     struct statm *out);
bool proc_is_in_exec(struct proc_files *files, int pid);
/* UNKNOWN once its process is gone. */
int64_t proc_read_clock(struct proc_files *files, clockid_t clock);

/* The numbered entries of a folder, as an array of int in `ids`. */
int proc_list(struct proc_files *files, struct proc_path path, struct buffer *ids);
/* How many threads the process has, from its task folder's link count, or UNKNOWN. */
int64_t proc_count_threads(struct proc_files *files, int pid);

static inline bool proc_is_held(struct held held)
{
    return held.fd_plus_one != 0;
}

static inline bool proc_has_plenty(const struct proc_files *files)
{
    return files->held < files->budget - files->budget / 4;
}

static inline int64_t proc_ticks_to_ns(const struct proc_files *files, int64_t ticks)
{
    const int64_t ns_max = INT64_MAX / 1024; /* so that sums of them can't overflow */
    return min64(ticks, ns_max / files->ns_per_clock_tick) * files->ns_per_clock_tick;
}

bool proc_means_gone(int status);
/* Of memory or descriptors, which may pass. */
bool proc_means_shortage(int status);
