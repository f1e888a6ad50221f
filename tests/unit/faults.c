#include "tests/unit/faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

static struct {
    _Atomic int64_t calls, first, end;
} kinds[FAULT_COUNT];
static _Atomic int64_t failures, held;
static atomic_bool is_torn, is_stalled;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int stalled_writes;

/* Relaxed, or these would order the threads and hide their races from ThreadSanitizer. */
#define ADD(counter, amount) atomic_fetch_add_explicit(&(counter), amount, memory_order_relaxed)
#define LOAD(counter) atomic_load_explicit(&(counter), memory_order_relaxed)

int64_t faults_calls(enum fault kind)
{
    return LOAD(kinds[kind].calls);
}

int64_t faults_held_allocations(void)
{
    return LOAD(held);
}

int faults_open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    if (!folder)
        abort();
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1;
}

void faults_arm(enum fault kind, int64_t nth, int64_t count)
{
    kinds[kind].first = kinds[kind].calls + nth - 1;
    kinds[kind].end = kinds[kind].first + count;
}

void faults_stall_writes(void)
{
    is_stalled = true;
}

void faults_wait_for_stalled_write(void)
{
    pthread_mutex_lock(&mutex);
    while (stalled_writes == 0)
        pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
}

int64_t faults_clear(void)
{
    for (int kind = 0; kind < FAULT_COUNT; kind++)
        kinds[kind].end = 0;
    pthread_mutex_lock(&mutex);
    is_stalled = is_torn = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    return atomic_exchange(&failures, 0);
}

static bool fails(enum fault kind, int code)
{
    int64_t call = ADD(kinds[kind].calls, 1);

    if (call >= LOAD(kinds[kind].end) || call < LOAD(kinds[kind].first))
        return false;
    ADD(failures, 1);
    errno = code;
    return true;
}

static void *hold(void *block)
{
    ADD(held, block != NULL);
    return block;
}

static void wait_out_stall(void)
{
    pthread_mutex_lock(&mutex);
    stalled_writes++;
    pthread_cond_broadcast(&changed);
    while (is_stalled)
        pthread_cond_wait(&changed, &mutex);
    stalled_writes--;
    pthread_mutex_unlock(&mutex);
}

/* Each name here is also in tests/CMakeLists.txt. */
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return fails(FAULT_ALLOCATION, ENOMEM) ? NULL : hold(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails(FAULT_ALLOCATION, ENOMEM) ? NULL : hold(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (fails(FAULT_ALLOCATION, ENOMEM))
        return NULL;
    return block ? __real_realloc(block, size) : hold(__real_realloc(NULL, size));
}

WRAP(char *, strdup, const char *text)
{
    return fails(FAULT_ALLOCATION, ENOMEM) ? NULL : hold(__real_strdup(text));
}

WRAP(void, free, void *block)
{
    ADD(held, -(block != NULL));
    __real_free(block);
}

WRAP(ZSTD_CCtx *, ZSTD_createCCtx, void)
{
    return fails(FAULT_ALLOCATION, ENOMEM) ? NULL : __real_ZSTD_createCCtx();
}

WRAP(int, open, const char *path, int flags, ...)
{
    va_list arguments;

    va_start(arguments, flags);
    unsigned mode = flags & O_CREAT ? va_arg(arguments, unsigned) : 0;
    va_end(arguments);
    return fails(FAULT_OPEN, EMFILE) ? -1 : __real_open(path, flags, mode);
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t len)
{
    if (LOAD(is_stalled))
        wait_out_stall();
    if (LOAD(is_torn)) {
        is_torn = false;
        errno = ENOSPC;
        return -1;
    }
    if (fails(FAULT_TORN_WRITE, 0)) {
        is_torn = true;
        len = (len + 1) / 2;
    }
    return fails(FAULT_WRITE, ENOSPC) ? -1 : __real_write(fd, bytes, len);
}

WRAP(int, fdatasync, int fd)
{
    (void)fd;
    return fails(FAULT_SYNC, EIO) ? -1 : 0;
}

WRAP(int, fsync, int fd)
{
    return __wrap_fdatasync(fd);
}

WRAP(int, rename, const char *from, const char *to)
{
    return fails(FAULT_RENAME, EIO) ? -1 : __real_rename(from, to);
}

WRAP(int, link, const char *from, const char *to)
{
    return fails(FAULT_LINK, EPERM) ? -1 : __real_link(from, to);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
    return fails(FAULT_THREAD, EAGAIN) ? EAGAIN
                                       : __real_pthread_create(thread, attributes, run, argument);
}
