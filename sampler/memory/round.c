/* The steps of a round, on its own thread. */
#include "sampler/memory/round.h"

#include <errno.h>
#include <stdlib.h>

#include "sampler/procfs/maps.h"

static int read_file(struct round *round, const struct member *member, const char *name,
                     struct span *text)
{
    return proc_read(&round->errand.files, (struct proc_path){member->pid, member->tid, name, true},
                     NULL, HOLD_NEVER, text);
}

/* False if it has exited or exec'd. */
static bool read_sizes(struct round *round, const struct member *member, struct statm *statm,
                       struct task_stat *stat)
{
    struct proc_files *files = &round->errand.files;

    return proc_read_statm(files, member->pid, member->tid, NULL, statm) &&
           proc_read_stat(files, member->pid, stat) == 0 &&
           (member->tid || stat->stack_start == member->family);
}

static void add_extent(struct round *round, const struct member *member, enum page_kind kind,
                       const struct mapping *mapping)
{
    uint64_t page = (uint64_t)round->errand.files.page_bytes;
    struct extent extent = {.object = (uint64_t)member->family,
                            .offset = mapping->start / page,
                            .address = mapping->start / page,
                            .length = (mapping->end - mapping->start) / page,
                            .member = (uint32_t)(member - round->members)};

    if (kind == MAPPED) {
        extent.object = object_of_file(mapping->device, mapping->inode);
        extent.offset = mapping->offset / page;
    }
    buffer_add(&round->samples[kind].extents, &extent, sizeof extent);
}

/* False if memory ran out. */
static bool find_relatives(struct round *round)
{
    struct intmap oldest_of = {0};
    bool is_whole = true;

    for (struct member *member = round->members; member < round->members + round->count; member++) {
        struct member *oldest = intmap_get(&oldest_of, member->family);
        if (oldest)
            oldest->has_relative = member->has_relative = member->has_older_relative = true;
        else
            is_whole &= intmap_put(&oldest_of, member->family, member);
    }
    intmap_free(&oldest_of);
    return is_whole;
}

static int read_maps(struct round *round, struct member *member)
{
    struct mapping mapping;
    struct span text;
    int status = read_file(round, member, "maps", &text);

    member->shares_huge = true;
    while (status == 0 && procfs_next_mapping(&text, &mapping)) {
        if (!mapping.is_accessible || mapping.start > INT64_MAX) /* the second is [vsyscall] */
            continue;
        /* A private mapping of a file holds pages of both kinds. */
        if (!mapping.is_shared && member->has_relative)
            add_extent(round, member, ANONYMOUS, &mapping);
        if (mapping.device || mapping.inode)
            add_extent(round, member, MAPPED, &mapping);
        if (!mapping.is_shared && span_skip_prefix(&mapping.path, "/anon_hugepage"))
            member->shares_huge = false;
    }
    return status;
}

static int start_member(struct round *round, struct member *member)
{
    int64_t page_bytes = round->errand.files.page_bytes;
    int64_t *resident = member->holding.resident;
    struct task_stat stat;
    struct statm statm;
    int status = round->errand.files.is_procfs ? read_maps(round, member) : 0;

    if (!read_sizes(round, member, &statm, &stat))
        return -ESRCH;
    member->faults = stat.minor_faults;
    resident[MAPPED] = statm.mapped_pages * page_bytes;
    resident[ANONYMOUS] = statm.resident_pages * page_bytes - resident[MAPPED];
    member->shares_huge &= member->huge > 0;
    resident[member->shares_huge ? MAPPED : ANONYMOUS] += member->huge;
    return status;
}

