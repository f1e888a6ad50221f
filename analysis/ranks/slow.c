#include "analysis/ranks/slow.h"

#include <stdlib.h>

/* Equal ranks on a busy machine do differ by a few percent, since its cores are not equally fast.
 */
#define DELAY_SHARE_MIN 0.09
#define DELAY_US_MIN 200000

static double share_of(const struct rank_time *time)
{
    return (double)time->collective_us / (double)max64(1, time->us);
}

static int compare_waits(const void *a, const void *b)
{
    const struct rank_time *first = a, *second = b;
    int order = compare64(first->collective_us, second->collective_us);

    return order ? order : compare64(first->rank, second->rank);
}

/* Of its time in `collective`, in square microseconds. One look more on each side keeps it above 0.
 */
static double variance_of(const struct rank_time *time)
{
    double share = ((double)time->collective_us + (double)time->look_us) /
                   ((double)time->us + 2 * (double)max64(1, time->look_us));

    return (double)time->us * (double)time->look_us * share * (1 - share);
}

/* One that lingers after the others has a smaller share, and a recording that is cut has less time.
 * A slow rank has both. */
static int64_t delay_of(const struct rank_time *time, const struct rank_time *usual)
{
    return min64(usual->collective_us - time->collective_us,
                 round64((share_of(usual) - share_of(time)) * (double)usual->us));
}

/* The bar is 2.3 standard errors for two ranks, and 4.2 for a thousand, of which some are bound to
 * be far out. So chance passes it in 1 or 2 jobs of 100. The middle one of many errs less than any.
 */
static bool is_beyond_chance(const struct rank_time *time, const struct rank_time *usual,
                             size_t count)
{
    double delay_us = (double)delay_of(time, usual);
    double bar_squared = 4 + 1.4 * (63 - __builtin_clzll(count));
    double variance = (variance_of(time) + variance_of(usual)) / 2;

    return delay_us * delay_us >=
           bar_squared * variance * (1 + lesser(1, 1.5 / (double)(count - 1)));
}

bool slow_ranks_find(struct slow_ranks *out, struct rank_time *times, size_t count)
{
    *out = (struct slow_ranks){.least_share = 1};
    if (count < 2)
        return false;
    qsort(times, count, sizeof *times, compare_waits);
    /* Not the one that waits most, which may be a master that has nothing else to do. */
    out->usual = times[count / 2];
    for (const struct rank_time *time = times; time < times + count; time++) {
        int64_t delay_us = delay_of(time, &out->usual);
        out->least_share = lesser(out->least_share, share_of(time));
        if (delay_us < DELAY_US_MIN || (double)delay_us < DELAY_SHARE_MIN * (double)out->usual.us ||
            !is_beyond_chance(time, &out->usual, count))
            continue;
        if (out->count < SLOW_RANKS_MAX)
            out->items[out->count++] = (struct slow_rank){time->rank, delay_us};
        else
            out->unlisted++;
    }
    return times[count - 1].collective_us > 0;
}

static struct phrase where_it_waits(const struct call_tree *calls, const struct rank_rows *rows)
{
    const struct rank_row *longest = rank_rows_find_collective(rows);

    return longest ? call_site_phrase(calls, &longest->site) : (struct phrase){""};
}

void slow_ranks_tell_delay(const struct slow_ranks *slow, size_t which,
                           const struct call_tree *calls, const struct rank_rows *usual,
                           struct finding *finding)
{
    int64_t delay_us = slow->items[which].delay_us;
    struct phrase place = where_it_waits(calls, usual);

    finding->wall_us = delay_us;
    finding_name_rank(finding, slow->items[which].rank);
    finding_figure(finding, "rank", (double)slow->items[which].rank);
    finding_advise(finding, "The others wait for it %s of the time (%s)%s%s.",
                   share_text((double)delay_us / (double)slow->usual.us).text,
                   seconds_text(seconds_of(delay_us)).text, *place.text ? ", mostly" : "",
                   place.text);
    if (slow->unlisted && which + 1 == slow->count)
        finding_advise(finding, "So they do for %d more.", (int)slow->unlisted);
}

void ranks_tell_communication(struct finding *finding, double share, int64_t length_us,
                              const struct call_tree *calls, const struct rank_rows *usual,
                              bool has_cause)
{
    struct phrase place = where_it_waits(calls, usual);

    finding->wall_us = round64(share * (double)length_us);
    finding_tell(finding, "Communication takes at least %s of every rank's time (%s).",
                 share_text(share).text, seconds_text(seconds_of(finding->wall_us)).text);
    if (*place.text)
        finding_advise(finding, "The longest wait is%s.", place.text);
    if (!has_cause)
        finding_advise(finding,
                       "Either the messages take that long, or the ranks take turns to be late.");
    finding_advise(finding, "Give each rank more work between messages, or use fewer ranks.");
    finding_figure(finding, "least_percent", 100 * share);
}
