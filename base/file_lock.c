#include "base/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool try_lock(int fd)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

static bool is_named(int fd, const char *path)
{
    struct stat held, named;

    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

static void *map_for_this_process(int fd)
{
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    if (madvise(mapping, 1, MADV_DONTFORK) == 0)
        return mapping;
    munmap(mapping, 1);
    return NULL;
}

bool file_lock_take(struct file_lock *lock, int fd, const char *path)
{
    int own = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    void *mapping = own < 0 ? NULL : map_for_this_process(own);
    bool is_locked = try_lock(mapping ? own : fd);

    if (own >= 0)
        close(own);
    *lock = (struct file_lock){mapping, !mapping, fd};
    /* Another run may have replaced the file between its opening and its locking. */
    if (is_locked && is_named(fd, path))
        return true;
    file_lock_release(lock);
    return false;
}

void file_lock_release(struct file_lock *lock)
{
    if (lock->mapping)
        munmap(lock->mapping, 1);
    if (lock->is_on_descriptor)
        fcntl(lock->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    *lock = (struct file_lock){0};
}

bool file_lock_is_free(int fd, const char *path)
{
    struct flock lock = {.l_type = F_RDLCK};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK && is_named(fd, path);
}
