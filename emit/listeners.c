#include "emit/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/span.h"
#include "emit/folder.h"
#include "emit/room.h"

struct listeners *_Atomic listeners;

/* These a forked child keeps. They change under the mutex. */
static char own_folders[LISTENERS_MAX][EVENTS_FOLDER_MAX];
static char connected_folders[LISTENERS_MAX][EVENTS_FOLDER_MAX];
static bool forks_wipe;

static void wipe(void)
{
    memset(listeners, 0, sizeof *listeners);
}

static void make_listeners(void)
{
    static struct listeners fallback;
    void *page =
        mmap(NULL, sizeof fallback, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    /* Unlike a fork handler, this also covers clone(). */
    forks_wipe = page != MAP_FAILED && madvise(page, sizeof fallback, MADV_WIPEONFORK) == 0;
    listeners = page != MAP_FAILED ? page : &fallback;
    pthread_atfork(NULL, NULL, wipe);
}

static struct listeners *lock_listeners(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_listeners);
    pthread_mutex_lock(&listeners->mutex);
    return listeners;
}

/* Its pages are claimed now, so it may be smaller than the sampler asks for. */
static void *map_queue(int at, int fd, void *folder)
{
    size_t capacity = room_claim(at, fd, sizeof(struct queue), events_folder_queue_bytes(folder),
                                 QUEUE_BYTES_MIN);

    if (!capacity || flock(fd, LOCK_EX | LOCK_NB))
        return NULL;
    void *spare = spares_take(&listeners->spares, sizeof(struct queue) + capacity);
    struct queue *queue = mmap(spare, sizeof *queue + capacity, PROT_READ | PROT_WRITE,
                               MAP_SHARED | (spare ? MAP_FIXED : 0), fd, 0);
    if (queue == MAP_FAILED)
        return NULL;
    if (forks_wipe)
        madvise(queue, sizeof *queue + capacity, MADV_DONTFORK);
    queue->magic = QUEUE_MAGIC;
    queue->capacity = capacity;
    queue->pid = getpid();
    return queue;
}

static void *share(const char *folder, file_mapper *map, void *context)
{
    int at = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    void *mapped = NULL;
    char name[64];
    int fd = -1;

    if (at < 0)
        return NULL;
    snprintf(name, sizeof name, "." QUEUE_PREFIX "%d-%llx", (int)getpid(),
             (unsigned long long)clock_now_ns());
    if (events_folder_wants_queues(at))
        fd = openat(at, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) {
        fchmod(fd, 0600); /* whatever the umask */
        mapped = map(at, fd, context);
        close(fd);
        /* Even one that could not be made is shown, so that the sampler can say so. */
        renameat(at, name, at, name + 1);
    }
    close(at);
    return mapped;
}

void *listeners_share(unsigned index, file_mapper *map, void *context)
{
    return share(connected_folders[index], map, context);
}

static void connect_to(struct listeners *all, const char *folder)
{
    int64_t key = intmap_text_key(folder);
    size_t spare = LISTENERS_MAX;

    for (size_t i = LISTENERS_MAX; i-- > 0;) {
        if (all->folder_keys[i] == key)
            return;
        spare = all->folder_keys[i] ? spare : i;
    }
    struct queue *queue = spare < LISTENERS_MAX ? share(folder, map_queue, (void *)folder) : NULL;
    if (!queue)
        return;
    all->folder_keys[spare] = key;
    span_copy(span_from(folder), connected_folders[spare], EVENTS_FOLDER_MAX);
    all->queue_bytes[spare] = sizeof *queue + queue->capacity;
    all->queues[spare] = queue;
    all->state |= 1U << spare | LISTENERS_HEARD;
}

unsigned listeners_find(void)
{
    static _Thread_local bool is_finding; /* a signal handler may have interrupted it */
    char folder[EVENTS_FOLDER_MAX];
    int saved_errno = errno;
    int cancel_state;

    if (is_finding)
        return 0;
    is_finding = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct listeners *all = lock_listeners();
    if (!(all->state & LISTENERS_FOUND)) {
        const char *list = secure_getenv(EVENTS_VARIABLE);
        if (!all->pid)
            all->pid = getpid();
        for (size_t i = 0; i < LISTENERS_MAX; i++)
            if (own_folders[i][0])
                connect_to(all, own_folders[i]);
        for (struct span rest = span_from(list ? list : ""), item;
             span_next_field(&rest, ':', &item);) {
            span_copy(item, folder, sizeof folder);
            connect_to(all, folder);
        }
        all->state |= LISTENERS_FOUND;
    }
    pthread_mutex_unlock(&all->mutex);
    pthread_setcancelstate(cancel_state, NULL);
    is_finding = false;
    errno = saved_errno;
    return all->state;
}

void listeners_mute(unsigned index)
{
    listeners->state &= ~(1U << index);
}

void listeners_refresh(void)
{
    struct listeners *all = lock_listeners();

    all->state &= ~(unsigned)LISTENERS_FOUND;
    pthread_mutex_unlock(&all->mutex);
}

bool listeners_add(const char *folder)
{
    struct listeners *all = lock_listeners();
    size_t spare = 0;

    while (spare < LISTENERS_MAX && own_folders[spare][0])
        spare++;
    if (spare < LISTENERS_MAX)
        span_copy(span_from(folder), own_folders[spare], EVENTS_FOLDER_MAX);
    all->state &= ~(unsigned)LISTENERS_FOUND;
    pthread_mutex_unlock(&all->mutex);
    return spare < LISTENERS_MAX;
}

void listeners_remove(const char *folder)
{
    struct listeners *all = lock_listeners();

    for (unsigned i = 0; i < LISTENERS_MAX; i++) {
        if (strcmp(own_folders[i], folder) == 0)
            own_folders[i][0] = '\0';
        if (all->folder_keys[i] != intmap_text_key(folder))
            continue;
        listeners_mute(i);
        all->folder_keys[i] = 0;
        spares_add(&all->spares, all->queues[i], all->queue_bytes[i]);
    }
    pthread_mutex_unlock(&all->mutex);
}
