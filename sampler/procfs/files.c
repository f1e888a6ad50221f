#include "sampler/procfs/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

enum {
    TEXT_MAX = 16 << 20,
    READ_ROOM = 4096,
    SPARE_DESCRIPTORS = 64, /* for outputs, and for what is read without being held */
    HELD_MAX = 1 << 15,     /* each costs about 5 kB of kernel memory */
    TASK_PATH_MAX = 64,
};

static void set_budget(struct proc_files *files, bool is_guest)
{
    struct rlimit limit = {.rlim_cur = FD_SETSIZE};
    getrlimit(RLIMIT_NOFILE, &limit);
    int soft = limit.rlim_cur > INT_MAX ? INT_MAX : (int)limit.rlim_cur;

    files->budget = (int)clamp64(is_guest ? soft / 4 : soft - SPARE_DESCRIPTORS, 0, HELD_MAX);
    /* Numbers in one band bound all of a host's samplers together, and leave select() its own. */
    files->lowest_fd = is_guest ? (int)min64(soft - soft / 4, FD_SETSIZE) : 0;
    files->fd_ceiling = is_guest ? files->lowest_fd + files->budget : soft - SPARE_DESCRIPTORS / 2;
}

static bool shows_our_pids(int root)
{
    char link[32];
    int64_t pid;
    ssize_t len = readlinkat(root, "self", link, sizeof link);
    return len > 0 && span_to_int(span_of(link, (size_t)len), &pid) && pid == getpid();
}

static int open_at(int root, const char *path, int flags)
{
    return openat(root, path, flags);
}

