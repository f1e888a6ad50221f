/* Works out, from the sampled runs, how much of each member's memory others hold too. No I/O. */
#include <stdlib.h>

#include "sampler/memory/round.h"

enum { SPLITS_MAX = 32 }; /* each is a pass over the sample */

static int compare_runs(const void *a, const void *b)
{
    const struct page_run *x = a, *y = b;

    if (x->object != y->object)
        return x->object < y->object ? -1 : 1;
    if (x->offset != y->offset)
        return x->offset < y->offset ? -1 : 1;
    if (x->copy != y->copy)
        return x->copy < y->copy ? -1 : 1;
    return (x->member > y->member) - (x->member < y->member);
}

struct runs {
    struct page_run *at, *end;
};

/* Leaves out those of members that have no figures. */
static struct runs sort_runs(struct round *round, enum page_kind kind)
{
    struct buffer *buffer = &round->samples[kind].runs;
    struct page_run *runs = (void *)buffer->data;
    size_t kept = 0;

    for (size_t i = 0; i < buffer->len / sizeof *runs; i++)
        if (round->members[runs[i].member].status == 0)
            runs[kept++] = runs[i];
    buffer->len = kept * sizeof *runs;
    if (kept == 0)
        return (struct runs){0};
    qsort(runs, kept, sizeof *runs, compare_runs);
    return (struct runs){runs, runs + kept};
}

/* Takes the next runs that cover the same pages. */
static bool next_group(struct runs *rest, struct runs *group)
{
    group->at = rest->at;
    while (rest->at != rest->end && rest->at->object == group->at->object &&
           rest->at->offset == group->at->offset && rest->at->copy == group->at->copy)
        rest->at++;
    group->end = rest->at;
    return group->at != group->end;
}

/* Whether it can hold what the parent of `child` held when it forked that one. */
static bool follows_fork(const struct round *round, int member, int child)
{
    int parent = round->members[child].parent;

    while (member > child && round->members[member].parent != parent)
        member = round->members[member].parent;
    return member == parent || member >= child;
}

struct sides {
    uint32_t after_only; /* pages that nobody from before the fork shares */
    /* Pages that at least two share on each side. The first are the likelier to be two copies: the
     * process from which the parent would have inherited them doesn't have them. */
    uint32_t on_both[2];
    uint32_t parents_own;
};

static struct sides compare_sides(const struct round *round, struct runs group, int child)
{
    int parent = round->members[child].parent;
    uint32_t once[2] = {0}, twice[2] = {0}, parents_own = 0, inherited = 0;

    for (const struct page_run *run = group.at; run != group.end; run++) {
        bool is_after = follows_fork(round, (int)run->member, child);
        uint32_t shared = run->present & ~run->exclusive;
        twice[is_after] |= once[is_after] & shared;
        once[is_after] |= shared;
        parents_own |= (int)run->member == parent ? run->exclusive : 0;
        inherited |= (int)run->member == round->members[parent].parent ? shared : 0;
    }
    uint32_t on_both = twice[true] & twice[false];
    return (struct sides){
        once[true] & ~once[false], {on_both & ~inherited, on_both & inherited}, parents_own};
}

/* What the parent held alone at the fork is now shared after the fork. The part of that which can't
 * be seen there alone must be at addresses that older processes share too. Returns it in pages. */
static double count_hidden(struct round *round, struct runs runs, int child)
{
    struct fork_copies *copies = &round->members[child].copies;
    double scale = sample_scale(round, ANONYMOUS);
    double after_only = 0, parents_own = 0;

    for (struct runs group; next_group(&runs, &group);) {
        struct sides sides = compare_sides(round, group, child);
        after_only += scale * __builtin_popcount(sides.after_only);
        parents_own += scale * __builtin_popcount(sides.parents_own);
    }
    copies->held += max64(0, copies->unsure - round64(parents_own));
    copies->unsure = 0;
    copies->hidden = clamp64(copies->held - round64(after_only), 0, copies->hidden);
    return (double)copies->hidden / scale;
}

