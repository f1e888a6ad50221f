#include "analysis/ranks/rank_list.h"

#include <stdio.h>

void rank_list_add(struct rank_list *list, int64_t first, int64_t last)
{
    struct rank_run *latest = list->run_count ? &list->runs[list->run_count - 1] : NULL;

    list->ranks += last - first + 1;
    if (latest && first == latest->last + 1)
        latest->last = last;
    else if (list->run_count < RANK_RUNS_MAX)
        list->runs[list->run_count++] = (struct rank_run){first, last};
    else
        list->unlisted += last - first + 1;
}

struct phrase rank_list_phrase(const struct rank_list *list)
{
    struct phrase out;
    size_t len = (size_t)snprintf(out.text, sizeof out.text, "rank%s ", list->ranks > 1 ? "s" : "");

    for (const struct rank_run *run = list->runs; run < list->runs + list->run_count; run++) {
        len += (size_t)snprintf(out.text + len, sizeof out.text - len, "%s%d",
                                run > list->runs ? ", " : "", (int)run->first);
        if (run->last > run->first)
            len += (size_t)snprintf(out.text + len, sizeof out.text - len, "-%d", (int)run->last);
    }
    if (list->unlisted)
        snprintf(out.text + len, sizeof out.text - len, " and %d more", (int)list->unlisted);
    return out;
}

void rank_list_blame(const struct rank_list *list, struct finding *finding)
{
    for (const struct rank_run *run = list->runs; run < list->runs + list->run_count; run++)
        for (int64_t rank = run->first;
             rank <= run->last && finding->rank_count < FINDING_RANKS_MAX; rank++)
            finding_name_rank(finding, rank);
}
