#include "export/formats.h"

#include "config/match.h"
#include "config/words.h"

const struct format formats[] = {
#define FORMAT(name_, write_, ...) {.name = (name_), .write = (write_), __VA_ARGS__},
#include "config/format_table.h"
#undef FORMAT
    {0},
};

const struct format *format_find(const char *name)
{
    const char *names[COUNT_OF(formats)];
    size_t count = 0;

    for (const struct format *format = formats; format->name; format++) {
        if (word_is_one_of(span_from(name), format->name) ||
            (format->extension && word_is_one_of(span_from(name), format->extension)))
            return format;
        names[count++] = format->name;
    }
    word_error_unknown("format", name, names, count);
    return NULL;
}

bool selection_has_name(const struct selection *selection, const char *name)
{
    for (size_t i = 0; i < selection->names.count; i++)
        if (glob_matches_task_name(selection->names.items[i], name))
            return true;
    return selection->names.count == 0;
}

bool selection_glob_has_metric(const char *glob, unsigned scopes, enum metric_id id)
{
    const struct metric *metric = &metrics[id];

    return metric->hidden && !(scopes & metric->scopes & (ON_SAMPLER | ON_WALL))
               ? strcmp(glob, metric->name) == 0
               : glob_matches(glob, metric->name);
}

static bool has_metric(const struct selection *selection, enum metric_id id)
{
    unsigned scopes = selection->query.scopes;

    for (size_t i = 0; i < selection->metrics.count; i++)
        if (selection_glob_has_metric(selection->metrics.items[i], scopes, id))
            return true;
    return selection->metrics.count == 0 && selection_glob_has_metric("*", scopes, id);
}

size_t selection_metrics(const struct selection *selection, enum scope scope,
                         enum metric_id out[METRIC_COUNT])
{
    unsigned scopes =
        selection->query.scopes ? selection->query.scopes : ~(unsigned)DESCRIBED_SCOPES;
    size_t count = 0;

    if (!(scopes & 1U << scope))
        return 0;
    for (enum metric_id id = 1; id < METRIC_COUNT; id++)
        if (metric_applies(id, scope) && has_metric(selection, id))
            out[count++] = id;
    return count;
}

/* Most jobs never meet most states, or the network. */
bool selection_hides(const struct selection *selection, enum scope scope, enum metric_id id,
                     int64_t most)
{
    if (most < 0)
        return metric_hides_nulls(id) || metrics[id].needs_inspection || scope == SCOPE_WAIT;
    return most == 0 && metrics[id].needs_inspection && selection->metrics.count == 0;
}

bool selection_has_waits(const struct selection *selection, unsigned scope_bit)
{
    return selection->metrics.count == 0 &&
           (!selection->query.scopes || selection->query.scopes & scope_bit);
}
