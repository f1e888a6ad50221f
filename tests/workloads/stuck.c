/* stuck munmap|exec FOLDER: mounts a file system that holds one file, and has a child get stuck on
 * it, with its mmap lock held or in the middle of an exec. It then says "stuck" as an actor would,
 * and stays until standard input ends. It needs a mount namespace of its own. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, FILE_NODE = 2 };

static int device;

static void check(bool is_fine, const char *what)
{
    if (is_fine)
        return;
    perror(what);
    exit(3);
}

static void reply(const struct fuse_in_header *request, const void *body, size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof header + size), 0, request->unique};

    check(writev(device, (struct iovec[]){{&header, sizeof header}, {(void *)body, size}}, 2) > 0,
          "reply");
}

static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){.ino = node,
                              .size = PAGE,
                              .nlink = 1,
                              .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0700};
}

/* Returns at the first request that would store something, and leaves it unanswered. */
static void serve(void)
{
    static uint64_t buffer[1 << 17];
    static const char zeros[PAGE];
    const struct fuse_in_header *request = (const void *)buffer;

    for (;;) {
        check(read(device, buffer, sizeof buffer) > 0, "read");
        if (request->opcode == FUSE_INIT)
            reply(request, &(struct fuse_init_out){.major = 7, .minor = 27},
                  sizeof(struct fuse_init_out));
        else if (request->opcode == FUSE_LOOKUP)
            reply(request,
                  &(struct fuse_entry_out){.nodeid = FILE_NODE, .attr = attributes(FILE_NODE)},
                  sizeof(struct fuse_entry_out));
        else if (request->opcode == FUSE_GETATTR || request->opcode == FUSE_SETATTR)
            reply(request, &(struct fuse_attr_out){.attr = attributes(request->nodeid)},
                  sizeof(struct fuse_attr_out));
        else if (request->opcode == FUSE_OPEN)
            reply(request, zeros, sizeof(struct fuse_open_out));
        else if (request->opcode == FUSE_READ)
            reply(request, zeros, PAGE);
        else if (request->opcode == FUSE_WRITE || request->opcode == FUSE_FLUSH)
            return;
        else if (request->opcode == FUSE_ACCESS)
            reply(request, zeros, 0);
    }
}

/* munmap keeps only a read lock. It is a writer queued behind it that shuts readers out. */
static void *map_for_ever(void *unused)
{
    for (;; usleep(1000))
        munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    return unused;
}

static void get_stuck(const char *how, const char *folder)
{
    check(close(device) == 0 && chdir(folder) == 0, "chdir");
    int fd = open("file", O_RDWR | O_CLOEXEC);
    check(fd >= 0, "open");
    if (strcmp(how, "exec") == 0)
        execl("/bin/true", "true", NULL);
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    check(page != MAP_FAILED, "mmap");
    *(volatile char *)page = 1;
    check(pthread_create(&(pthread_t){0}, NULL, map_for_ever, NULL) == 0, "thread");
    munmap(page, PAGE);
    _exit(0);
}

int main(int count, char **arguments)
{
    char options[96];

    check(count == 3, "usage: stuck munmap|exec FOLDER");
    check((device = open("/dev/fuse", O_RDWR)) >= 0, "/dev/fuse");
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%u,group_id=%u", device,
             getuid(), getgid());
    check(mount("stuck", arguments[2], "fuse", 0, options) == 0, "mount");
    pid_t child = fork();
    check(child >= 0, "fork");
    if (child == 0)
        get_stuck(arguments[1], arguments[2]);
    serve();
    dprintf(STDOUT_FILENO, "{\"label\": \"stuck\", \"pid\": %d}\n", child);
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    return 0;
}
