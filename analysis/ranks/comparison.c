#include "analysis/ranks/comparison.h"

#include <stdlib.h>

#include "analysis/ranks/launchers.h"

bool rank_comparison_make(struct rank_comparison *out, const struct store *store,
                          const struct page *processes)
{
    struct rank_time *times = NULL;
    struct intmap launchers = {0};
    size_t count = 0, capacity = 0;

    *out = (struct rank_comparison){0};
    bool is_whole = rank_rows_make(&out->rows, store) && launchers_find(&launchers, processes);
    for (size_t at = 0; is_whole && at < out->rows.count;) {
        struct rank_rows rows = rank_rows_of(&out->rows, out->rows.items[at].rank);
        struct rank_time time = rank_time_sum(&rows, rank_look_us(store));
        is_whole = (!time.collective_us && intmap_get(&launchers, time.rank)) ||
                   ARRAY_APPEND(times, count, capacity, time);
        at += rows.count;
    }
    out->is_made = is_whole && slow_ranks_find(&out->slow, times, count);
    out->usual = rank_rows_of(&out->rows, out->slow.usual.rank);
    intmap_free(&launchers);
    free(times);
    return is_whole;
}

void rank_comparison_free(struct rank_comparison *comparison)
{
    free(comparison->rows.items);
}
