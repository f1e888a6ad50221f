#include "analysis/budget.h"

#include <errno.h>
#include <math.h>

#include "base/error.h"
#include "config/units.h"
#include "config/words.h"

#define CHANGE_PREFIX "change."

static const struct relation {
    const char *text;
    bool if_less, if_equal, if_more;
} relations[] = {
    {">=", false, true, true}, {"<=", true, true, false}, {"==", false, true, false},
    {"!=", true, false, true}, {">", false, false, true}, {"<", true, false, false},
    {"=", false, true, false},
};

static int find_row_field(struct budget *budget, struct span rest)
{
    const char *names[FIELD_COUNT];
    const char *dot = memrchr(rest.at, '.', rest.len);
    size_t count = 0;

    if (!dot)
        return error_set(-EINVAL, "a row's field is written as %s.NAME.cpu_s",
                         book_names[budget->book]);
    span_copy(span_of(rest.at, (size_t)(dot - rest.at)), budget->row_name, sizeof budget->row_name);
    budget->row_field = summary_find_row_field(budget->book, dot + 1);
    for (const struct row_field *field = summary_row_fields[budget->book]; field->name; field++)
        names[count++] = field->name;
    return budget->row_field ? 0 : word_error_unknown("field", dot + 1, names, count);
}

static int find_field(struct budget *budget)
{
    struct field_path paths[FIELD_COUNT];
    const char *names[FIELD_COUNT];
    struct span path = span_from(budget->path);
    size_t count = 0;

    budget->is_of_change = span_skip_prefix(&path, CHANGE_PREFIX);
    for (budget->book = 0; budget->book <= BOOK_GPUS; budget->book++) {
        struct span rest = path;
        if (span_skip_prefix(&rest, book_names[budget->book]) && span_skip_prefix(&rest, "."))
            return find_row_field(budget, rest);
    }
    budget->field = summary_find_field(path.at);
    for (const struct field *field = summary_fields; field->name; field++, count++) {
        paths[count] = field_path(field);
        names[count] = paths[count].text;
    }
    return budget->field ? 0 : word_error_unknown("field", path.at, names, count);
}

static enum field_kind kind_of(const struct budget *budget)
{
    return budget->field ? budget->field->kind : budget->row_field->kind;
}

/* A bare number could be taken for seconds or bytes, so only 0 may go without its sign of percent.
 */
static int parse_change_bound(struct budget *budget, char *text)
{
    struct quoted quoted = word_quote(span_from(text));
    size_t len = strlen(text);
    bool is_percent = len && text[len - 1] == '%';

    if (kind_of(budget) == FIELD_FLAG)
        return error_set(-EINVAL, "true or false has no change in percent");
    if (budget->if_less == budget->if_more)
        return error_set(-EINVAL, "a change takes one of >, >=, < and <=");
    text[len - is_percent] = '\0';
    if (units_parse_fixed(text + (*text == '-'), 2, &budget->bound) ||
        (!is_percent && budget->bound))
        return error_set(-EINVAL, "a change is in percent, such as 10%% or -5%%, and not %s",
                         quoted.text);
    budget->bound *= *text == '-' ? -1 : 1;
    return 0;
}

/* A field's name gives its unit, so a bare number is in that. */
static int parse_bound(struct budget *budget, char *text)
{
    enum field_kind kind = kind_of(budget);
    size_t len = strlen(text);
    int64_t ns;

    if (budget->is_of_change)
        return parse_change_bound(budget, text);
    if (kind == FIELD_FLAG) {
        budget->bound = word_is_one_of(span_from(text), "true");
        return budget->bound || word_is_one_of(span_from(text), "false")
                   ? 0
                   : error_set(-EINVAL, "%s is true or false", budget->path);
    }
    if (kind == FIELD_PERCENT && len && text[len - 1] == '%')
        text[len - 1] = '\0';
    int status = units_parse_fixed(text, field_decimals[kind], &budget->bound);
    if (status && kind == FIELD_BYTES)
        return units_parse_size(text, &budget->bound);
    if (status && kind == FIELD_SECONDS && (status = units_parse_time(text, &ns)) == 0)
        budget->bound = ns / NS_PER_US;
    return status;
}

static int parse(struct budget *budget, const char *text)
{
    size_t at = strcspn(text, "<>=!");
    char bound[64];

    span_copy(span_trim(span_of(text, at), SPAN_BLANKS), budget->path, sizeof budget->path);
    for (const struct relation *each = relations; each < relations + COUNT_OF(relations); each++) {
        struct span rest = span_from(text + at);
        if (!span_skip_prefix(&rest, each->text))
            continue;
        if (strpbrk(rest.at, "<>=!"))
            return error_set(
                -EINVAL,
                "it takes just one of >, >=, <, <=, == and !=; repeat the flag for more budgets");
        budget->if_less = each->if_less;
        budget->if_equal = each->if_equal;
        budget->if_more = each->if_more;
        span_copy(span_trim(rest, SPAN_BLANKS), bound, sizeof bound);
        int status = find_field(budget);
        return status ? status : parse_bound(budget, bound);
    }
    return error_set(-EINVAL, "it needs a comparison, in quotes, as in 'memory.peak_bytes > 2GiB'");
}

