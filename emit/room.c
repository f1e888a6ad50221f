#include "emit/room.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ROOM_FILE "room"

enum { FIRST_PART = 4 }; /* the first queue may have a quarter of the share, the next a fifth... */

struct room {
    _Atomic int64_t bytes, files;
};

/* Past the limit on file size, the kernel would send SIGXFSZ. The pages are claimed now, since a
 * full disk would otherwise be a SIGBUS later. */
static bool allocate(int fd, size_t bytes)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur &&
           posix_fallocate(fd, 0, (off_t)bytes) == 0;
}

void room_make(int folder)
{
    int fd = openat(folder, ROOM_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return;
    fchmod(fd, 0600); /* whatever the umask */
    allocate(fd, sizeof(struct room));
    close(fd);
}

static struct room *map_room(int folder)
{
    int fd = openat(folder, ROOM_FILE, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    void *room = MAP_FAILED;
    struct stat found;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &found) == 0 && found.st_size == sizeof(struct room))
        room = mmap(NULL, sizeof(struct room), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return room == MAP_FAILED ? NULL : room;
}

static int64_t in_whole_pages(size_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    return ((int64_t)bytes + page - 1) / page * page;
}

/* A tmpfs with no limit has no blocks. */
static int64_t free_bytes(int folder)
{
    struct statvfs system;

    if (fstatvfs(folder, &system) || system.f_blocks == 0)
        return INT64_MAX / 2;
    return (int64_t)(system.f_bavail * system.f_frsize);
}

/* A file that could be smaller leaves most of the rest for the processes that come later. */
static bool take(struct room *room, int64_t free, int64_t bytes, bool could_be_smaller)
{
    int64_t parts = could_be_smaller ? FIRST_PART + clamp64(room->files, 0, INT32_MAX) : 1;
    int64_t taken = room->bytes;

    do {
        if (taken < 0 || taken > INT64_MAX / 2 ||
            bytes > ((free + taken) / ROOM_SHARE - taken) / parts)
            return false;
    } while (!atomic_compare_exchange_weak(&room->bytes, &taken, taken + bytes));
    room->files++;
    return true;
}

/* Not below 0, since a producer of version 1.0.0 added nothing. */
static void lower(_Atomic int64_t *value, int64_t amount)
{
    int64_t before = *value;

    while (!atomic_compare_exchange_weak(value, &before, max64(before, amount) - amount))
        continue;
}

static void give_back(struct room *room, int64_t bytes)
{
    lower(&room->bytes, bytes);
    lower(&room->files, 1);
}

size_t room_claim(int folder, int fd, size_t header, size_t body, size_t least_body)
{
    struct room *shared = map_room(folder), alone = {0};
    struct room *room = shared ? shared : &alone;
    int64_t free = free_bytes(folder);

    for (; body >= least_body; body /= 2) {
        int64_t bytes = in_whole_pages(header + body);
        if (!take(room, free, bytes, body > least_body))
            continue;
        if (allocate(fd, header + body))
            break;
        give_back(room, bytes);
    }
    if (shared)
        munmap(shared, sizeof *shared);
    return body >= least_body ? body : 0;
}

void room_give_back(int folder, size_t file_bytes)
{
    struct room *room = file_bytes ? map_room(folder) : NULL;

    if (!room)
        return;
    give_back(room, in_whole_pages(file_bytes));
    munmap(room, sizeof *room);
}
