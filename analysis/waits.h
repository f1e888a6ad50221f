/* The ledger's waits or wall time, as a reader wants them: a row for each operator, state and
 * object. Many small rows, such as those of a million files, become one for their folder. */
#pragma once

#include "store/store.h"
#include "store/wait.h"

/* It borrows from the ledger. */
struct wait_row {
    const char *operator_name; /* NULL if nobody is known */
    enum wait_state state;
    char *on;            /* may be NULL */
    bool is_on_operator; /* and not on a file, a peer or an outside process */
    const char *through; /* a list, as in attribute.h. It and the next are the longest chain's. */
    bool is_inferred;
    int64_t us, longest_us;
};

struct wait_rows {
    struct wait_row *items; /* the longest first */
    size_t count, capacity;
    int64_t total_us;
    bool is_known; /* the run was inspected */
};

/* For BOOK_WALL or BOOK_WAITS. False if memory ran out; free it even then. */
bool wait_rows_make(struct wait_rows *rows, const struct store *store, const struct ledger *ledger,
                    enum book book);
void wait_rows_free(struct wait_rows *rows);
/* The time of one operator's rows. */
int64_t wait_rows_total_us(const struct wait_rows *rows, const char *operator_name);

static inline bool wait_row_is_of(const struct wait_row *row, const char *operator_name)
{
    return row->operator_name && strcmp(row->operator_name, operator_name) == 0;
}
