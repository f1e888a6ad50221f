#include "cli/budgets.h"

#include "analysis/budget.h"
#include "cli/console.h"

int budgets_validate(const struct arguments *arguments)
{
    struct budget budget;
    size_t at = 0;
    int status = 0;

    for (const char *text; !status && (text = arguments_next(arguments, "fail-if", &at));)
        status = budget_parse(&budget, text);
    return status;
}

int budgets_enforce(const struct arguments *arguments, const struct summary *summary)
{
    struct budget budget;
    size_t at = 0;
    int code = 0;

    for (const char *text; (text = arguments_next(arguments, "fail-if", &at));)
        if (!summary || budget_parse(&budget, text) || budget_check(&budget, summary))
            code = summary ? console_fail(EXIT_OVER_BUDGET) : EXIT_OVER_BUDGET;
    return code;
}
