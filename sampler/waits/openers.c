/* Finds who has the other end of a pipe or a socket, or the lock on a file.
 *
 * The kernel has no such index, so we keep one of the tree's open files, by the text of their
 * links. A process that has not run has the same files. One that has is listed again after a pause
 * that grows, or at once if a file is missing. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/waits/picture.h"

#define FIRST_RESCAN_NS (20 * NS_PER_MS)
#define LAST_RESCAN_NS (10 * NS_PER_S)
#define STRANGER_TRUSTED_NS (5 * NS_PER_S)
#define STRANGER_SEARCH_NS (20 * NS_PER_MS)

enum { FILES_MAX = 20000, STRANGER_FILES_MAX = 1024 };

struct opener {
    struct link link;
    struct seen_process *process;
    int64_t key;
    int fd;
    mode_t mode; /* of its link, which says whether it reads or writes; 0 until that is needed */
};

/* A file that nobody in the tree was found to hold. */
struct stranger {
    int64_t first_look, searched_ns;
    bool is_sought;
    char name[TASK_NAME_MAX + 16];
};

static void forget_files(struct picture *picture, struct seen_process *process)
{
    for (size_t i = 0; i < process->holder_count; i++) {
        struct opener *holder = &process->holders[i];
        struct list *all = intmap_get(&picture->files_by_key, holder->key);
        list_remove(all, &holder->link);
        if (all->count == 0) {
            intmap_remove(&picture->files_by_key, holder->key);
            free(all);
        }
    }
    process->holder_count = 0;
}

void openers_forget(struct picture *picture, struct seen_process *process)
{
    forget_files(picture, process);
    free(process->holders);
    list_discard(&picture->unscanned, &process->unscanned_link);
}

void openers_note_run(struct picture *picture, struct seen_process *process)
{
    if (!list_holds(&picture->unscanned, &process->unscanned_link))
        list_append(&picture->unscanned, &process->unscanned_link);
}

/* proc_list leaves out 0, which no task has for an id. */
static size_t list_files(struct picture *picture, int tid, struct buffer *fds)
{
    if (proc_list(picture->files, (struct proc_path){.pid = tid, .name = "fd"}, fds))
        return 0;
    buffer_add(fds, &(int){0}, sizeof(int));
    return fds->len / sizeof(int);
}

/* A main thread that has exited shows no files. */
static int tid_with_files(const struct seen_process *process)
{
    if (!process->main || process->main->is_gone)
        LIST_EACH (struct seen_thread, thread, &process->active, link)
            if (!thread->is_gone)
                return thread->tid;
    return process->pid;
}

static void scan(struct picture *picture, struct seen_process *process)
{
    int tid = tid_with_files(process);
    size_t count = (size_t)min64((int64_t)list_files(picture, tid, &picture->ids), FILES_MAX);
    char link[LINK_TEXT_MAX];

    forget_files(picture, process);
    list_remove(&picture->unscanned, &process->unscanned_link);
    process->rescan_gap_ns = clamp64(2 * process->rescan_gap_ns, FIRST_RESCAN_NS, LAST_RESCAN_NS);
    process->rescan_ns = picture->now_ns + process->rescan_gap_ns;
    if (!array_reserve(&process->holders, &process->holder_capacity, count, sizeof(struct opener)))
        return;
    for (size_t i = 0; i < count; i++) {
        int fd = ((const int *)(void *)picture->ids.data)[i];
        descriptor_read_link(picture, tid, fd, link);
        int64_t key = intmap_text_key(link);
        struct list *all = intmap_get(&picture->files_by_key, key);
        if (!*link || (!all && !(all = intmap_add_new(&picture->files_by_key, key, sizeof *all))))
            continue;
        struct opener *holder = &process->holders[process->holder_count++];
        *holder = (struct opener){.process = process, .key = key, .fd = fd};
        list_append(all, &holder->link);
    }
}

static bool rescan(struct picture *picture, bool is_urgent)
{
    LIST_EACH_SAFE (struct seen_process, process, &picture->unscanned, unscanned_link) {
        if (!is_urgent && process->rescan_ns > picture->now_ns)
            continue;
        if (!allowance_is_left(picture, picture->scans))
            return false;
        int64_t before_ns = own_cpu_ns();
        scan(picture, process);
        allowance_spend(picture, &picture->scans, before_ns);
    }
    return true;
}

bool openers_rescan(struct picture *picture)
{
    return rescan(picture, true);
}

static bool is_on_side(struct picture *picture, int tid, int fd, enum side side, mode_t *mode)
{
    char path[48];
    struct stat link;
    struct span info;

    if (side == SIDE_LOCKS) { /* not /proc/locks, whose reader holds up every lock on the machine */
        snprintf(path, sizeof path, "fdinfo/%d", fd);
        return picture_read(picture, tid, 0, path, NULL, &info) == 0 &&
               memmem(info.at, info.len, "\nlock:", 6);
    }
    snprintf(path, sizeof path, "%d/fd/%d", tid, fd);
    if (side != SIDE_ANY && !*mode &&
        fstatat(picture->files->root, path, &link, AT_SYMLINK_NOFOLLOW) == 0)
        *mode = link.st_mode;
    return side == SIDE_ANY || *mode & (side == SIDE_READS ? S_IRUSR : S_IWUSR);
}

