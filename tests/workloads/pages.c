/* pages SHAPE MIB: builds a tree of processes whose pages are shared in some way. Each process
 * prints its pid once it holds all that it will. Then the first prints "ready", and all stay until
 * standard input ends. */
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, MIB = 1 << 20, WORKERS = 4, SETTLE_US = 300000 };

static size_t size;
static char *region, *program;
static int done[2]; /* each process closes its writing end when it is ready */

static void check(bool is_fine, const char *what)
{
    if (is_fine)
        return;
    perror(what);
    exit(3);
}

static char *map(size_t bytes, int flags, int fd)
{
    char *start =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

    check(start != MAP_FAILED, "mmap");
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

static char *dirty(char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PAGE)
        ((volatile char *)start)[at] = 1;
    return start;
}

static void scan(const volatile char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PAGE)
        (void)start[at];
}

static bool is_released(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, timeout_ms) > 0;
}

static void announce(void)
{
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    close(done[1]);
}

static void stay(void)
{
    is_released(-1);
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}

static void fork_workers(int count, void (*work)(size_t))
{
    for (int i = 0; i < count; i++) {
        pid_t pid = fork();
        check(pid >= 0, "fork");
        if (pid)
            continue;
        if (work)
            work((size_t)i);
        announce();
        stay();
    }
}

static int memory_file(void)
{
    int fd = memfd_create("pages", 0);
    check(fd >= 0 && ftruncate(fd, (off_t)size) == 0, "memfd");
    return fd;
}

static void write_slice(size_t i)
{
    dirty(region + i * size / 8, size / 8);
}

/* As reference counts do. */
static void write_scattered(size_t i)
{
    unsigned seed = (unsigned)i + 1;
    for (size_t left = size / PAGE / 8; left > 0; left--)
        region[(size_t)rand_r(&seed) % (size / PAGE) * PAGE] = 1;
}

static void read_all(size_t i)
{
    (void)i;
    scan(region, size);
}

static void churn(size_t i)
{
    (void)i;
    announce();
    while (!is_released(1))
        munmap(dirty(map(MIB / 2, MAP_PRIVATE, -1), MIB / 2), MIB / 2);
    _exit(0);
}

static void rewrite_and_fork(size_t i)
{
    (void)i;
    dirty(region, size / 2);
    fork_workers(2, NULL);
}

static void spawn(size_t i)
{
    char mib[32], fd[16];

    (void)i;
    snprintf(mib, sizeof mib, "%zu", size / MIB);
    snprintf(fd, sizeof fd, "%d", done[1]);
    execl(program, program, "spawned-worker", mib, fd, NULL);
}

/* 64 KiB in each 64 MiB, so that a GiB of pages takes a TiB of addresses. */
static void write_sparsely(size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 16 * (size_t)PAGE)
        dirty(region + at * 1024, 16 * (size_t)PAGE);
}

static void rewrite_sparsely(size_t i)
{
    (void)i;
    write_sparsely(size / 4);
}

static bool build_private(const char *shape)
{
    region = dirty(map(size, MAP_PRIVATE, -1), size);
    if (strcmp(shape, "children-write") == 0) {
        fork_workers(WORKERS, write_slice);
    } else if (strcmp(shape, "scattered-writes") == 0) {
        fork_workers(WORKERS, write_scattered);
    } else if (strcmp(shape, "churn") == 0) {
        fork_workers(WORKERS, churn);
    } else if (strcmp(shape, "parent-writes") == 0) {
        fork_workers(2, NULL);
        dirty(region, size / 2);
    } else if (strcmp(shape, "parent-frees") == 0) {
        fork_workers(2, NULL);
        munmap(region, size);
        dirty(map(size, MAP_PRIVATE, -1), size);
    } else if (strcmp(shape, "two-broods") == 0) {
        fork_workers(2, NULL);
        usleep(SETTLE_US);
        dirty(region, size / 2);
        fork_workers(2, NULL);
    } else if (strcmp(shape, "grandchildren") == 0) {
        fork_workers(2, rewrite_and_fork);
    } else if (strcmp(shape, "zero-pages") == 0) {
        scan(map(size, MAP_PRIVATE, -1), size);
        fork_workers(WORKERS, write_slice);
    } else {
        return false;
    }
    return true;
}

static bool build(const char *shape)
{
    if (strcmp(shape, "shared") == 0) {
        region = dirty(map(size, MAP_SHARED, -1), size / 2);
        fork_workers(WORKERS, read_all);
    } else if (strcmp(shape, "spawned") == 0) {
        check(dup2(memory_file(), 100) >= 0, "dup2");
        fork_workers(WORKERS, spawn);
    } else if (strcmp(shape, "mapped-thrice") == 0) {
        for (int fd = memory_file(), i = 0; i < 3; i++)
            dirty(map(size, MAP_SHARED, fd), size);
    } else if (strcmp(shape, "unmapped-memfd") == 0) {
        check(fallocate(memory_file(), 0, 0, (off_t)size) == 0, "fallocate");
    } else if (strcmp(shape, "transparent-huge") == 0) {
        region = map(size, MAP_PRIVATE, -1);
        madvise(region, size, MADV_HUGEPAGE);
        dirty(region, size);
        fork_workers(WORKERS, write_slice);
    } else if (strcmp(shape, "hugetlb") == 0) {
        region = dirty(map(size, MAP_SHARED | MAP_HUGETLB, -1), size);
        fork_workers(WORKERS, read_all);
    } else if (strcmp(shape, "private-hugetlb") == 0) {
        region = dirty(map(size, MAP_PRIVATE | MAP_HUGETLB, -1), size);
        fork_workers(WORKERS, write_slice);
    } else if (strcmp(shape, "sparse") == 0) {
        region = map(size * 1024, MAP_PRIVATE | MAP_NORESERVE, -1);
        write_sparsely(size);
        fork_workers(2, rewrite_sparsely);
    } else {
        return build_private(shape);
    }
    return true;
}

int main(int count, char **arguments)
{
    check(count >= 3, "usage: pages SHAPE MIB");
    program = arguments[0];
    size = strtoul(arguments[2], NULL, 10) * MIB;
    if (count == 4) { /* a spawned worker */
        done[1] = (int)strtol(arguments[3], NULL, 10);
        dirty(map(size / 8, MAP_PRIVATE, -1), size / 8);
        dirty(map(size, MAP_SHARED, 100), size);
        announce();
        stay();
    }
    check(pipe(done) == 0 && build(arguments[1]), arguments[1]);
    announce();
    check(read(done[0], &(char){0}, 1) == 0, "read");
    dprintf(STDOUT_FILENO, "ready\n");
    stay();
}
