/* Reads a bounded sample of each member's pagemap.
 *
 * An object's pages are cut into stretches of one stride, and one run is read in each, at a place
 * that follows from the object and the stretch alone. So every process is read at the same pages,
 * and a tree that stays as it is gives the same answer again. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "sampler/memory/round.h"

enum {
    RUNS_EACH = 1024,                 /* for the largest process */
    RUNS_IN_ALL = 8192,               /* for the tree, */
    RUNS_AT_LEAST = 128,              /* unless that leaves fewer for the average process */
    SPARE_FACTOR = 3,                 /* allows for runs that turn out empty */
    SPARSE_STRETCHES = 2 * RUNS_EACH, /* a mapping with more is mostly holes */
    SCAN_REGIONS = 64,
    SCAN_PAGES = 8192, /* in one request, which holds the mmap lock */
    HOPELESSLY_SPARSE = 64,
};

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_MAPPED (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

/* The PAGEMAP_SCAN request of Linux 6.7, which older headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, required, any_of, returned;
};
#define SCAN _IOWR('f', 16, struct scan_request)
enum { SCAN_PRESENT = 1 << 3, SCAN_ZERO_PAGE = 1 << 5 };

struct walk {
    struct round *round;
    enum page_kind kind;
    int fd;
    int64_t reads_left;
};

static void read_run(struct walk *walk, const struct extent *extent, uint64_t offset)
{
    uint64_t first = offset > extent->offset ? offset : extent->offset;
    int64_t count =
        min64((int64_t)(offset + RUN_PAGES), (int64_t)(extent->offset + extent->length)) -
        (int64_t)first;
    uint64_t wanted = PAGE_PRESENT | (walk->kind == MAPPED ? PAGE_MAPPED : 0);
    struct page_run run = {extent->object, offset, extent->member};
    uint64_t entries[RUN_PAGES];

    if (count <= 0)
        return;
    ssize_t got = pread(walk->fd, entries, (size_t)count * sizeof *entries,
                        (off_t)((extent->address + first - extent->offset) * sizeof *entries));
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *entries; i++) {
        uint32_t bit = UINT32_C(1) << (first - offset + (uint64_t)i);
        if ((entries[i] & (PAGE_PRESENT | PAGE_MAPPED)) != wanted)
            continue;
        run.present |= bit;
        run.exclusive |= walk->kind == ANONYMOUS && entries[i] & PAGE_EXCLUSIVE ? bit : 0;
    }
    if (run.present)
        buffer_add(&walk->round->samples[walk->kind].runs, &run, sizeof run);
}

/* The offset of the run that is read in the stretch that starts at `stretch`. */
static uint64_t place_in(const struct extent *extent, uint64_t stretch, uint64_t stride)
{
    return stretch + scramble(extent->object + stretch) % (stride / RUN_PAGES) * RUN_PAGES;
}

/* Asks the kernel where the pages are, and reads only the runs that have some. False on a kernel
 * that can't say. */
static bool walk_resident(struct walk *walk, const struct extent *extent)
{
    uint64_t page = (uint64_t)walk->round->errand.files.page_bytes;
    uint64_t stride = walk->round->samples[walk->kind].stride;
    uint64_t unread = 0;
    struct {
        uint64_t start, end, categories;
    } regions[SCAN_REGIONS];
    struct scan_request request = {.size = sizeof request,
                                   .start = extent->address * page,
                                   .end = (extent->address + extent->length) * page,
                                   .regions = (uintptr_t)regions,
                                   .region_count = SCAN_REGIONS,
                                   .max_pages = SCAN_PAGES,
                                   .inverted = SCAN_ZERO_PAGE,
                                   .required = SCAN_PRESENT | SCAN_ZERO_PAGE,
                                   .returned = SCAN_PRESENT};

    for (int count = 1; count > 0 && request.start < request.end;
         request.start = request.walk_end) {
        if (walk->round->errand.is_cancelled || (count = ioctl(walk->fd, SCAN, &request)) < 0)
            return count >= 0 || unread;
        for (int i = 0; i < count; i++) {
            uint64_t first = regions[i].start / page - extent->address + extent->offset;
            uint64_t end = regions[i].end / page - extent->address + extent->offset;
            for (uint64_t at = first / stride * stride; at < end; at += stride) {
                uint64_t place = place_in(extent, at, stride);
                if (place < unread || place >= end || place + RUN_PAGES <= first)
                    continue;
                read_run(walk, extent, place);
                unread = place + RUN_PAGES;
                walk->reads_left--;
            }
        }
    }
    return true;
}

static void walk_extent(struct walk *walk, const struct extent *extent)
{
    const int64_t *resident = walk->round->members[extent->member].holding.resident;
    int64_t resident_pages =
        (resident[ANONYMOUS] + resident[MAPPED]) / walk->round->errand.files.page_bytes;
    uint64_t stride = walk->round->samples[walk->kind].stride;

    /* On an older kernel, a sanitizer's shadow would use up the sample. It is left out, and so is
     * taken to be shared as the rest is. */
    if (extent->length / stride > SPARSE_STRETCHES &&
        (walk_resident(walk, extent) ||
         extent->length / HOPELESSLY_SPARSE > (uint64_t)resident_pages))
        return;
    for (uint64_t at = extent->offset / stride * stride;
         at < extent->offset + extent->length && walk->reads_left >= 0; at += stride) {
        read_run(walk, extent, place_in(extent, at, stride));
        /* A process with many small mappings needs a read for each, whatever the stride. */
        walk->reads_left -= at > extent->offset;
    }
}

static int64_t runs_in_all(const struct round *round)
{
    return max64(RUNS_IN_ALL, RUNS_AT_LEAST * (int64_t)round->count);
}

/* False if the stride is too fine for the reads that a round may take. */
static bool walk_members(struct round *round, enum page_kind kind)
{
    struct page_sample *sample = &round->samples[kind];
    const struct extent *extent = (const void *)sample->extents.data;
    size_t count = sample->extents.len / sizeof *extent;
    int64_t reads_left = SPARE_FACTOR * runs_in_all(round);

    buffer_reset(&sample->runs);
    for (size_t i = 0; i < count;) {
        struct member *member = &round->members[extent[i].member];
        int64_t allowed = min64(reads_left, (int64_t)SPARE_FACTOR * RUNS_EACH);
        struct walk walk = {round, kind, -1, allowed};
        struct proc_path path = {member->pid, member->tid, "pagemap", false};

        if (round_turns_to(round, member) &&
            (walk.fd = proc_open(&round->errand.files, path, 0)) < 0)
            member->status = walk.fd;
        for (; i < count && &round->members[extent[i].member] == member; i++)
            if (walk.fd >= 0)
                walk_extent(&walk, &extent[i]);
        if (walk.fd >= 0)
            close(walk.fd);
        if (walk.fd >= 0 && kind == ANONYMOUS)
            round_note_walked(round, member);
        if (walk.reads_left < 0)
            return false;
        reads_left -= allowed - walk.reads_left;
    }
    return true;
}

void pagemap_sample(struct round *round, enum page_kind kind)
{
    struct page_sample *sample = &round->samples[kind];
    const struct extent *extents = (const void *)sample->extents.data;
    int64_t largest = 0, total = 0;

    for (size_t i = 0; i < sample->extents.len / sizeof *extents; i++) {
        if (i && extents[i].member == extents[i - 1].member)
            continue;
        int64_t pages = round->members[extents[i].member].holding.resident[kind] /
                        round->errand.files.page_bytes;
        largest = max64(largest, pages);
        total += pages;
    }
    sample->stride = RUN_PAGES;
    while ((int64_t)sample->stride < max64(largest / RUNS_EACH, total / runs_in_all(round)))
        sample->stride *= 2;
    while (!walk_members(round, kind))
        sample->stride *= 2;
}
