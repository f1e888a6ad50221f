#include "emit/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/span.h"
#include "emit/queue.h"
#include "emit/room.h"
#include "emit/unforked.h"

#define FOLDER_PREFIX "mssample-events-"
#define PAUSED_MARK S_ISVTX /* in the mode; it has no other effect on a folder with one user */
#define FILE_TIME_GRAIN_NS (20 * NS_PER_MS)

enum { STALE_AFTER_S = 60 }; /* long enough that its maker would have locked it */

enum { REMOVE_TRIES = 10 };

typedef void entry_visitor(void *context, int folder, const char *name);

static void each_entry(int folder, entry_visitor *visit, void *context)
{
    _Alignas(struct dirent64) char entries[4096];

    lseek(folder, 0, SEEK_SET);
    for (ssize_t len; (len = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < len;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            visit(context, folder, entry->d_name);
            at += entry->d_reclen;
        }
    }
}

static void remove_entry(void *context, int folder, const char *name)
{
    (void)context;
    if (unlinkat(folder, name, 0))
        unlinkat(folder, name, AT_REMOVEDIR);
}

static bool is_held(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB))
        return true;
    flock(fd, LOCK_UN);
    return false;
}

bool events_folder_wants_queues(int fd)
{
    struct stat found;

    return fstat(fd, &found) == 0 && found.st_uid == geteuid() && !(found.st_mode & PAUSED_MARK) &&
           is_held(fd);
}

size_t events_folder_queue_bytes(const char *path)
{
    const char *dot = strrchr(path, '.');
    int64_t kib;

    if (!dot || !span_to_int(span_from(dot + 1), &kib) || kib <= 0 || kib > QUEUE_BYTES_MAX / KIB ||
        (kib & (kib - 1)))
        return 0;
    return (size_t)(kib * KIB);
}

void events_folder_pause(struct events_folder *folder)
{
    folder->is_paused = folder->path[0] && fchmod(folder->fd, 0700 | PAUSED_MARK) == 0;
}

bool events_folder_resume(struct events_folder *folder)
{
    bool was_paused = folder->path[0] && folder->is_paused;

    if (was_paused)
        fchmod(folder->fd, 0700);
    folder->is_paused = false;
    return was_paused;
}

/* A sampler that was killed leaves its folder behind. */
static void remove_if_stale(void *context, int parent, const char *name)
{
    struct stat found;

    if (strncmp(name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) != 0 ||
        fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) || found.st_uid != geteuid() ||
        time(NULL) - found.st_mtime < STALE_AFTER_S)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    if (!is_held(fd)) {
        each_entry(fd, remove_entry, context);
        unlinkat(parent, name, AT_REMOVEDIR);
    }
    close(fd);
}

static int make_in(struct events_folder *folder, const char *parent, int64_t queue_bytes)
{
    unsigned long long random = (unsigned long long)clock_now_ns();

    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random ^= (unsigned long long)getpid() << 40;
    int len = snprintf(folder->path, sizeof folder->path, "%s/" FOLDER_PREFIX "%016llx.%d", parent,
                       random, (int)(queue_bytes / KIB));
    if (*parent != '/' || strchr(parent, ':') || len >= (int)sizeof folder->path)
        return -EINVAL;
    if (mkdir(folder->path, 0700))
        return error_from_errno();
    chmod(folder->path, 0700); /* whatever the umask */
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->fd >= 0 && flock(folder->fd, LOCK_EX | LOCK_NB) == 0) {
        unforked_add(folder->fd);
        room_make(folder->fd);
        return 0;
    }
    int status = error_from_errno();
    if (folder->fd >= 0)
        close(folder->fd);
    rmdir(folder->path);
    return status;
}

int events_folder_make(struct events_folder *folder, int64_t queue_bytes)
{
    const char *parents[] = {"/dev/shm", secure_getenv("TMPDIR"), "/tmp"};
    int status = 0;

    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (!parents[i] || (status = make_in(folder, parents[i], queue_bytes)))
            continue;
        int parent = open(parents[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (parent >= 0) {
            each_entry(parent, remove_if_stale, NULL);
            close(parent);
        }
        return 0;
    }
    folder->path[0] = '\0';
    return error_system(status, "can't make a folder for events in /dev/shm or /tmp");
}

void events_folder_remove(struct events_folder *folder)
{
    if (!folder->path[0])
        return;
    flock(folder->fd, LOCK_UN); /* a child that clone() made shares it */
    /* A producer that found it held a moment ago may still add a queue. */
    for (int tries = 0; tries < REMOVE_TRIES && rmdir(folder->path) && errno == ENOTEMPTY; tries++)
        each_entry(folder->fd, remove_entry, NULL);
    unforked_close(folder->fd);
    folder->path[0] = '\0';
}

struct taker {
    void (*take)(void *context, int fd);
    void *context;
    bool must_retry;
};

static void hand_over(const struct taker *taker, int fd)
{
    unforked_add(fd);
    taker->take(taker->context, fd);
}

static void take_entry(void *context, int folder, const char *name)
{
    struct taker *taker = context;

    if (strncmp(name, QUEUE_PREFIX, strlen(QUEUE_PREFIX)) != 0)
        return;
    int fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        taker->must_retry = true;
    else if (unlinkat(folder, name, 0) == 0 && fd >= 0)
        hand_over(taker, fd);
    else if (fd >= 0)
        close(fd);
}

void events_folder_take_queues(struct events_folder *folder, void (*take)(void *context, int fd),
                               void *context)
{
    struct taker taker = {take, context, false};
    struct stat found;

    if (!folder->path[0] || fstat(folder->fd, &found))
        return;
    int64_t changed_ns = found.st_mtim.tv_sec * NS_PER_S + found.st_mtim.tv_nsec;
    if (changed_ns == folder->changed_ns)
        return;
    /* File times are coarse, so a later change may yet get this same one. */
    bool is_past = llabs(clock_read_ns(CLOCK_REALTIME) - changed_ns) > FILE_TIME_GRAIN_NS;
    each_entry(folder->fd, take_entry, &taker);
    folder->changed_ns = is_past && !taker.must_retry ? changed_ns : 0;
}

void events_folder_let_go(struct events_folder *folder, int fd)
{
    struct stat found;
    bool is_counted = folder->path[0] && fstat(fd, &found) == 0;

    unforked_close(fd);
    if (is_counted)
        room_give_back(folder->fd, (size_t)found.st_size);
}

void events_folder_add_to_list(const struct events_folder *folder, struct buffer *list)
{
    const char *outer = secure_getenv(EVENTS_VARIABLE);

    buffer_add_text(list, outer ? outer : "");
    if (folder->path[0] && !(outer && strstr(outer, folder->path)))
        buffer_printf(list, "%s%s", list->len ? ":" : "", folder->path);
}
