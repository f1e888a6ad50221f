/* Tells the job's recordings from those of other jobs. Only times from one host are compared. */
#include <stdlib.h>

#include "base/text.h"
#include "cluster/candidates.h"

/* Briefer ranks of one launch may miss each other. */
#define OVERLAP_CERTAIN_NS (100 * NS_PER_MS)

static bool is_of(const struct candidate *candidate, struct launch launch)
{
    return candidate->world_size == launch.world_size && candidate->job == launch.job;
}

/* The newest first, and of two copies, the fuller. */
static int by_merit(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    int order = compare64(second->start_unix_ns, first->start_unix_ns);

    order = order ? order : compare64(second->size_bytes, first->size_bytes);
    order = order ? order : compare64((int64_t)strlen(first->path), (int64_t)strlen(second->path));
    return order ? order : strverscmp(first->path, second->path);
}

static int by_launch(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    int order = compare64(first->kind != NULL, second->kind != NULL);

    order = order ? order : compare64(first->world_size, second->world_size);
    order = order ? order : compare64(first->job, second->job);
    order = order || first->kind ? order : strcmp(first->host, second->host);
    return order ? order : by_merit(a, b);
}

struct standing {
    struct launch launch;
    int64_t ranks, newest_ns;
};

/* A whole job beats what is left of a larger one. Then size decides, and then age. */
static bool is_better(struct standing a, struct standing b)
{
    bool is_a_whole = a.launch.world_size > 1 && a.ranks >= a.launch.world_size;
    bool is_b_whole = b.launch.world_size > 1 && b.ranks >= b.launch.world_size;

    if (is_a_whole != is_b_whole)
        return is_a_whole;
    return a.ranks != b.ranks ? a.ranks > b.ranks : a.newest_ns > b.newest_ns;
}

static struct launch likeliest_launch(const struct candidate *at, const struct candidate *end)
{
    struct standing best = {0};

    while (at < end && !at->kind) {
        struct standing next = {{at->world_size, at->job}};
        for (; at < end && !at->kind && is_of(at, next.launch); at++) {
            next.ranks += (int64_t)at->member_count;
            next.newest_ns = max64(next.newest_ns, at->start_unix_ns);
        }
        best = is_better(next, best) ? next : best;
    }
    return best.launch;
}

static void leave_out_foreign(struct candidate *candidate, struct launch launch)
{
    if (candidate->world_size != launch.world_size && candidate->world_size > 0 &&
        launch.world_size > 0)
        error_set(-EINVAL, "%s is of another job, whose world size is %s and not %s",
                  candidate->path, text_fixed(candidate->world_size, 0).text,
                  text_fixed(launch.world_size, 0).text);
    else
        error_set(-EINVAL, "%s is of another job, as its launcher tells", candidate->path);
    candidate_leave_out(candidate, "foreign");
}

static bool overlaps(const struct candidate *candidate, int64_t from_ns, int64_t to_ns)
{
    return candidate->start_unix_ns <= to_ns &&
           add_saturating(candidate->start_unix_ns, candidate->wall_ns) >= from_ns;
}

static bool tells_time(const struct candidate *candidate)
{
    return candidate->is_launched && candidate->wall_ns >= OVERLAP_CERTAIN_NS;
}

/* Some launchers give a job no name. But where most of a host's ranks ran together, one that ran at
 * another time is of another launch. */
static void leave_out_strays(struct candidate *first, struct candidate *end)
{
    int64_t most = 0, from_ns = 0, to_ns = 0;

    for (const struct candidate *at = first; at < end && most < end - at; at++) {
        int64_t together = 0, earliest_ns = at->start_unix_ns, latest_ns = 0;
        for (const struct candidate *other = at; other < end; other++) {
            if (!tells_time(other) || !overlaps(other, at->start_unix_ns, at->start_unix_ns) ||
                (other > at && other->start_unix_ns == other[-1].start_unix_ns &&
                 other->members[0].rank == other[-1].members[0].rank))
                continue;
            together++;
            earliest_ns = other->start_unix_ns;
            latest_ns = max64(latest_ns, add_saturating(other->start_unix_ns, other->wall_ns));
        }
        if (together > most)
            most = together, from_ns = earliest_ns, to_ns = latest_ns;
    }
    for (struct candidate *at = first; at < end && most > 1; at++) {
        if (!tells_time(at) || overlaps(at, from_ns, to_ns))
            continue;
        error_set(-EINVAL, "%s is of another job: it ran at another time than the ranks on %s",
                  at->path, at->host);
        candidate_leave_out(at, "foreign");
    }
}

void candidates_choose(struct candidates *candidates, const struct launch *stored)
{
    struct candidate *first = candidates->items, *end = first + candidates->count;

    qsort(first, candidates->count, sizeof *first, by_launch);
    struct launch launch = stored ? *stored : likeliest_launch(first, end);
    for (struct candidate *at = first; at < end; at++)
        if (!at->kind && !is_of(at, launch))
            leave_out_foreign(at, launch);
    for (struct candidate *at = first, *next; at < end; at = next) {
        for (next = at + 1;
             next < end && !at->kind && !next->kind && strcmp(at->host, next->host) == 0;)
            next++;
        leave_out_strays(at, next);
    }
    qsort(first, candidates->count, sizeof *first, by_merit);
}
