/* The totals of entities that have ended: the heaviest rows, and one row for all the rest.
 * It is what lets a summary cover the whole run in bounded memory. */
#pragma once

#include "base/intmap.h"
#include "store/entity.h"

enum { LEDGER_ROWS = 1000 };

enum book {
    BOOK_OPERATORS,
    BOOK_PROGRAMS,
    BOOK_PROCESSES,
    BOOK_THREADS,
    BOOK_GPUS,
    /* In these, entities with the same name and attributes share a row. */
    BOOK_WAITS,
    BOOK_WALL,
    BOOK_PEERS,
    BOOK_COUNT
};

struct row {
    struct identity is;
    struct fact *facts; /* none, once it sums several that differ */
    int64_t count;      /* how many entities it sums */
    int64_t totals[];   /* entity_total of each column */
};

struct page {
    struct row **rows; /* a heap with the lightest first, or in no order if they have keys */
    size_t count, capacity;
    struct row *other;
    struct intmap by_key;
};

struct ledger {
    struct page pages[BOOK_COUNT];
};

extern const char *const book_names[BOOK_COUNT];
extern const enum scope book_scopes[BOOK_COUNT];

static inline int64_t *row_total(const struct row *row, enum metric_id metric)
{
    return (int64_t *)&row->totals[layouts[row->is.scope].column[metric]];
}

static inline int64_t row_number(const struct row *row, enum attribute_id id)
{
    enum metric_id metric = attribute_table[id].metric;
    return facts_number(row->facts, id, metric ? *row_total(row, metric) : UNKNOWN);
}

/* With every total unknown. */
struct row *row_new(const struct identity *identity);
void row_free(struct row *row);
/* What rows are ranked by: for a task, its CPU and its part of the wall time. */
int64_t row_weight(const struct row *row);
/* Most CPU first, and then the heaviest; a qsort comparison of pointers to rows. */
int row_compare(const void *a, const void *b);

/* These return false if memory ran out. `from_us` and `to_us` bound the time that the store
 * covers, counted from the run's start. */
bool ledger_add_entity(struct ledger *ledger, const struct entity *entity, int64_t from_us,
                       int64_t to_us);
/* Takes `row`, even on failure. */
bool ledger_add_row(struct ledger *ledger, enum book book, struct row *row, bool is_other);
bool ledger_copy(struct ledger *ledger, const struct ledger *from);
void ledger_free(struct ledger *ledger);
