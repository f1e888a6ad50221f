#include "analysis/ranks/hang.h"

#include <ctype.h>
#include <stdlib.h>

#define HANG_US_MIN (2 * US_PER_S)
#define BESIDE_WORK_US_MIN (5 * US_PER_S)

enum { GROUPS_MAX = 64, GROUPS_TOLD = 4, PEERS_TOLD_UP_TO = 3, LISTED_UP_TO = 4 };

enum standing { STANDING_WAITING, STANDING_ELSEWHERE, STANDING_GONE };

struct group {
    const struct whereabouts *like;
    enum standing standing;
    struct rank_list ranks;
    int64_t shortest_us;
    bool has_one_peer;
};

struct grouping {
    struct group groups[GROUPS_MAX];
    size_t count;
    int64_t ungrouped;
};

static bool is_waiting(const struct whereabouts *rank)
{
    return waits_for_peers(rank->state) && !rank->has_ended_well;
}

/* The ranks were started together, so the lengths of their runs can be compared. */
static enum standing standing_of(const struct whereabouts *rank, const struct whereabouts *longest)
{
    if (rank->has_ended_well ||
        (rank->has_ended && rank->until_us < longest->until_us - longest->stayed_us / 2))
        return STANDING_GONE;
    return is_waiting(rank) ? STANDING_WAITING : STANDING_ELSEWHERE;
}

const struct whereabouts *hang_find(const struct whereabouts_list *ranks)
{
    const struct whereabouts *longest = NULL;
    size_t waiting = 0, working = 0;

    if (!ranks->count)
        return NULL;
    const struct whereabouts *end = ranks->items + ranks->count;
    for (const struct whereabouts *rank = ranks->items; rank < end; rank++)
        if (is_waiting(rank) && (!longest || rank->stayed_us > longest->stayed_us))
            longest = rank;
    if (!longest || longest->stayed_us < HANG_US_MIN)
        return NULL;
    for (const struct whereabouts *rank = ranks->items; rank < end; rank++) {
        bool is_stuck =
            is_waiting(rank) ? rank->stayed_us >= HANG_US_MIN / 2 : rank->state != WAIT_RUNNING;
        waiting += is_waiting(rank) && is_stuck;
        working += standing_of(rank, longest) != STANDING_GONE && !is_stuck;
    }
    /* A master may wait for long while its workers are all at work. */
    return !working || (waiting >= working && longest->stayed_us >= BESIDE_WORK_US_MIN) ? longest
                                                                                        : NULL;
}

static bool have_same_peers(const struct whereabouts *a, const struct whereabouts *b)
{
    return a->source == b->source && a->dest == b->dest;
}

static bool belongs(const struct group *group, const struct whereabouts *rank,
                    enum standing standing, size_t ranks)
{
    const struct whereabouts *like = group->like;

    return standing == group->standing &&
           (standing == STANDING_GONE ||
            (rank->state == like->state && rank->site.frame == like->site.frame &&
             strcmp(rank->site.call, like->site.call) == 0 &&
             text_compare(rank->on, like->on) == 0 &&
             (ranks > PEERS_TOLD_UP_TO || have_same_peers(rank, like))));
}

/* Those that wait come first, and the most of them before the rest. */
static int compare_groups(const void *a, const void *b)
{
    const struct group *first = a, *second = b;
    int order = compare64(first->standing, second->standing);

    order = order ? order : compare64(second->ranks.ranks, first->ranks.ranks);
    return order ? order : compare64(first->like->rank, second->like->rank);
}

static void group_ranks(struct grouping *out, const struct whereabouts_list *ranks,
                        const struct whereabouts *longest)
{
    for (const struct whereabouts *rank = ranks->items; rank < ranks->items + ranks->count;
         rank++) {
        enum standing standing = standing_of(rank, longest);
        struct group *group = out->groups;
        while (group < out->groups + out->count && !belongs(group, rank, standing, ranks->count))
            group++;
        if (group == out->groups + GROUPS_MAX) {
            out->ungrouped++;
            continue;
        }
        if (group == out->groups + out->count)
            out->groups[out->count++] = (struct group){
                rank, standing, .shortest_us = rank->stayed_us, .has_one_peer = true};
        rank_list_add(&group->ranks, rank->rank, rank->rank);
        group->shortest_us = min64(group->shortest_us, rank->stayed_us);
        group->has_one_peer &= have_same_peers(rank, group->like);
    }
    qsort(out->groups, out->count, sizeof *out->groups, compare_groups);
}