/* Gives those after the fork a copy of their own, until `pages` are used up. Returns the rest. */
static double split_copies(struct round *round, struct runs runs, int child, int rank, double pages)
{
    for (struct runs group; pages > 0 && next_group(&runs, &group);) {
        uint32_t on_both = compare_sides(round, group, child).on_both[rank];
        pages -= __builtin_popcount(on_both);
        for (struct page_run *run = group.at; on_both && run != group.end; run++)
            if (follows_fork(round, (int)run->member, child))
                run->copy = (uint32_t)child;
    }
    return pages;
}

static struct runs tell_copies_apart(struct round *round)
{
    struct runs runs = sort_runs(round, ANONYMOUS);
    int splits = 0;

    for (int child = (int)round->count - 1; child > 0 && splits < SPLITS_MAX; child--) {
        const struct member *member = &round->members[child];
        if (member->parent < 0 || member->status || member->copies.hidden < MIB)
            continue;
        splits++;
        double pages = count_hidden(round, runs, child);
        for (int rank = 0; rank < 2 && pages > 0; rank++) {
            pages = split_copies(round, runs, child, rank, pages);
            runs = sort_runs(round, ANONYMOUS);
        }
    }
    return runs;
}

static void count_group(struct round *round, enum page_kind kind, struct runs group)
{
    int mappings[RUN_PAGES] = {0};
    uint32_t taken = 0, own = 0, held_twice = 0;

    for (const struct page_run *run = group.at; run != group.end; run++) {
        uint32_t shared = run->present & ~run->exclusive;
        own = run != group.at && run->member == run[-1].member ? own : 0;
        held_twice |= taken & shared & ~own;
        struct tally_of_pages *seen = &round->members[run->member].seen[kind];
        seen->present += __builtin_popcount(run->present);
        seen->exclusive += __builtin_popcount(run->exclusive);
        seen->added += __builtin_popcount(shared & ~taken);
        seen->distinct += __builtin_popcount(shared & ~own);
        taken |= shared;
        own |= shared;
        for (; shared; shared &= shared - 1)
            mappings[__builtin_ctz(shared)]++;
    }
    for (const struct page_run *run = group.at; run != group.end; run++) {
        struct tally_of_pages *seen = &round->members[run->member].seen[kind];
        for (uint32_t shared = run->present & ~run->exclusive; shared; shared &= shared - 1) {
            int page = __builtin_ctz(shared);
            seen->pss += 1.0 / mappings[page];
            seen->private_pages += held_twice >> page & 1 ? 0 : 1.0 / mappings[page];
        }
    }
}

/* Scales what was seen to the member's RSS. If nothing was, it adds all of that or none,
 * whichever can't be too much. */
static void add_to_holding(struct member *member, enum page_kind kind, double scale)
{
    const struct tally_of_pages *seen = &member->seen[kind];
    struct holding *holding = &member->holding;
    double resident = (double)holding->resident[kind];
    double shared_pages = seen->present - seen->exclusive;
    double exclusive = resident;

    /* The zero page looks like a shared one, but is in nobody's RSS. */
    if (shared_pages > 0 && resident / seen->present > scale)
        exclusive = seen->exclusive * resident / seen->present;
    else if (shared_pages > 0 && seen->exclusive * scale < resident)
        exclusive = seen->exclusive * scale;
    double each = shared_pages > 0 ? (resident - exclusive) / shared_pages : 0;
    int64_t private_bytes = round64(exclusive + each * seen->private_pages);

    holding->added[kind] = round64(exclusive + each * seen->added);
    holding->pss += round64(exclusive + each * seen->pss);
    holding->private_bytes += private_bytes;
    if (seen->present == 0 && (kind == MAPPED || member->has_older_relative))
        holding->added[kind] = 0;
    if (kind == ANONYMOUS)
        holding->private_anonymous = private_bytes;
    else
        holding->distinct_mapped = round64(exclusive + each * seen->distinct);
}

void sharing_count(struct round *round)
{
    for (enum page_kind kind = 0; kind < KIND_COUNT; kind++) {
        struct runs runs = kind == ANONYMOUS ? tell_copies_apart(round) : sort_runs(round, kind);
        for (struct runs group; next_group(&runs, &group);)
            count_group(round, kind, group);
        for (size_t i = 0; i < round->count; i++)
            add_to_holding(&round->members[i], kind, sample_scale(round, kind));
    }
}
