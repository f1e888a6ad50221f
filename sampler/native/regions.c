/* A process's executable mappings, and the files behind them. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "sampler/native/internal.h"
#include "sampler/procfs/maps.h"

enum {
    REGIONS_MAX = 1 << 14,
    TIME_PER_READ = 200, /* reading maps takes the target's lock, so it gets 0.5% of the time */
};

/* What may be spent ahead, for a program that loads many libraries at its start. */
#define CREDIT_NS (4 * NS_PER_S)
/* Nothing shows when a region with no binary is replaced. */
#define UNCHECKED_LIFE_NS (2 * NS_PER_S)

enum way { BY_ROOT, BY_MAPPING, BY_PROGRAM, BY_OUR_ROOT, WAY_COUNT };

void regions_free(struct native *native)
{
    for (size_t i = 0; i < native->region_count; i++) {
        free(native->regions[i].path);
        free(native->regions[i].library);
    }
    free(native->regions);
    native->regions = NULL;
    native->region_count = native->region_capacity = 0;
}

static bool add_region(struct native *native, const struct mapping *mapping)
{
    const size_t suffix = strlen(" (deleted)");
    struct span path = mapping->path;

    if (!ARRAY_APPEND(
            native->regions, native->region_count, native->region_capacity,
            ((struct region){mapping->start, mapping->end, mapping->offset, mapping->inode})))
        return false;
    struct region *region = &native->regions[native->region_count - 1];
    region->is_deleted =
        path.len > suffix && memcmp(path.at + path.len - suffix, " (deleted)", suffix) == 0;
    path.len -= region->is_deleted ? suffix : 0;
    if (!span_equals(path, "[vdso]") &&
        (!span_starts_with(path, "/") || span_equals(path, "/dev/zero") ||
         span_equals(path, "/anon_hugepage")))
        return true;
    region->path = strndup(path.at, path.len);
    region->library = text_clean_copy(path);
    return region->path && region->library;
}

static struct region *region_at(const struct native *native, uint64_t address)
{
    for (size_t low = 0, high = native->region_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (address < native->regions[middle].start)
            high = middle;
        else if (address >= native->regions[middle].end)
            low = middle + 1;
        else
            return &native->regions[middle];
    }
    return NULL;
}

static int replace_regions(struct native *native, struct span text)
{
    struct native old = *native;
    bool has_room = true;

    native->regions = NULL;
    native->region_count = native->region_capacity = 0;
    for (struct mapping mapping;
         has_room && native->region_count < REGIONS_MAX && procfs_next_mapping(&text, &mapping);) {
        if (!mapping.is_executable || !(has_room = add_region(native, &mapping)))
            continue;
        const struct region *was = region_at(&old, mapping.start);
        native->regions[native->region_count - 1].is_stray =
            was && was->is_stray && was->inode == mapping.inode;
    }
    regions_free(&old);
    if (!has_room)
        regions_free(native);
    return !has_room ? -ENOMEM : native->region_count ? 0 : -ESRCH;
}

int regions_read(struct native *native)
{
    int64_t now_ns = clock_now_ns(), before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct span text;

    if (native->paid_until_ns > now_ns + CREDIT_NS)
        return -EAGAIN;
    int status =
        proc_read(native->files, (struct proc_path){native->pid, native->tid, "maps", true}, NULL,
                  HOLD_NEVER, &text);
    native->paid_until_ns = max64(native->paid_until_ns, now_ns) +
                            TIME_PER_READ * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    if (status)
        return status;
    native->read_at_ns = now_ns;
    native->read_for = native->shared->attempt + 1;
    return replace_regions(native, text);
}

bool regions_are_old(const struct native *native)
{
    int64_t now_ns = clock_now_ns();
    return now_ns - native->read_at_ns > UNCHECKED_LIFE_NS && native->paid_until_ns < now_ns;
}

/* Only the privileged may open a mapping itself, and so a library that was deleted. */
static bool open_by(enum way way, struct native *native, const struct region *region,
                    struct elf_file *file)
{
    char path[PATH_MAX + 64];

    /* A 32-bit process has another vdso. */
    if (region->path[0] != '/')
        return region->start > UINT32_MAX && elf_file_open_vdso(file);
    if (way == BY_ROOT)
        snprintf(path, sizeof path, "%d/root%s", native->tid, region->path);
    else if (way == BY_MAPPING)
        snprintf(path, sizeof path, "%d/map_files/%" PRIx64 "-%" PRIx64, native->tid, region->start,
                 region->end);
    else if (way == BY_PROGRAM)
        snprintf(path, sizeof path, "%d/exe", native->tid);
    else
        snprintf(path, sizeof path, "%s", region->path);
    return elf_file_open(file, native->files->root, path);
}