int proc_files_open(struct proc_files *files, const char *root, bool is_guest,
                    const struct kernel *kernel)
{
    static const struct kernel linux_kernel = {
        open_at, pread, getdents64, close, fstatat, clock_getcpuclockid, clock_gettime};
    struct statfs kind;

    *files = (struct proc_files){.kernel = kernel ? kernel : &linux_kernel,
                                 .ns_per_clock_tick = NS_PER_S / max64(1, sysconf(_SC_CLK_TCK)),
                                 .page_bytes = sysconf(_SC_PAGESIZE),
                                 .boot_offset_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns()};
    if ((files->root = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_system(error_from_errno(), "can't open the proc root %s", root);
    files->is_procfs = fstatfs(files->root, &kind) == 0 && kind.f_type == PROC_SUPER_MAGIC;
    files->is_ours = files->is_procfs && shows_our_pids(files->root);
    files->own_pid = files->is_ours ? getpid() : 0;
    if (files->is_procfs)
        set_budget(files, is_guest);
    return 0;
}

struct proc_files proc_files_share(const struct proc_files *files)
{
    return (struct proc_files){.kernel = files->kernel,
                               .root = files->root,
                               .is_procfs = files->is_procfs,
                               .page_bytes = files->page_bytes};
}

void proc_files_lend(struct proc_files *files, struct proc_files *to, int count)
{
    files->budget -= count;
    to->budget = count;
    to->lowest_fd = files->lowest_fd;
    to->fd_ceiling = files->fd_ceiling;
}

void proc_files_close(struct proc_files *files)
{
    if (files->root >= 0 && !files->is_root_lent)
        close(files->root);
    files->root = -1;
    buffer_free(&files->text);
}

bool proc_means_gone(int status)
{
    return status == -ESRCH || status == -ENOENT;
}

bool proc_means_shortage(int status)
{
    return status == -ENOMEM || status == -EMFILE || status == -ENFILE;
}

static const char *spell(struct proc_path path, char text[TASK_PATH_MAX])
{
    if (path.tid)
        snprintf(text, TASK_PATH_MAX, "%d/task/%d/%s", path.pid, path.tid, path.name);
    else if (path.pid)
        snprintf(text, TASK_PATH_MAX, "%d/%s", path.pid, path.name);
    return path.pid ? text : path.name;
}

int proc_open(struct proc_files *files, struct proc_path path, int flags)
{
    char text[TASK_PATH_MAX];
    int fd = files->kernel->open(files->root, spell(path, text),
                                 O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    files->opens++;
    return fd < 0 ? error_from_errno() : fd;
}

static int read_whole(struct proc_files *files, int fd, bool is_paged)
{
    struct buffer *text = &files->text;

    buffer_reset(text);
    for (;;) {
        char *room = buffer_reserve(text, READ_ROOM);
        if (!room)
            return -ENOMEM;
        size_t wanted = text->capacity - text->len - 1;
        ssize_t got = files->kernel->read(fd, room, wanted, (off_t)text->len);
        files->reads++;
        if (got < 0)
            return error_from_errno();
        text->len += (size_t)got;
        if (got == 0 || (!is_paged && (size_t)got < wanted))
            return 0;
        if (text->len > TEXT_MAX)
            return -EFBIG;
    }
}

/* Takes `fd`. */
static void hold_or_close(struct proc_files *files, int fd, struct held *held, enum hold hold)
{
    bool wanted = hold == HOLD_IF_ANY ? files->held < files->budget
                                      : hold == HOLD_IF_PLENTY && proc_has_plenty(files);

    if (wanted && fd < files->lowest_fd) {
        int high = fcntl(fd, F_DUPFD_CLOEXEC, files->lowest_fd);
        close(fd);
        fd = high;
    }
    if (wanted && fd >= 0 && fd < files->fd_ceiling) {
        held->fd_plus_one = fd + 1;
        files->held++;
    } else if (fd >= 0) {
        files->kernel->close(fd);
    }
}

int proc_read(struct proc_files *files, struct proc_path path, struct held *held, enum hold hold,
              struct span *text)
{
    bool was_held = held && proc_is_held(*held);
    int fd = was_held ? held->fd_plus_one - 1 : proc_open(files, path, 0);

    if (fd < 0)
        return fd;
    int status = read_whole(files, fd, path.is_paged);
    if (!was_held)
        hold_or_close(files, fd, held, held && status == 0 ? hold : HOLD_NEVER);
    *text = buffer_span(&files->text);
    return status;
}

void proc_release(struct proc_files *files, struct held *held)
{
    if (!proc_is_held(*held))
        return;
    files->kernel->close(held->fd_plus_one - 1);
    held->fd_plus_one = 0;
    files->held--;
}

int proc_read_stat(struct proc_files *files, int pid, struct task_stat *stat)
{
    struct span text;
    int status =
        proc_read(files, (struct proc_path){.pid = pid, .name = "stat"}, NULL, HOLD_NEVER, &text);
    return status ? status : procfs_parse_task_stat(text, stat);
}

bool proc_read_statm(struct proc_files *files, int pid, int tid, struct held *held,
                     struct statm *out)
{
    struct span text;
    return proc_read(files, (struct proc_path){pid, tid, "statm", false}, held, HOLD_IF_ANY,
                     &text) == 0 &&
           procfs_parse_statm(text, out) == 0 && out->size_pages > 0;
}

struct span proc_read_program(const struct proc_files *files, int pid, char path[PATH_MAX])
{
    char link[TASK_PATH_MAX];
    const char *name = spell((struct proc_path){.pid = pid, .name = "exe"}, link);

    path[max64(0, readlinkat(files->root, name, path, PATH_MAX - 1))] = '\0';
    return span_from(path);
}

bool proc_is_in_exec(struct proc_files *files, int pid)
{
    struct statm statm;
    return files->is_procfs && proc_read_statm(files, pid, 0, NULL, &statm) && statm.is_in_exec;
}

int64_t proc_read_clock(struct proc_files *files, clockid_t clock)
{
    struct timespec now;

    files->reads++;
    return files->kernel->read_clock(clock, &now) ? UNKNOWN : now.tv_sec * NS_PER_S + now.tv_nsec;
}

int proc_list(struct proc_files *files, struct proc_path path, struct buffer *ids)
{
    _Alignas(struct dirent64) char entries[16384];
    int fd = proc_open(files, path, O_DIRECTORY);
    ssize_t len;

    buffer_reset(ids);
    if (fd < 0)
        return fd;
    /* Not readdir, which allocates for each folder that it opens. */
    while (files->reads++, (len = files->kernel->list(fd, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < len;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            int64_t id;
            if (span_to_int(span_from(entry->d_name), &id) && id > 0 && id <= INT_MAX)
                buffer_add(ids, &(int){(int)id}, sizeof(int));
            at += entry->d_reclen;
        }
    }
    int status = len < 0 ? error_from_errno() : ids->failed ? -ENOMEM : 0;
    files->kernel->close(fd);
    return status;
}

int64_t proc_count_threads(struct proc_files *files, int pid)
{
    char text[TASK_PATH_MAX];
    struct stat folder;

    if (!files->is_procfs ||
        files->kernel->stat(
            files->root, spell((struct proc_path){.pid = pid, .name = "task"}, text), &folder, 0))
        return UNKNOWN;
    return (int64_t)folder.st_nlink - 2;
}