static void add_wait(const struct group *group, const struct call_tree *calls, struct buffer *out)
{
    const struct whereabouts *like = group->like;
    struct phrase place = call_site_phrase(calls, &like->site);

    buffer_printf(out, " %s %s %s%s", group->ranks.ranks > 1 ? "have" : "has",
                  like->is_polling ? "polled" : "waited",
                  seconds_text(seconds_of(group->shortest_us)).text, place.text);
    if (like->state == WAIT_DEVICE)
        buffer_add_text(out, " for a GPU");
    else if (group->has_one_peer && like->source != UNKNOWN)
        buffer_printf(out, " for a message from rank %d", (int)like->source);
    else if (group->has_one_peer && like->dest != UNKNOWN)
        buffer_printf(out, " to send to rank %d", (int)like->dest);
    else if (!*place.text)
        buffer_add_text(out, " for the others");
}

static void add_group(const struct group *group, const struct call_tree *calls, struct buffer *out)
{
    const struct whereabouts *like = group->like;
    bool are_many = group->ranks.ranks > 1;

    if (out->len == 0 && group->ranks.ranks > LISTED_UP_TO)
        buffer_printf(out, "%d ranks", (int)group->ranks.ranks);
    else
        buffer_printf(out, "%s%s", out->len ? "; " : "", rank_list_phrase(&group->ranks).text);
    if (group->standing == STANDING_WAITING)
        add_wait(group, calls, out);
    else if (group->standing == STANDING_GONE)
        buffer_printf(out, " %s already ended", are_many ? "have" : "has");
    else if (like->stayed_us == UNKNOWN)
        buffer_printf(out, " %s not waiting for them", are_many ? "are" : "is");
    else
        buffer_printf(out, " %s %s%s%s%s", are_many ? "are" : "is",
                      wait_state_is_awake(like->state) ? "running"
                                                       : wait_kinds[like->state].meaning,
                      phrase_if(" (", like->on).text, like->on ? ")" : "",
                      call_site_phrase(calls, &like->site).text);
}

static bool are_all_one_way(const struct grouping *grouping)
{
    const char *call = grouping->groups->like->site.call;

    for (size_t i = 1; i < grouping->count; i++)
        if (strcmp(grouping->groups[i].like->site.call, call) != 0)
            return false;
    return strcmp(call, "MPI_Recv") == 0 || strcmp(call, "MPI_Send") == 0 ||
           strcmp(call, "MPI_Ssend") == 0;
}

static const char *advice_for(const struct grouping *grouping, const struct rank_list *unseen)
{
    const struct group *last = &grouping->groups[grouping->count - 1];

    if (last->standing == STANDING_GONE)
        return "A rank that ends must first make every call that the others make. Look at why it "
               "ended: an error, or fewer batches.";
    if (last->standing == STANDING_ELSEWHERE)
        return "Look at what keeps the odd one from making the same call.";
    if (unseen->ranks)
        return "Look at the ranks that have no recording: they may have died, or never started.";
    if (are_all_one_way(grouping))
        return "Every rank waits for another. Let some send first and some receive, or use "
               "MPI_Sendrecv.";
    return grouping->count > 1 ? "Each waits for a call that another has not made. Check that all "
                                 "make matching calls, in the same order."
                               : "All wait in the same place. Check the network, and that they use "
                                 "the same group and sizes.";
}

/* The odd ones are the last, so where not all fit, those in the middle go. */
void hang_tell(struct finding *finding, const struct whereabouts_list *ranks,
               const struct call_tree *calls, const struct rank_list *unseen)
{
    const struct whereabouts *longest = hang_find(ranks);
    struct grouping grouping = {0};
    struct buffer text = {0};

    group_ranks(&grouping, ranks, longest);
    int64_t untold = grouping.ungrouped;
    for (size_t i = 0; i < grouping.count; i++) {
        if (i == 0 || i + GROUPS_TOLD > grouping.count)
            add_group(&grouping.groups[i], calls, &text);
        else
            untold += grouping.groups[i].ranks.ranks;
    }
    if (untold)
        buffer_printf(&text, "; %d more %s in other places", (int)untold,
                      untold > 1 ? "are" : "is");
    if (unseen->ranks)
        buffer_printf(&text, "; %s %s no recording", rank_list_phrase(unseen).text,
                      unseen->ranks > 1 ? "have" : "has");
    if (text.len)
        *text.data = (char)toupper((unsigned char)*text.data);
    finding_tell(finding, "%s.", buffer_text(&text));
    finding_advise(finding, "%s", advice_for(&grouping, unseen));
    buffer_free(&text);

    const struct whereabouts *odd = grouping.groups[grouping.count - 1].like;
    for (size_t i = grouping.count; i-- > 1;)
        rank_list_blame(&grouping.groups[i].ranks, finding);
    if (odd->site.frame)
        finding->functions = (struct functions){{{odd->site.frame, 10000, 10000, 10000}}, 1};
    text_clean(span_or_empty(odd->on), finding->on, sizeof finding->on);
    finding->comes_first = true;
    finding->wall_us = longest->stayed_us;
    finding_figure(finding, "stalled_s", seconds_of(longest->stayed_us));
}
