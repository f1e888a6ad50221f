/* The figures that two sets of runs are compared by: the totals, and the parts that explain them.
 * Parts are paired by name, since ids, lines and folders differ between runs. */
#pragma once

#include "analysis/change.h"
#include "analysis/paired_operators.h"

enum figure_kind { FIGURE_TOTAL, FIGURE_OPERATOR, FIGURE_WAIT, FIGURE_FUNCTION, FIGURE_REGION };
extern const char *const figure_kind_names[];

/* It borrows from the summaries. Each text but `field` may be NULL. */
struct figure {
    enum figure_kind kind;
    char *field; /* such as "cpu.total_s" or "operators.loader.cpu_s" */
    enum field_kind unit;
    enum field_id whole; /* the total that it is, or is a part of */
    const char *name;    /* a total's title, or the name of an operator or a region */
    const char *state, *on;
    struct code code;
    struct spread spreads[SIDES];
    struct change change;
    double weight; /* how far its mean moved, as a share of the whole */
};

struct comparison {
    struct side sides[SIDES];
    struct figure *figures; /* the totals, and then the parts, the heaviest first */
    size_t count, capacity;
    struct paired_operators operators;
};

/* Each side has a run, and must outlive it. Call comparison_free even if it fails. */
int comparison_make(struct comparison *comparison, const struct side sides[SIDES]);
void comparison_free(struct comparison *comparison);
