/* Opens a recording's files, and puts them in order. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "recording/scan.h"

enum { HELD_PARTS_MAX = 64, LOST_START_MAX = 1 << 20 };

static int check_preamble(const struct part *part)
{
    char preamble[PREAMBLE_BYTES];
    ssize_t got = pread(part->fd, preamble, sizeof preamble, 0);

    if (got < 0)
        return error_system(error_from_errno(), "can't read %s", part->path);
    if (memcmp(preamble, RECORDING_MAGIC, (size_t)min64(got, MAGIC_BYTES)) != 0)
        return error_set(-EBADMSG, "%s is not an mssample recording", part->path);
    if (got == PREAMBLE_BYTES && preamble_version(preamble) > RECORDING_VERSION)
        return error_set(
            -ENOTSUP,
            "%s is in format version %u, and this mssample reads up to %d; a newer one is needed",
            part->path, preamble_version(preamble), RECORDING_VERSION);
    return 0;
}

/* 1 if an intact frame starts before `limit`. */
static int find_first_frame(struct part *part, int64_t limit)
{
    const struct parts alone = {.items = part, .count = 1, .size = part->size};
    struct scan scan = scan_from(&alone, 0);
    int status = scan_next(&scan, limit);

    part->after_ns = status > 0 ? scan.frame.after_ns : INT64_MAX;
    scan_free(&scan);
    return status;
}

static bool starts_with_zeros(const struct part *part)
{
    static const char zeros[PREAMBLE_BYTES];
    char preamble[PREAMBLE_BYTES];

    return pread(part->fd, preamble, sizeof preamble, 0) == sizeof preamble &&
           memcmp(preamble, zeros, sizeof zeros) == 0;
}

static int inspect(struct part *part, bool is_rotated)
{
    struct stat found;

    part->fd = open(part->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (part->fd < 0 || fstat(part->fd, &found))
        return error_system(error_from_errno(), "can't open %s", part->path);
    if (!S_ISREG(found.st_mode))
        return error_set(-EINVAL, "can't read %s: it is %s", part->path,
                         S_ISDIR(found.st_mode)
                             ? "a folder"
                             : "not a regular file; save the recording to one first");
    part->size = found.st_size;
    part->device = found.st_dev;
    part->inode = found.st_ino;
    int status = check_preamble(part);
    /* A lost first block is damage like any other, given another sign that this is a recording. */
    if (status == -EBADMSG && !is_rotated && starts_with_zeros(part))
        return find_first_frame(part, LOST_START_MAX) > 0 ? 0 : check_preamble(part);
    if (status && !(status == -EBADMSG && is_rotated))
        return status;
    return (int)min64(0, find_first_frame(part, INT64_MAX));
}

static void free_part(struct part *part)
{
    if (part->fd >= 0)
        close(part->fd);
    free(part->path);
}

/* `number` is negative for a file that the user named. */
static int add_part(void *context, const char *path, int64_t number)
{
    struct parts *parts = context;
    struct part part = {.path = strdup(path), .fd = -1};
    int status =
        part.path && array_reserve(&parts->items, &parts->capacity, parts->count + 1, sizeof part)
            ? inspect(&part, number >= 0)
            : error_no_memory();

    if (status) {
        free_part(&part);
        return status == -ENOENT && number >= 0 ? 0 : status; /* a writer has just removed it */
    }
    parts->is_being_written |= recording_is_locked(part.fd);
    if (parts->count >= HELD_PARTS_MAX && !recording_is_locked(part.fd)) {
        close(part.fd);
        part.fd = -1;
    }
    parts->items[parts->count++] = part;
    return 0;
}

static int by_time(const void *a, const void *b)
{
    const struct part *first = a, *second = b;
    if (first->after_ns != second->after_ns)
        return first->after_ns < second->after_ns ? -1 : 1;
    if (first->inode != second->inode)
        return first->inode < second->inode ? -1 : 1;
    /* A file that was rotated meanwhile is found twice, and the fuller view of it is kept. */
    return (first->size < second->size) - (first->size > second->size);
}

/* A writer that rotates lets go of the file that was opened, and holds the one now at its path. */
static bool has_writer(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool is_locked = fd >= 0 && recording_is_locked(fd);

    if (fd >= 0)
        close(fd);
    return is_locked;
}

int parts_open(struct parts *parts, char *const *paths, size_t count)
{
    int status = 0;
    size_t kept = 0;

    *parts = (struct parts){0};
    for (size_t i = 0; i < count && !status; i++)
        status = add_part(parts, paths[i], UNKNOWN);
    if (status || (count == 1 && (status = parts_each(paths[0], add_part, parts))))
        return status;
    parts->is_being_written |= has_writer(paths[0]);
    qsort(parts->items, parts->count, sizeof *parts->items, by_time);
    for (size_t i = 0; i < parts->count; i++) {
        struct part part = parts->items[i];
        if (kept && part.inode == parts->items[kept - 1].inode &&
            part.device == parts->items[kept - 1].device) {
            free_part(&part);
            continue;
        }
        part.base = parts->size;
        parts->size += max64(part.size, PREAMBLE_BYTES);
        parts->items[kept++] = part;
    }
    parts->count = kept;
    return 0;
}

void parts_close(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        free_part(&parts->items[i]);
    free(parts->items);
    *parts = (struct parts){0};
}
