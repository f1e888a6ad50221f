/* Every --fail-if of a command line. */
#pragma once

#include "analysis/summary.h"
#include "cli/arguments.h"

int budgets_validate(const struct arguments *arguments);
/* Says which are broken. Returns EXIT_OVER_BUDGET, or 0. `summary` is NULL if none could be made.
 */
int budgets_enforce(const struct arguments *arguments, const struct summary *summary);
