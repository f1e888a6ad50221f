/* One tidy table: a row for each sample, entity and metric, in time order. */
#include "base/text.h"
#include "export/formats.h"
#include "store/wait.h"

struct csv {
    const struct selection *selection;
    struct stream *stream;
    enum metric_id metrics[SCOPE_COUNT][METRIC_COUNT];
    size_t metric_counts[SCOPE_COUNT];
    struct buffer name, start,
        end; /* start and end: the cells that an entity's rows in one sample share */
};

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

/* A spreadsheet runs a cell that starts like a formula, even in quotes, unless it starts with '.
 * Where the locale's separator is a semicolon, a cell also starts after each of those. */
static void add_name(struct csv *csv, struct buffer *out, const char *name)
{
    buffer_reset(&csv->name);
    text_add_printable(&csv->name, name);
    const char *text = buffer_text(&csv->name);

    buffer_add_char(out, '"');
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == ';') && starts_formula(at))
            buffer_add_char(out, '\'');
        buffer_add(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    }
    buffer_add_char(out, '"');
}

static void add_cell(struct buffer *out, const char *text)
{
    buffer_add_text(out, text);
    buffer_add_char(out, ',');
}

static bool has_descriptions(const struct csv *csv)
{
    return csv->selection->query.scopes & DESCRIBED_SCOPES;
}

static void spell_end(struct csv *csv, const struct entity *entity)
{
    const char *state = facts_text(entity->facts, A_STATE), *on = wait_on(entity->facts);

    buffer_reset(&csv->end);
    if (has_descriptions(csv))
        buffer_printf(&csv->end, ",%s,",
                      state ? wait_kinds[wait_state_of(entity->facts)].name : "");
    if (has_descriptions(csv) && on)
        add_name(csv, &csv->end, on);
    buffer_add_char(&csv->end, '\n');
}

/* Rows are written as they come, so a rate that may stay 0 begins with its first growth. */
static bool is_hidden(const struct csv *csv, const struct entity *entity, enum metric_id id,
                      int64_t sample, int64_t value)
{
    if (value > 0 || !selection_hides(csv->selection, entity->is.scope, id, value))
        return false;
    const struct column *column = entity_column(entity, id);
    return value < 0 || column_at(column, sample) <= max64(0, column->base);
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
    add_name(csv, &csv->start, is->name);
    buffer_add_char(&csv->start, ',');
    spell_end(csv, entity);
    out->failed |= csv->start.failed || csv->end.failed || csv->name.failed;

    for (size_t i = 0; i < csv->metric_counts[is->scope]; i++) {
        enum metric_id id = csv->metrics[is->scope][i];
        const struct unit_info *unit = &units[metrics[id].unit];
        int64_t value;
        series_read(store, entity, id, (struct range){sample, sample}, &value);
        if (is_hidden(csv, entity, id, sample, value))
            continue;
        buffer_add(out, csv->start.data, csv->start.len);
        add_cell(out, metrics[id].name);
        add_cell(out, unit->shown);
        buffer_add_text(out, value < 0 ? "" : text_fixed(value, unit->decimals).text);
        buffer_add(out, csv->end.data, csv->end.len);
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
    buffer_printf(&stream->buffer, "time_s,scope,id,uid,pid,name,metric,unit,value%s\n",
                  has_descriptions(&csv) ? ",state,on" : "");
    view_init(&view, &selection->query, take_slab, &csv);
    int status = view_fill(&view, source);
    view_free(&view);
    buffer_free(&csv.name);
    buffer_free(&csv.start);
    buffer_free(&csv.end);
    return status;
}
