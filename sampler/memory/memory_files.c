/* Finds the pages of memfds and of files in /dev/shm that the tree has open. They take memory as
 * any others do, but are in no process's RSS until it maps them. */
#include <stdio.h>
#include <unistd.h>

#include "sampler/memory/round.h"

enum { DESCRIPTORS_MAX = 1 << 14, BLOCK_BYTES = 512 };

/* The mapped sample is sorted by object and offset. */
static int64_t mapped_bytes(const struct round *round, uint64_t object)
{
    const struct page_run *runs = (const void *)round->samples[MAPPED].runs.data;
    size_t count = round->samples[MAPPED].runs.len / sizeof *runs;
    size_t at = 0;
    int64_t pages = 0;

    for (size_t end = count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (runs[middle].object < object)
            at = middle + 1;
        else
            end = middle;
    }
    for (uint32_t taken = 0; at < count && runs[at].object == object; at++) {
        taken = at && runs[at].offset == runs[at - 1].offset ? taken : 0;
        pages += __builtin_popcount(runs[at].present & ~taken);
        taken |= runs[at].present;
    }
    return round64((double)pages * sample_scale(round, MAPPED));
}

/* The name comes first, since a stat of any other file could wait for its mount. */
static bool stat_memory_file(int root, int pid, int fd, struct stat *file)
{
    char path[48], target[16];

    snprintf(path, sizeof path, "%d/fd/%d", pid, fd);
    struct span name =
        span_of(target, (size_t)max64(0, readlinkat(root, path, target, sizeof target)));
    return (span_skip_prefix(&name, "/memfd:") || span_skip_prefix(&name, "/dev/shm/")) &&
           fstatat(root, path, file, 0) == 0 && S_ISREG(file->st_mode);
}

void memory_files_count(struct round *round)
{
    struct proc_files *files = &round->errand.files;
    struct intmap counted = {0};
    struct buffer fds = {0};
    int left = DESCRIPTORS_MAX;
    struct stat file;

    for (struct member *member = round->members; member < round->members + round->count; member++) {
        if (!round_turns_to(round, member) ||
            proc_list(files, (struct proc_path){.pid = member->pid, .name = "fd"}, &fds))
            continue;
        int64_t unmapped = 0;
        for (size_t i = 0; i < fds.len / sizeof(int) && left-- > 0; i++) {
            if (!stat_memory_file(files->root, member->pid, ((int *)(void *)fds.data)[i], &file))
                continue;
            uint64_t object = object_of_file(file.st_dev, file.st_ino);
            int64_t key = (int64_t)(object >> 1);
            /* Small files are sampled too much or too little, which evens out in the sum. */
            if (!intmap_get(&counted, key) && intmap_put(&counted, key, member))
                unmapped += file.st_blocks * BLOCK_BYTES - mapped_bytes(round, object);
        }
        member->holding.unmapped = max64(0, unmapped);
    }
    round->found_memory_files = counted.count > 0;
    intmap_free(&counted);
    buffer_free(&fds);
}
