#include <sys/mman.h>

#include "actor.h"

enum { SMALLEST_PAGE = 4096 };

static char *region;
static size_t region_size;

static char *map(size_t size, int sharing)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

    check(start != MAP_FAILED, "mmap");
    return start;
}

static void dirty(volatile char *start, size_t size)
{
    for (size_t at = 0; at < size; at += SMALLEST_PAGE)
        start[at] = 1;
}

static void touch(const char *mib, int sharing, int advice)
{
    region_size = (size_t)number(mib) * MIB;
    region = map(region_size, sharing);
    madvise(region, region_size, advice); /* fails where there are no huge pages, harmlessly */
    dirty(region, region_size);
}

void step_touch(struct call call)
{
    touch(call.words[0], MAP_PRIVATE, MADV_NOHUGEPAGE);
}

void step_touch_huge(struct call call)
{
    touch(call.words[0], MAP_PRIVATE, MADV_HUGEPAGE);
}

void step_touch_shared(struct call call)
{
    touch(call.words[0], MAP_SHARED, MADV_NOHUGEPAGE);
}

void step_scan(struct call call)
{
    const volatile char *start = region;

    (void)call;
    for (size_t at = 0; at < region_size; at += SMALLEST_PAGE)
        (void)start[at];
}

void step_rewrite(struct call call)
{
    size_t size = (size_t)number(call.words[0]) * MIB;

    check(size <= region_size, "rewrite past the region");
    dirty(region, size);
}

void step_free(struct call call)
{
    (void)call;
    check(munmap(region, region_size) == 0, "munmap");
    region_size = 0;
}

void step_map_loop(struct call call)
{
    (void)call;
    while (!input_is_closed(1)) {
        char *start = map(MIB, MAP_PRIVATE);
        dirty(start, MIB);
        check(munmap(start, MIB) == 0, "munmap");
    }
}
