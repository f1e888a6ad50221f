#include "analysis/ranks/launchers.h"

bool launchers_find(struct intmap *ranks, const struct page *processes)
{
    struct intmap by_pid = {0};
    bool is_whole = true;

    for (size_t i = 0; i < processes->count; i++)
        if (row_number(processes->rows[i], A_RANK) >= 0)
            is_whole &= intmap_put(&by_pid, processes->rows[i]->is.id, processes->rows[i]);
    for (size_t i = 0; i < processes->count; i++) {
        struct row *parent = intmap_get(&by_pid, processes->rows[i]->is.parent);
        if (parent && row_number(processes->rows[i], A_RANK) >= 0 &&
            row_number(parent, A_RANK) != row_number(processes->rows[i], A_RANK))
            is_whole &= intmap_put(ranks, row_number(parent, A_RANK), parent);
    }
    for (size_t i = 0; i < processes->count; i++)
        if (row_number(processes->rows[i], A_IS_RANK) > 0)
            intmap_remove(ranks, row_number(processes->rows[i], A_RANK));
    intmap_free(&by_pid);
    return is_whole;
}
