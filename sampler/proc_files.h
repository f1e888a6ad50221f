/* Reads files under a proc root, through held descriptors while a budget of them lasts. */
#pragma once

#include "base/buffer.h"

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
    int root;
    bool is_procfs; /* not a copy, so a held descriptor stays current */
    bool is_ours;   /* and its pids are the ones that system calls take */
    int held, budget;
    int lowest_fd, fd_ceiling;
    struct buffer text;
    int64_t reads, opens;
};

/* A guest in another program holds at most a quarter of its descriptors, and high-numbered ones. */
int proc_files_open(struct proc_files *files, const char *root, bool is_guest);
void proc_files_close(struct proc_files *files);

/* *text lasts until the next call. `held` may be NULL. Returns 0 or a negative errno, and sets no
 * message. A task that is gone gives -ESRCH or -ENOENT. */
int proc_read(struct proc_files *files, struct proc_path path, struct held *held, enum hold hold,
              struct span *text);
void proc_release(struct proc_files *files, struct held *held);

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

bool proc_means_gone(int status);
