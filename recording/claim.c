#include "recording/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "recording/frame.h"

static int refuse_busy(const char *path)
{
    return error_set(-EBUSY,
                     "%s is still being written by another mssample; {pid} or {rank} in the path "
                     "keeps runs apart",
                     path);
}

static int any_part(void *context, const char *part, int64_t number)
{
    (void)context, (void)part, (void)number;
    return 1;
}

static int move_part(void *aside, const char *part, int64_t number)
{
    char to[2 * PATH_MAX];

    snprintf(to, sizeof to, "%s" PART_INFIX "%06lld", (const char *)aside, (long long)number);
    return rename(part, to) ? error_system(error_from_errno(), "can't move %s aside", part) : 0;
}

static int move_aside(const char *path, bool has_file)
{
    char aside[PATH_MAX + 16];
    struct stat found;
    int number = 0;

    do
        snprintf(aside, sizeof aside, "%s.%d", path, ++number);
    while (lstat(aside, &found) == 0 || parts_each(aside, any_part, NULL));
    if (has_file && rename(path, aside))
        return error_system(error_from_errno(), "can't move %s aside", path);
    return parts_each(path, move_part, aside);
}

/* Holding the old file's lock keeps two new runs from both moving it. */
static int clear_path(const char *path, const struct stat *found)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    bool can_lock = fd >= 0;
    struct file_lock lock = {0};
    int status;

    if (!can_lock)
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && (can_lock ? !file_lock_take(&lock, fd, path) : recording_is_locked(fd)))
        status = refuse_busy(path);
    else if (found->st_size == 0 && !parts_each(path, any_part, NULL) && unlink(path) == 0)
        status = 0;
    else
        status = move_aside(path, true);
    file_lock_release(&lock);
    if (fd >= 0)
        close(fd);
    return status;
}

int claim_recording(const char *path, int mode, struct file_lock *lock)
{
    struct stat found;
    int status = files_make_folders_for(path);
    int fd;

    if (status)
        return status;
    bool exists = stat(path, &found) == 0;
    if (exists && (!S_ISREG(found.st_mode) || files_is_alias(path))) {
        /* Not blocking makes a pipe with no reader an error rather than a hang. */
        fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        return fd < 0 ? error_system(error_from_errno(), "can't write %s", path) : fd;
    }
    if (exists)
        status = clear_path(path, &found);
    else if (lstat(path, &found) == 0 || parts_each(path, any_part, NULL))
        status = move_aside(path, lstat(path, &found) == 0);
    if (status)
        return status;
    fd = files_create(path, mode);
    if (fd >= 0 && file_lock_take(lock, fd, path))
        return fd;
    if (fd >= 0)
        close(fd);
    return fd >= 0 || fd == -EEXIST ? refuse_busy(path) : error_system(fd, "can't write %s", path);
}