static bool is_alive(const struct seen_process *process)
{
    return !process->main || !process->main->is_gone ||
           process->active.count + process->idle.count > 1;
}

/* Returns how many processes other than the waiter hold it. */
static int visit_holders(struct picture *picture, const struct seen_process *waiter,
                         const struct lead *lead, opener_taker *take, void *context, bool *is_own)
{
    const struct list *all = intmap_get(&picture->files_by_key, lead->key);
    const struct seen_process *last = NULL;
    int others = 0;

    LIST_EACH (struct opener, holder, all ? all : &(struct list){0}, link) {
        if (holder->process == last || !is_alive(holder->process) ||
            !is_on_side(picture, tid_with_files(holder->process), holder->fd, lead->side,
                        &holder->mode))
            continue;
        last = holder->process;
        others += last != waiter;
        *is_own |= last == waiter;
        if (take)
            take(context, holder->process);
    }
    return others;
}

static int64_t stranger_key(const struct lead *lead)
{
    return lead->key ^ lead->side;
}

enum holding openers_each(struct picture *picture, const struct seen_process *waiter,
                          const struct lead *lead, opener_taker *take, void *context)
{
    struct stranger *stranger = intmap_get(&picture->strangers, stranger_key(lead));
    bool is_own = false;

    if (picture->scanned_pass != picture->pass ||
        picture->scanned_count != picture->unscanned.count)
        rescan(picture, false);
    picture->scanned_pass = picture->pass;
    picture->scanned_count = picture->unscanned.count;
    if (visit_holders(picture, waiter, lead, take, context, &is_own) || is_own)
        return HELD_INSIDE;
    if (!stranger || picture->now_ns - stranger->searched_ns > STRANGER_TRUSTED_NS) {
        bool is_sure = rescan(picture, true);
        if (visit_holders(picture, waiter, lead, take, context, &is_own) || is_own)
            return HELD_INSIDE;
        if (!stranger && is_sure &&
            (stranger = intmap_add_new(&picture->strangers, stranger_key(lead), sizeof *stranger)))
            stranger->first_look = picture->look;
        if (!stranger)
            return HELD_UNSURE;
        stranger->searched_ns = picture->now_ns;
    }
    /* Its holder may have ended a moment ago, and the waiter not have woken yet. */
    return stranger->first_look < picture->look ? HELD_OUTSIDE : HELD_UNSURE;
}

static bool stranger_holds(struct picture *picture, int pid, const struct lead *lead)
{
    size_t count = list_files(picture, pid, &picture->ids);
    char link[LINK_TEXT_MAX];

    for (size_t i = 0; i < count && count <= STRANGER_FILES_MAX; i++) {
        int fd = ((const int *)(void *)picture->ids.data)[i];
        descriptor_read_link(picture, pid, fd, link);
        if (intmap_text_key(link) == lead->key &&
            is_on_side(picture, pid, fd, lead->side, &(mode_t){0}))
            return true;
    }
    return false;
}

/* The newest processes first, since a pipeline's are started together. */
static void seek_stranger(struct picture *picture, const struct lead *lead,
                          struct stranger *stranger)
{
    int64_t before_ns = own_cpu_ns();
    struct buffer pids = {0};

    stranger->is_sought = true;
    proc_list(picture->files, (struct proc_path){.name = "."}, &pids);
    for (size_t i = pids.len / sizeof(int); i-- && own_cpu_ns() - before_ns < STRANGER_SEARCH_NS;) {
        int pid = ((const int *)(void *)pids.data)[i];
        if (pid == getpid() || intmap_get(&picture->processes, pid) ||
            !stranger_holds(picture, pid, lead))
            continue;
        struct span name = picture_read_name(picture, pid, 0);
        snprintf(stranger->name, sizeof stranger->name, "%.*s (%d)", (int)name.len, name.at, pid);
        break;
    }
    buffer_free(&pids);
    allowance_spend(picture, &picture->stranger_scans, before_ns);
}

const char *openers_name_stranger(struct picture *picture, const struct lead *lead)
{
    struct stranger *stranger = intmap_get(&picture->strangers, stranger_key(lead));

    if (stranger && !stranger->is_sought && stranger->first_look < picture->look &&
        allowance_is_left(picture, picture->stranger_scans))
        seek_stranger(picture, lead, stranger);
    return stranger && *stranger->name ? stranger->name : NULL;
}

bool openers_may_have_stranger(struct picture *picture, const struct lead *lead)
{
    /* Not under the file's own key, which would say that nobody in the tree holds it. */
    int64_t key = ~stranger_key(lead);
    struct stranger *stranger = intmap_get(&picture->strangers, key);

    if (!stranger && allowance_is_left(picture, picture->stranger_scans) &&
        (stranger = intmap_add_new(&picture->strangers, key, sizeof *stranger)))
        seek_stranger(picture, lead, stranger);
    return !stranger || *stranger->name;
}
