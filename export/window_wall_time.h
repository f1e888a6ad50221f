/* Where a window's wall time went. Its rows add up to the time that its samples cover. */
#pragma once

#include "analysis/waits.h"
#include "store/view.h"

struct window_wall_time {
    struct ledger ledger;
    struct wait_rows rows;
};

/* The view is filled, and had the scope `wall`. Free the result even if this fails. */
int window_wall_time_make(struct window_wall_time *wall, const struct view *view);
void window_wall_time_free(struct window_wall_time *wall);