int budget_parse(struct budget *budget, const char *text)
{
    *budget = (struct budget){.text = text};
    int status = parse(budget, text);
    return status ? error_set(status, "--fail-if %s: %s", word_quote(span_from(text)).text,
                              error_message())
                  : 0;
}

static int check_value(const struct budget *budget, int64_t value)
{
    if (value == UNKNOWN)
        return error_set(-ERANGE, "budget can't be checked: %s is null (--fail-if '%s')",
                         budget->path, budget->text);
    if (value < budget->bound   ? budget->if_less
        : value > budget->bound ? budget->if_more
                                : budget->if_equal)
        return error_set(-ERANGE, "budget broken: %s is %s (--fail-if '%s')", budget->path,
                         field_text(kind_of(budget), value).text, budget->text);
    return 0;
}

/* Processes and threads share names, and each of them must keep to the budget. */
static int check_rows(const struct budget *budget, const struct page *page)
{
    bool has_row = false, has_value = false;

    for (size_t i = 0; i < page->count; i++) {
        if (strcmp(page->rows[i]->is.name, budget->row_name) != 0)
            continue;
        int64_t value = summary_row_value(page->rows[i], budget->row_field);
        if (value != UNKNOWN && check_value(budget, value))
            return -ERANGE;
        has_row = true;
        has_value |= value != UNKNOWN;
    }
    if (!has_row)
        return error_set(
            -ERANGE, "budget can't be checked: none of the %s is named %s (--fail-if '%s')",
            book_names[budget->book], word_quote(span_from(budget->row_name)).text, budget->text);
    return has_value ? 0 : check_value(budget, UNKNOWN);
}

int budget_check(const struct budget *budget, const struct summary *summary)
{
    return budget->field ? check_value(budget, summary->values[budget->field - summary_fields])
                         : check_rows(budget, &summary->ledger.pages[budget->book]);
}

/* Of rows that share a name, the largest. */
static int64_t value_in(const struct budget *budget, const struct summary *summary)
{
    int64_t largest = UNKNOWN;

    if (budget->field)
        return summary->values[budget->field - summary_fields];
    const struct page *page = &summary->ledger.pages[budget->book];
    for (size_t i = 0; i < page->count; i++)
        if (strcmp(page->rows[i]->is.name, budget->row_name) == 0)
            largest = max64(largest, summary_row_value(page->rows[i], budget->row_field));
    return largest;
}

static bool is_past(const struct budget *budget, double percent)
{
    double bound = (double)budget->bound / 100;
    return percent < bound ? budget->if_less : percent > bound ? budget->if_more : budget->if_equal;
}

static int refuse_to_tell(const struct budget *budget, const struct spread spreads[SIDES],
                          struct change change)
{
    int64_t runs = change_runs_needed(spreads[BEFORE], spreads[AFTER], (double)budget->bound / 100);

    return error_set(
        -ERANGE,
        "budget can't be checked: %s is %s, but may be %s; more runs are needed, %s %s "
        "a side (--fail-if '%s')",
        budget->path, change_text(change.percent).text, change_interval_text(change).text,
        runs == UNKNOWN ? "perhaps over" : "perhaps",
        text_fixed(runs == UNKNOWN ? CHANGE_RUNS_MAX : runs, 0).text, budget->text);
}

int budget_check_change(const struct budget *budget, const struct side sides[SIDES])
{
    struct spread spreads[SIDES] = {0};

    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < sides[side].count; i++)
            spread_add(&spreads[side], value_in(budget, &sides[side].runs[i]));
        if (spreads[side].nulls)
            return error_set(
                -ERANGE, "budget can't be checked: %s is %s in %s of %s (--fail-if '%s')",
                budget->path + strlen(CHANGE_PREFIX), budget->field ? "null" : "missing or null",
                spreads[side].runs ? "some runs" : "every run", sides[side].name, budget->text);
    }
    struct change change = change_between(spreads[BEFORE], spreads[AFTER], CHANGE_RISK);
    if (isnan(change.low))
        return error_set(-ERANGE,
                         "budget can't be checked: %s is %s, but one run doesn't show its noise; "
                         "more runs are needed, such as 5 a side (--fail-if '%s')",
                         budget->path, change_text(change.percent).text, budget->text);
    if (is_past(budget, change.low) != is_past(budget, change.high))
        return refuse_to_tell(budget, spreads, change);
    if (!is_past(budget, change.low))
        return 0;
    if (change.low == change.high)
        return error_set(-ERANGE, "budget broken: %s is %s (--fail-if '%s')", budget->path,
                         change_text(change.percent).text, budget->text);
    return error_set(-ERANGE, "budget broken: %s is %s, or with noise %s (--fail-if '%s')",
                     budget->path, change_text(change.percent).text,
                     change_interval_text(change).text, budget->text);
}
