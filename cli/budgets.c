#include "cli/budgets.h"

#include "analysis/budget.h"
#include "base/table.h"
#include "cli/console.h"
#include "config/words.h"

int budgets_validate(const struct arguments *arguments)
{
    struct budget budget;
    size_t at = 0;
    int status = 0;

    for (const char *text; !status && (text = arguments_next(arguments, "fail-if", &at));)
        if ((status = budget_parse(&budget, text)) == 0 && budget.is_of_change &&
            !arguments_get(arguments, "compare"))
            status = error_set(-EINVAL,
                               "--fail-if %s: a change needs two sides, as in mssample report "
                               "BEFORE --compare AFTER",
                               word_quote(span_from(text)).text);
    return status;
}

static int check(const char *text, const struct sides *sides)
{
    const struct side *first = &sides->items[BEFORE];
    struct budget budget;
    int status = budget_parse(&budget, text);

    if (status == 0 && budget.is_of_change && sides->failure.len)
        return error_set(-ERANGE, "budget can't be checked: %.*s (--fail-if '%s')",
                         (int)sides->failure.len, sides->failure.data, text);
    if (status == 0 && budget.is_of_change)
        return budget_check_change(&budget, sides->items);
    for (size_t i = 0; i < first->count && !status; i++)
        status = budget_check(&budget, &first->runs[i]);
    return status;
}

int budgets_enforce_sides(const struct arguments *arguments, const struct sides *sides)
{
    size_t at = 0;
    int code = 0;

    for (const char *text; (text = arguments_next(arguments, "fail-if", &at));)
        if (check(text, sides))
            code = console_fail(EXIT_OVER_BUDGET);
    return code;
}

int budgets_enforce(const struct arguments *arguments, const struct summary *summary)
{
    const struct sides alone = {{{.runs = (struct summary *)summary, .count = 1}}};

    if (!summary)
        return arguments_get(arguments, "fail-if") ? EXIT_OVER_BUDGET : 0;
    return budgets_enforce_sides(arguments, &alone);
}

void budgets_write_text(const struct arguments *arguments, const struct sides *sides,
                        struct buffer *out)
{
    struct table table = {.columns = 2};
    size_t at = 0;

    if (!arguments_get(arguments, "fail-if"))
        return;
    table_add(&table, "fails if");
    table_add(&table, "result");
    for (const char *text; (text = arguments_next(arguments, "fail-if", &at));) {
        const char *result = check(text, sides) ? error_message() : "held";
        const char *quote = strstr(result, " (--fail-if '");
        table_add(&table, "%s", text);
        table_add(&table, "%.*s", (int)(quote ? (size_t)(quote - result) : strlen(result)), result);
    }
    buffer_add_char(out, '\n');
    table_finish(&table, out);
}
