/* The operators of two sets of runs. They are paired by name, since generated ids differ. */
#pragma once

#include "analysis/summary.h"

enum { BEFORE, AFTER, SIDES };

struct side {
    const char *name;
    struct summary *runs;
    size_t count;
};

/* It borrows from the summaries. */
struct paired_operator {
    const char *name;
    size_t runs[SIDES];
    int64_t cpu_moved_us;
    const struct row *rows[]; /* of each run, those before first; NULL where one has none */
};

struct paired_operators {
    struct paired_operator **items; /* the largest change in CPU first */
    size_t count, capacity;
};

/* False if memory ran out; free it even then. */
bool paired_operators_make(struct paired_operators *operators, const struct side sides[SIDES]);
void paired_operators_free(struct paired_operators *operators);
/* UNKNOWN if no run of the side has the operator. */
int64_t paired_operator_mean(const struct paired_operator *op, int side,
                             const struct row_field *field);
