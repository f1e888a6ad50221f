/* --fail-if: a bound on one field of the summary, or on its change in a comparison. */
#pragma once

#include "analysis/figures.h"

struct budget {
    const char *text; /* as the user wrote it */
    char path[256];
    const struct field *field;
    enum book book;
    const struct row_field *row_field; /* for "operators.NAME.cpu_s" */
    char row_name[256];
    bool if_less, if_equal, if_more;
    bool is_of_change;
    int64_t bound; /* of a change: in hundredths of a percent, and may be negative */
};

/* `text` must outlive it. */
int budget_parse(struct budget *budget, const char *text);
/* 0 if it holds. If it is broken, or its field is null, -ERANGE with a message. */
int budget_check(const struct budget *budget, const struct summary *summary);
/* Likewise, for a change. It holds only if it does all through the change's interval. */
int budget_check_change(const struct budget *budget, const struct side sides[SIDES]);
