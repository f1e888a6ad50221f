#include "tests/unit/fake_kernel.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/unit/harness.h"

enum { FILES_MAX = 2048, TEXT_MAX = 4096 };

struct kernel_state kernel;

static struct file {
    bool is_open, is_of_thread, was_listed;
    struct kernel_task *task; /* NULL for a file of the machine */
    int64_t birth;
    char name[32];
} files[FILES_MAX];

static int64_t clock_ticks(int64_t ns)
{
    return ns / (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static struct kernel_task *start(struct kernel_task *creator, int place, bool is_process)
{
    struct kernel_task *task = &kernel.tasks[place];
    int64_t boot_offset_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();

    REQUIRE(!task->process);
    *task = (struct kernel_task){.process = is_process ? task : creator->process,
                                 .parent = is_process ? creator : NULL,
                                 .id = KERNEL_FIRST_ID + place,
                                 .is_forked = creator != NULL,
                                 .birth = ++kernel.forks,
                                 .start_ticks = clock_ticks(kernel.now_ns + boot_offset_ns),
                                 .stack_start = creator ? creator->process->stack_start : 4096};
    snprintf(task->name, sizeof task->name, "%s", creator ? creator->name : "job");
    return task;
}

struct kernel_task *kernel_boot(int64_t now_ns)
{
    kernel = (struct kernel_state){.now_ns = now_ns};
    memset(files, 0, sizeof files);
    return start(NULL, 0, true);
}

struct kernel_task *kernel_start_thread(struct kernel_task *creator, int place)
{
    return start(creator, place, false);
}

struct kernel_task *kernel_fork(struct kernel_task *creator, int place)
{
    return start(creator, place, true);
}

void kernel_run(struct kernel_task *thread, int64_t ns)
{
    thread->run_ns += ns;
    kernel.cpu_ns += ns;
}

static void hand_children(const struct kernel_task *from, struct kernel_task *to)
{
    EACH_TASK (task)
        if (task->process && task->parent == from)
            task->parent = to;
}

static void end_side_thread(struct kernel_task *thread)
{
    hand_children(thread, thread->process);
    thread->process->exited_ns += thread->run_ns;
    thread->process = NULL;
}

static void end_side_threads(struct kernel_task *process)
{
    EACH_TASK (task)
        if (task->process == process && task != process)
            end_side_thread(task);
}

void kernel_exec(struct kernel_task *thread, const char *name)
{
    struct kernel_task *process = thread->process;
    int64_t run_ns = thread->run_ns;

    thread->run_ns = process->run_ns;
    process->run_ns = run_ns;
    end_side_threads(process);
    process->is_forked = false;
    process->stack_start += 4096;
    snprintf(process->name, sizeof process->name, "%s", name);
}

void kernel_exit(struct kernel_task *thread)
{
    if (thread != thread->process) {
        end_side_thread(thread);
        return;
    }
    end_side_threads(thread);
    hand_children(thread, kernel.tasks);
    thread->is_zombie = true;
}

static int64_t process_ns(const struct kernel_task *process, int *threads)
{
    int64_t ns = process->exited_ns;

    EACH_TASK (task) {
        ns += task->process == process ? task->run_ns : 0;
        *threads += task->process == process;
    }
    return ns;
}

void kernel_reap(struct kernel_task *zombie)
{
    zombie->parent->process->reaped_ns += process_ns(zombie, &(int){0}) + zombie->reaped_ns;
    zombie->process = NULL;
}

static int fail(int code)
{
    errno = code;
    return -1;
}

static struct kernel_task *find(long id)
{
    long place = id - KERNEL_FIRST_ID;
    return place >= 0 && place < KERNEL_IDS && kernel.tasks[place].process ? &kernel.tasks[place]
                                                                           : NULL;
}

static void enter(void)
{
    if (kernel.before_call)
        kernel.before_call();
}

static int open_file(int root, const char *path, int flags)
{
    struct file file = {.is_open = true};
    char *rest = (char *)path;
    int fd = 0;

    (void)root, (void)flags;
    enter();
    if (*path >= '0' && *path <= '9') {
        struct kernel_task *process = file.task = find(strtol(path, &rest, 10));
        if ((file.is_of_thread = strncmp(rest, "/task/", 6) == 0))
            file.task = find(strtol(rest + 6, &rest, 10));
        if (!file.task || file.task->process != process)
            return fail(ENOENT);
        file.birth = file.task->birth;
        rest++;
    }
    snprintf(file.name, sizeof file.name, "%s", rest);
    while (files[fd].is_open)
        REQUIRE(++fd < FILES_MAX);
    files[fd] = file;
    kernel.open_files++;
    return fd;
}

static int write_stat(const struct file *file, char *text)
{
    const struct kernel_task *task = file->task, *process = task->process;
    int threads = 0;
    int64_t all_ns = process_ns(process, &threads);

    return sprintf(
        text,
        "%d (%s) %c %d 1 1 0 -1 %d 0 %" PRId64 " 0 0 %" PRId64 " 0 %" PRId64 " 0 20 0 %d 0 %" PRId64
        " 0 0 0 0 0 %" PRId64 " 0\n",
        task->id, task->name, task->is_zombie ? 'Z' : 'S',
        process->parent ? process->parent->process->id : 1, task->is_forked ? TASK_FLAG_FORKED : 0,
        process->reaped_ns / NS_PER_US, clock_ticks(file->is_of_thread ? task->run_ns : all_ns),
        clock_ticks(process->reaped_ns), threads, task->start_ticks, process->stack_start);
}

static int write_text(const struct file *file, char *text)
{
    const struct kernel_task *task = file->task;
    bool is_gone = task && (!task->process || task->birth != file->birth);
    int len = 0;

    if (!task && strcmp(file->name, "stat") == 0)
        return sprintf(text, "cpu  1 0 0 1\ncpu0 1 0 0 1\ncpu1 1 0 0 1\nprocesses %" PRId64 "\n",
                       kernel.forks);
    if (task && strcmp(file->name, "children") == 0) {
        EACH_TASK (child)
            if (!is_gone && child->process && child->parent == task)
                len += sprintf(text + len, "%d ", child->id);
        return len;
    }
    if (is_gone)
        return fail(ESRCH);
    if (task && strcmp(file->name, "stat") == 0)
        return write_stat(file, text);
    if (task && strcmp(file->name, "schedstat") == 0)
        return sprintf(text, "%" PRId64 " 0 1\n", task->run_ns);
    if (task && strcmp(file->name, "statm") == 0)
        return task->is_zombie ? sprintf(text, "0 0 0 0\n")
                               : sprintf(text, "%d 9 0 0\n", task->process->id);
    if (task && strcmp(file->name, "io") == 0)
        return sprintf(
            text, "rchar: 0\nwchar: 0\nread_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n");
    return task ? 0 : fail(ENOENT);
}

static ssize_t read_file(int fd, void *out, size_t size, off_t offset)
{
    char text[TEXT_MAX];

    enter();
    int len = offset ? 0 : write_text(&files[fd], text);
    REQUIRE(files[fd].is_open && len < (int)size);
    memcpy(out, text, (size_t)max64(0, len));
    return len;
}

static ssize_t list_threads(int fd, void *entries, size_t size)
{
    enum { ENTRY_BYTES = 32 };
    struct file *file = &files[fd];
    size_t len = 0;

    enter();
    EACH_TASK (task) {
        if (file->was_listed || task->process != file->task || file->task->birth != file->birth)
            continue;
        REQUIRE(len + sizeof(struct dirent64) <= size);
        struct dirent64 *entry = (void *)((char *)entries + len);
        entry->d_reclen = ENTRY_BYTES;
        sprintf(entry->d_name, "%d", task->id);
        len += ENTRY_BYTES;
    }
    file->was_listed = true;
    return (ssize_t)len;
}

static int close_file(int fd)
{
    REQUIRE(files[fd].is_open);
    files[fd].is_open = false;
    kernel.open_files--;
    return 0;
}

static int count_threads(int root, const char *path, struct stat *out, int flags)
{
    int threads = 0;

    (void)root, (void)flags;
    enter();
    struct kernel_task *process = find(strtol(path, NULL, 10));
    if (!process)
        return fail(ENOENT);
    process_ns(process->process, &threads);
    out->st_nlink = (nlink_t)threads + 2;
    return 0;
}

static int find_clock(pid_t pid, clockid_t *clock)
{
    enter();
    *clock = pid;
    return find(pid) && find(pid)->process == find(pid) ? 0 : ESRCH;
}

/* As the real one does, it follows a reused pid. */
static int read_clock(clockid_t clock, struct timespec *out)
{
    if (find_clock(clock, &clock))
        return fail(EINVAL);
    *out = clock_timespec(process_ns(find(clock), &(int){0}));
    return 0;
}

const struct kernel fake_kernel = {open_file,     read_file,  list_threads, close_file,
                                   count_threads, find_clock, read_clock};
