/* Every --fail-if of a command line. */
#pragma once

#include "cli/arguments.h"
#include "cli/sides.h"

int budgets_validate(const struct arguments *arguments);
/* Says which are broken. Returns EXIT_OVER_BUDGET, or 0. `summary` is NULL if none could be made.
 */
int budgets_enforce(const struct arguments *arguments, const struct summary *summary);
/* Likewise. One that is not of a change must hold in every run of the first side. */
int budgets_enforce_sides(const struct arguments *arguments, const struct sides *sides);
/* A table of them all, if there are any. */
void budgets_write_text(const struct arguments *arguments, const struct sides *sides,
                        struct buffer *out);