/* The kernel's own shares, which leave hugetlb out. Returns the anonymous one. */
static int64_t take_rollup(struct round *round, struct member *member)
{
    struct holding *holding = &member->holding;
    struct smaps_rollup rollup;
    struct span text;
    int status = read_file(round, member, "smaps_rollup", &text);

    if (status || (status = procfs_parse_smaps_rollup(text, &rollup))) {
        member->status = round->errand.files.is_procfs ? 0 : status;
        return UNKNOWN;
    }
    /* What it has taken since its sizes were read will count as growth, so it must not here. */
    int64_t grown = round->errand.files.is_procfs
                        ? clamp64(rollup.anonymous - holding->resident[ANONYMOUS], 0,
                                  min64(rollup.anonymous_pss, rollup.private_bytes))
                        : 0;
    member->has_rollup = true;
    holding->pss = rollup.pss - grown;
    holding->private_bytes = rollup.private_bytes - grown;
    if (!round->errand.files.is_procfs) {
        holding->added[ANONYMOUS] = rollup.anonymous_pss;
        holding->added[MAPPED] = rollup.pss - rollup.anonymous_pss;
        holding->private_anonymous = min64(rollup.private_bytes, rollup.anonymous_pss);
    }
    return member->huge && !member->shares_huge ? UNKNOWN : rollup.anonymous_pss - grown;
}

/* Summed PSS counts the copies that sampling takes for one, so forks get what is missing. */
static void take_rollups(struct round *round)
{
    int64_t missing = 0, repeated = 0;

    for (struct member *member = round->members; member < round->members + round->count; member++) {
        int64_t pss = round_turns_to(round, member) ? take_rollup(round, member) : UNKNOWN;
        if (pss == UNKNOWN)
            continue;
        missing += pss - member->holding.added[ANONYMOUS];
        repeated += member->holding.resident[ANONYMOUS] - member->holding.added[ANONYMOUS];
    }
    double part = (double)clamp64(missing, 0, max64(0, repeated)) / (double)max64(1, repeated);
    for (size_t i = 0; i < round->count; i++) {
        struct holding *holding = &round->members[i].holding;
        holding->added[ANONYMOUS] +=
            round64(part * (double)(holding->resident[ANONYMOUS] - holding->added[ANONYMOUS]));
    }
}

/* What it added while it was walked may be in the sample, and must not count again as growth. */
void round_note_walked(struct round *round, struct member *member)
{
    int64_t *anonymous = &member->holding.resident[ANONYMOUS];
    struct task_stat stat;
    struct statm statm;

    if (!read_sizes(round, member, &statm, &stat))
        return;
    int64_t now = (statm.resident_pages - statm.mapped_pages) * round->errand.files.page_bytes;
    *anonymous = max64(*anonymous, now + (member->shares_huge ? 0 : member->huge));
    member->faults_in_walk = stat.minor_faults - member->faults;
}

/* True if there were any. Their pages may have been read as shared, and then as another's own. */
static bool drop_ended(struct round *round)
{
    bool has_dropped = false;

    for (struct member *member = round->members; member < round->members + round->count; member++) {
        if (round_turns_to(round, member) &&
            !read_sizes(round, member, &(struct statm){0}, &(struct task_stat){0})) {
            member->status = -ESRCH;
            has_dropped = true;
        }
    }
    return has_dropped;
}

static void free_samples(struct round *round)
{
    for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
        buffer_free(&round->samples[kind].extents);
        buffer_free(&round->samples[kind].runs);
    }
}

static void run(struct errand *errand)
{
    struct round *round = (struct round *)errand;
    struct member *end = round->members + round->count;
    bool is_spoiled = !find_relatives(round);

    for (struct member *member = round->members; member < end; member++)
        if (round_turns_to(round, member))
            member->status = start_member(round, member);
    for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
        pagemap_sample(round, kind);
        is_spoiled |= round->samples[kind].extents.failed || round->samples[kind].runs.failed;
    }
    drop_ended(round);
    sharing_count(round);
    if (round->wants_memory_files)
        memory_files_count(round);
    if (round->wants_rollups) {
        take_rollups(round);
        is_spoiled |= drop_ended(round);
    }
    for (struct member *member = round->members; is_spoiled && member < end; member++)
        member->status = -ESRCH;
    free_samples(round);
}

static void release(struct errand *errand)
{
    free(((struct round *)errand)->members);
}

struct round *round_open(const struct tick *tick)
{
    return errand_open(tick, sizeof(struct round), run, release);
}
