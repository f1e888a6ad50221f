/* Totals a rank's large transfers, with those that computing overlapped kept apart. */
#pragma once

#include "cluster/database.h"
#include "cluster/occupancy.h"

enum { TRANSFERS_AT_ONCE = 8, TRANSFER_NAME_MAX = 127 };

struct transfers {
    struct database *database;
    int64_t rank;
    struct transfer {
        struct window window;
        int64_t bytes; /* 0 if the place is free */
        char name[TRANSFER_NAME_MAX + 1], group[TRANSFER_NAME_MAX + 1];
    } open[TRANSFERS_AT_ONCE];
};

/* For a span that starts now. One that is small, or one too many at once, is left out. */
void transfers_add(struct transfers *transfers, struct occupancy *occupancy, const char *name,
                   const char *group, int64_t bytes, int64_t end_ns);
/* Once the occupancy has passed them all. */
void transfers_finish(struct transfers *transfers);
