/* A round measures which of the tree's pages are the same page. It runs as an errand.
 *
 * A process's RSS is known exactly, so a round needs only to find what part of it others hold too.
 * It reads pagemap at the same few places in every process. Two file pages are the same if their
 * file and offset are. Two anonymous ones are if forks hold them at one address, and the kernel
 * says of neither that it is mapped only once. */
#pragma once

#include "sampler/reader/reader.h"

enum page_kind { ANONYMOUS, MAPPED, KIND_COUNT }; /* mapped: files and shared memory */

enum { RUN_PAGES = 32 };

/* A process's memory, in bytes. */
struct holding {
    int64_t resident[KIND_COUNT];
    int64_t added[KIND_COUNT]; /* the pages that no older process holds, each once */
    int64_t distinct_mapped;   /* of its own, with a page that it maps twice counted once */
    int64_t pss, private_bytes, private_anonymous;
    int64_t unmapped; /* in memory files that it has open, and that nobody maps */
};

/* A process can rewrite pages that it shares and then fork again. Then two sets of processes share
 * a copy each, which pagemap shows as one. What it held alone before that fork tells how many. */
struct fork_copies {
    int64_t held;   /* bytes that its parent held alone */
    int64_t unsure; /* more of them, unless they are from just after the fork; a round settles it */
    int64_t hidden; /* the most that can be at addresses where older processes share a copy too */
};

struct member {
    int pid, tid, parent; /* the last is a place among the members, or -1 */
    int64_t generation;
    int64_t family; /* the same in processes that forked from one exec */
    int64_t huge;   /* hugetlb, which RSS leaves out */
    struct fork_copies copies;

    int status; /* 0, or why it has no figures */
    bool has_relative, has_older_relative, shares_huge, has_rollup;
    int64_t faults, faults_in_walk; /* when the round began, and from then until it was sampled */
    struct holding holding;
    struct tally_of_pages {
        double present, exclusive;
        double added, pss, private_pages, distinct; /* of those that are not exclusive */
    } seen[KIND_COUNT];
};

/* One mapping, in pages. */
struct extent {
    uint64_t object; /* a family, or a file */
    uint64_t offset; /* in the object; in a family, it is the address */
    uint64_t address, length;
    uint32_t member;
};

/* What one member holds of up to RUN_PAGES pages in a row. */
struct page_run {
    uint64_t object, offset;
    uint32_t member;
    uint32_t present, exclusive; /* a bit for each page */
    uint32_t copy;               /* tells apart the copies that forks share at one address */
};

struct round {
    struct errand errand;
    bool wants_rollups, wants_memory_files, found_memory_files;
    struct member *members; /* the oldest first */
    size_t count, capacity;
    struct page_sample {
        struct buffer extents, runs;
        uint64_t stride; /* one run is read in each stretch of this many pages */
    } samples[KIND_COUNT];
};

static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 31) * UINT64_C(0x9E3779B97F4A7C15);
    value = (value ^ value >> 29) * UINT64_C(0xD6E8FEB86659FD93);
    return value ^ value >> 32;
}

static inline uint64_t object_of_file(uint64_t device, uint64_t inode)
{
    return scramble(scramble(device) + inode);
}

/* The bytes that one sampled page stands for. */
static inline double sample_scale(const struct round *round, enum page_kind kind)
{
    return (double)round->samples[kind].stride / RUN_PAGES * (double)round->errand.files.page_bytes;
}

/* Says whom the errand is about to read. False if it is not to. */
static inline bool round_turns_to(struct round *round, const struct member *member)
{
    round->errand.pid = member->pid;
    return member->status == 0 && !round->errand.is_cancelled;
}

/* round.c. NULL for want of resources. */
struct round *round_open(const struct tick *tick);
void round_note_walked(struct round *round, struct member *member);

/* pagemap.c. Fills the sample's runs from its extents. */
void pagemap_sample(struct round *round, enum page_kind kind);

/* sharing.c. Turns the runs into each member's holding, of which `resident` is given. */
void sharing_count(struct round *round);

/* memory_files.c. After sharing_count. */
void memory_files_count(struct round *round);
