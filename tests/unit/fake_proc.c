#include "tests/unit/fake_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/harness.h"

enum { TASKS_MAX = 1024, TEXT_MAX = 1 << 17, NAME_ROOM = 64 };

/* It allocates nothing and calls nothing that faults.c wraps, so it works under any fault. */
static struct fake_task tasks[TASKS_MAX];
static size_t task_count;
static int64_t births;
static unsigned lacking;
static char root[PATH_MAX / 2];

const char *fake_proc_root(void)
{
    return root;
}

static int open_making_folders(char *path)
{
    int fd = openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    for (char *slash = path + strlen(root); fd < 0 && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    return fd < 0 ? openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : fd;
}

void fake_proc_write(const char *path, const char *format, ...)
{
    static char text[TEXT_MAX];
    char full[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    int len = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(full, sizeof full, "%s/%s", root, path);
    int fd = open_making_folders(full);
    /* Not O_TRUNC, which makes ext4 flush the file. */
    REQUIRE(fd >= 0 && len < TEXT_MAX && pwrite(fd, text, (size_t)len, 0) == len &&
            ftruncate(fd, len) == 0 && close(fd) == 0);
}

static const char *process_file(const struct fake_task *task, const char *name)
{
    static char path[NAME_ROOM];
    snprintf(path, sizeof path, "%d/%s", task->process->tid, name);
    return path;
}

static const char *thread_file(const struct fake_task *task, const char *name)
{
    static char path[NAME_ROOM];
    snprintf(path, sizeof path, "%d/task/%d/%s", task->process->tid, task->tid, name);
    return path;
}

static void write_stat(const char *path, const struct fake_task *task, int64_t run_ns, int threads)
{
    int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);

    fake_proc_write(path,
                    "%d (%s) S %d 1 1 0 -1 0 %" PRId64 " 0 0 0 %" PRId64 " 0 %" PRId64
                    " 0 20 0 %d 0 %" PRId64 " 0 0 0 0 0 4096 0\n",
                    task->tid, task->name, task->process->ppid, task->faults, run_ns / tick_ns,
                    task->process->reaped_ns / tick_ns, threads, task->start_ticks);
}

static void write_times(const struct fake_task *task)
{
    const struct fake_task *process = task->process;
    int64_t run_ns = process->exited_ns;
    int threads = 0;

    for (size_t i = 0; i < task_count; i++) {
        threads += tasks[i].process == process;
        run_ns += tasks[i].process == process ? tasks[i].run_ns : 0;
    }
    write_stat(process_file(task, "stat"), process, run_ns, threads);
    write_stat(thread_file(task, "stat"), task, task->run_ns, threads);
    if (!(lacking & NO_SCHEDSTAT))
        fake_proc_write(thread_file(task, "schedstat"), "%" PRId64 " %" PRId64 " 1\n", task->run_ns,
                        task->wait_ns);
}

static void write_children(const struct fake_task *thread)
{
    char text[TASKS_MAX * 8 + 1] = "";
    int len = 0;

    for (size_t i = 0; i < task_count; i++)
        if (tasks[i].process == &tasks[i] && tasks[i].ppid == thread->tid)
            len += sprintf(text + len, "%d ", tasks[i].tid);
    if (!(lacking & NO_CHILDREN))
        fake_proc_write(thread_file(thread, "children"), "%s", text);
}

static void write_memory(const struct fake_task *process)
{
    int64_t pages = 8 * MIB / sysconf(_SC_PAGESIZE);

    fake_proc_write(process_file(process, "statm"), "%" PRId64 " %" PRId64 " 0 0 0 0 0\n",
                    2 * pages, pages);
    fake_proc_write(process_file(process, "status"),
                    "Tgid:\t%d\nVmHWM:\t8192 kB\nVmSwap:\t0 kB\nCpus_allowed_list:\t0-4095\n",
                    process->tid);
    if (!(lacking & NO_SMAPS_ROLLUP))
        fake_proc_write(process_file(process, "smaps_rollup"),
                        "Rss: 8192 kB\nPss: 6144 kB\nPss_Anon: 6144 kB\nPrivate_Clean: 0 kB\n"
                        "Private_Dirty: 4096 kB\nAnonymous: 8192 kB\n");
}

static struct fake_task *add_task(struct fake_task *process, int tid, int ppid, const char *name)
{
    struct fake_task *task = tasks;

    while (task < tasks + task_count && task->process)
        task++;
    REQUIRE(task < tasks + TASKS_MAX);
    task_count += task == tasks + task_count;
    *task = (struct fake_task){
        .process = process ? process : task, .tid = tid, .ppid = ppid, .start_ticks = ++births};
    snprintf(task->name, sizeof task->name, "%s", name);
    write_times(task);
    write_children(task);
    return task;
}

struct fake_task *fake_thread(struct fake_task *process, int tid, const char *name)
{
    return add_task(process, tid, 0, name);
}

struct fake_task *fake_fork(const struct fake_task *parent, int pid, const char *name)
{
    struct fake_task *process = add_task(NULL, pid, parent ? parent->tid : 1, name);

    write_memory(process);
    fake_proc_write(
        process_file(process, "io"),
        "rchar: 0\nwchar: 0\nread_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n");
    if (parent)
        write_children(parent);
    return process;
}

void fake_run(struct fake_task *task, int64_t run_ns, int64_t wait_ns)
{
    task->run_ns += run_ns;
    task->wait_ns += wait_ns;
    write_times(task);
}

void fake_exit(struct fake_task *task)
{
    struct fake_task *process = task->process;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", root,
             task == process ? process_file(task, "") : thread_file(task, ""));
    REQUIRE(scratch_remove(path));
    process->exited_ns += task->run_ns;
    task->process = NULL;
    if (task != process)
        write_times(process);
    for (struct fake_task *parent = tasks; task == process && parent < tasks + task_count;
         parent++) {
        if (parent->process != parent || parent->tid != task->ppid)
            continue;
        parent->reaped_ns += task->exited_ns + task->reaped_ns;
        write_times(parent);
        write_children(parent);
    }
}

struct fake_task *fake_proc_create(unsigned lacks)
{
    snprintf(root, sizeof root, "%s/proc", scratch_dir());
    REQUIRE(scratch_remove(root) || errno == ENOENT);
    task_count = 0;
    births = 0;
    lacking = lacks;
    fake_proc_write("stat", "cpu  2 0 0 2 0 0 0 0\ncpu0 1 0 0 1 0 0 0 0\ncpu1 1 0 0 1 0 0 0 0\n"
                            "ctxt 1\nprocesses 1\nprocs_running 1\n");
    fake_proc_write("meminfo", "MemTotal: 1048576 kB\nMemAvailable: 786432 kB\n");
    return fake_fork(NULL, FAKE_PID, "job");
}
