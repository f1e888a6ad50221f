#include "export/timeline/filter.h"

void filter_parse(struct filter *filter, const char *typed)
{
    struct span text = span_trim(span_from(typed), SPAN_BLANKS), rest = text;

    *filter = (struct filter){text.len ? FILTER_TEXT : FILTER_NONE, UNKNOWN};
    if (span_skip_prefix(&rest, "operator ")) {
        filter->kind = FILTER_OPERATOR;
        text = span_trim(rest, SPAN_BLANKS);
    } else if (span_skip_prefix(&rest, "rank ") &&
               span_to_int(span_trim(rest, SPAN_BLANKS), &filter->number)) {
        filter->kind = FILTER_RANK;
    } else if (!span_to_int(text, &filter->number)) {
        filter->number = UNKNOWN;
    }
    span_copy(text, filter->text, sizeof filter->text);
}

bool filter_equals(const struct filter *a, const struct filter *b)
{
    return a->kind == b->kind && strcmp(a->text, b->text) == 0;
}

static bool is_in(const struct filter *filter, const char *text)
{
    return filter->kind == FILTER_TEXT && text && strcasestr(text, filter->text);
}

bool filter_has_operator(const struct filter *filter, const char *name)
{
    return filter->kind == FILTER_NONE || is_in(filter, name) ||
           (filter->kind == FILTER_OPERATOR && name && strcmp(name, filter->text) == 0);
}

bool filter_has_task(const struct filter *filter, const struct subject *task)
{
    bool is_thread = task->is.scope == SCOPE_THREAD;
    const struct subject *process = is_thread && task->process ? task->process : task;

    if (filter->kind == FILTER_RANK)
        return process->rank == filter->number;
    if (filter_has_operator(filter,
                            task->operator_name ? task->operator_name : process->operator_name))
        return true;
    /* Digits in a command would bring strangers with a pid. */
    if (filter->number != UNKNOWN)
        return filter->number == task->is.id || (is_thread && filter->number == task->is.parent) ||
               is_in(filter, task->is.name);
    return is_in(filter, task->is.name) || is_in(filter, task->title) ||
           is_in(filter, process->command);
}