static struct elf_file *take_slot(struct natives *natives)
{
    struct elf_file *file = &natives->open_files[natives->opens++ % OPEN_FILES_MAX];
    elf_file_close(file);
    return file;
}

void regions_close_files(struct natives *natives)
{
    for (size_t i = 0; i < OPEN_FILES_MAX; i++)
        elf_file_close(&natives->open_files[i]);
}

struct elf_file *regions_file(struct native *native, struct region *region)
{
    if (!region->key)
        return NULL;
    for (size_t i = 0; i < OPEN_FILES_MAX; i++)
        if (native->shared->open_files[i].key == region->key)
            return &native->shared->open_files[i];
    struct elf_file *file = take_slot(native->shared);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        if (open_by(way, native, region, file) && file->key == region->key)
            return file;
        elf_file_close(file);
    }
    /* It may have been touched, or replaced by an equal, so the next walk looks again. */
    region->key = 0;
    return NULL;
}

static bool find_bias(struct region *region, const struct layout *layout)
{
    for (const struct segment *code = layout->code; code < layout->code + CODE_SEGMENTS_MAX; code++)
        if (code->size && region->offset < code->offset + code->size &&
            code->offset < region->offset + (region->end - region->start)) {
            region->bias = region->start - region->offset + code->offset - code->address;
            return true;
        }
    return false;
}

/* -ESTALE unless the process has that binary there now. */
static int check_mark(struct native *native, const struct region *region,
                      const struct layout *layout)
{
    uint8_t theirs[MARK_BYTES_MAX];
    ssize_t len = native->shared->read_memory(native->tid, region->bias + layout->mark.address,
                                              theirs, layout->mark.size);

    if (len < 0 && len != -EFAULT)
        return (int)len;
    return len == (ssize_t)layout->mark.size && memcmp(theirs, layout->mark_bytes, (size_t)len) == 0
               ? 0
               : -ESTALE;
}

/* An overlay may show one device and inode in maps, and another to stat. Then the build id decides,
 * but not for a file that was replaced, since a build id may leave out the names. */
static bool may_be_mapped(const struct region *region, const struct elf_file *file,
                          const struct layout *layout, enum way way)
{
    return file->memory || file->inode == region->inode ||
           (layout->has_build_id &&
            (!region->is_deleted || way == BY_MAPPING || way == BY_PROGRAM));
}

static int find_binary(struct native *native, struct region *region)
{
    struct elf_file *file = take_slot(native->shared);
    bool has_moved = false;

    for (enum way way = 0; way < WAY_COUNT; way++, elf_file_close(file)) {
        struct binary *binary =
            open_by(way, native, region, file) ? binaries_get(native->shared, file) : NULL;
        if (!binary || !find_bias(region, &binary->layout) ||
            !may_be_mapped(region, file, &binary->layout, way))
            continue;
        int status = check_mark(native, region, &binary->layout);
        if (status == 0) {
            region->binary = binary;
            region->key = binary->key;
        }
        if (status != -ESTALE)
            return status;
        has_moved |= file->inode == region->inode;
    }
    if (has_moved && !region->is_stray && native->read_for != native->shared->attempt)
        return -ESTALE;
    region->is_stray = has_moved;
    region->is_unreadable = true;
    /* Runtimes keep the code that they make in such files. */
    if (span_starts_with(span_from(region->path), "/memfd:")) {
        free(region->library);
        region->library = NULL;
    }
    return 0;
}

static int check_region(struct native *native, struct region *region)
{
    region->binary = region->key ? intmap_get(&native->shared->binaries_by_key, region->key) : NULL;
    if (region->binary)
        return check_mark(native, region, &region->binary->layout);
    if (region->path && !region->is_unreadable) {
        int status = find_binary(native, region);
        if (status || region->binary)
            return status;
    }
    return regions_are_old(native) ? -ESTALE : 0;
}

int regions_find(struct native *native, uint64_t address, struct region **out)
{
    struct region *region = *out = region_at(native, address);

    if (!region)
        return -ESTALE;
    int status = region->checked_in == native->shared->attempt ? 0 : check_region(native, region);
    if (status == 0)
        region->checked_in = native->shared->attempt;
    return status;
}
