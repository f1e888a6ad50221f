/* One tidy table: a row for each sample, entity and metric, in time order. */
#include "base/text.h"
#include "export/formats.h"

struct csv {
    const struct selection *selection;
    struct stream *stream;
    enum metric_id metrics[SCOPE_COUNT][METRIC_COUNT];
    size_t metric_counts[SCOPE_COUNT];
    struct buffer name, start; /* start: the cells that an entity's rows in one sample share */
};

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

/* A spreadsheet runs a cell that starts like a formula, even in quotes, unless it starts with '.
 * Where the locale's separator is a semicolon, a cell also starts after each of those. */
static void add_name(struct csv *csv, const char *name)
{
    buffer_reset(&csv->name);
    text_add_printable(&csv->name, name);
    const char *text = buffer_text(&csv->name);

    buffer_add_char(&csv->start, '"');
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == ';') && starts_formula(at))
            buffer_add_char(&csv->start, '\'');
        buffer_add(&csv->start, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    }
    buffer_add_text(&csv->start, "\",");
}

static void add_cell(struct buffer *out, const char *text)
{
    buffer_add_text(out, text);
    buffer_add_char(out, ',');
}

static void write_rows(struct csv *csv, const struct store *store, const struct entity *entity,
                       int64_t sample)
{
    const struct identity *is = &entity->is;
    struct buffer *out = &csv->stream->buffer;
    int pid = is->scope == SCOPE_THREAD ? is->parent : is->id;

    if (sample < entity->first || sample > entity->last || csv->metric_counts[is->scope] == 0 ||
        !selection_has_name(csv->selection, is->name))
        return;
    buffer_reset(&csv->start);
    add_cell(&csv->start, text_fixed(store_time(store, sample) - store->run.start_ns, 9).text);
    add_cell(&csv->start, scope_names[is->scope]);
    add_cell(&csv->start, text_fixed(is->id, 0).text);
    add_cell(&csv->start, text_fixed(is->uid, 0).text);
    add_cell(&csv->start, is->scope == SCOPE_THREAD || is->scope == SCOPE_PROCESS
                              ? text_fixed(pid, 0).text
                              : "");
    add_name(csv, is->name);
    out->failed |= csv->start.failed || csv->name.failed;

    for (size_t i = 0; i < csv->metric_counts[is->scope]; i++) {
        enum metric_id id = csv->metrics[is->scope][i];
        const struct unit_info *unit = &units[metrics[id].unit];
        int64_t value;
        series_read(store, entity, id, (struct range){sample, sample}, &value);
        if (value < 0 && metric_hides_nulls(id))
            continue;
        buffer_add(out, csv->start.data, csv->start.len);
        add_cell(out, metrics[id].name);
        add_cell(out, unit->shown);
        buffer_add_text(out, value < 0 ? "" : text_fixed(value, unit->decimals).text);
        buffer_add_char(out, '\n');
    }
    stream_flush_if_full(csv->stream);
}

static int take_slab(void *context, const struct store *store, struct range slab)
{
    struct csv *csv = context;

    for (int64_t sample = slab.first; sample <= slab.last && !csv->stream->status; sample++) {
        for (const struct entity *entity = NULL; (entity = store_next_entity(store, entity));)
            write_rows(csv, store, entity, sample);
    }
    return csv->stream->status;
}

int csv_write(struct view_source source, const struct selection *selection, struct stream *stream)
{
    struct csv csv = {.selection = selection, .stream = stream};
    struct view view;

    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        csv.metric_counts[scope] = selection_metrics(selection, scope, csv.metrics[scope]);
    buffer_add_text(&stream->buffer, "time_s,scope,id,uid,pid,name,metric,unit,value\n");
    view_init(&view, &selection->query, take_slab, &csv);
    int status = view_fill(&view, source);
    view_free(&view);
    buffer_free(&csv.name);
    buffer_free(&csv.start);
    return status;
}
