/* The time that each operator's tasks have spent in each state, from the run's start to one sample.
 * A wait's entity ends when it is long unused, and then only the ledger has its time. */
#pragma once

#include "store/store.h"
#include "store/wait.h"

struct wait_totals {
    struct intmap by_operator; /* int64_t[WAIT_STATE_COUNT], in microseconds */
};

/* A view_consumer for a view's `peek`. Afterwards they stand at the range's last sample. */
int wait_totals_take(void *context, const struct store *store, struct range range);
/* A value for each state, or NULL if it has never waited. */
int64_t *wait_totals_of(const struct wait_totals *totals, const char *operator_name);
void wait_totals_free(struct wait_totals *totals);
