#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "actor.h"

enum { CHUNK = 16384 };

bool input_is_closed(int timeout_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO}; /* a hang-up is reported without being asked for */
    return poll(&input, 1, timeout_ms) > 0;
}

void step_hold(struct call call)
{
    (void)call;
    while (!input_is_closed(-1))
        continue;
}

void step_pause(struct call call)
{
    char byte;

    (void)call;
    while (read(STDIN_FILENO, &byte, 1) < 0)
        check(errno == EINTR, "read");
}

static void read_from(const char *path, int mib)
{
    char chunk[CHUNK];
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    check(fd >= 0, path);
    for (size_t done = 0; done < (size_t)mib * MIB; done += CHUNK)
        check(read(fd, chunk, CHUNK) == CHUNK, path);
    close(fd);
}

/* Returns the open file. */
static int write_to(const char *path, int mib)
{
    static const char chunk[CHUNK] = "actor";
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    check(fd >= 0, path);
    for (size_t done = 0; done < (size_t)mib * MIB; done += CHUNK)
        check(write(fd, chunk, CHUNK) == CHUNK, path);
    return fd;
}

void step_read(struct call call)
{
    read_from("/dev/zero", number(call.words[0]));
}

void step_write(struct call call)
{
    close(write_to("/dev/null", number(call.words[0])));
}

void step_load(struct call call)
{
    read_from(call.words[1], number(call.words[0]));
}

void step_store(struct call call)
{
    int fd = write_to(call.words[1], number(call.words[0]));

    check(fdatasync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0, call.words[1]);
    close(fd);
}
