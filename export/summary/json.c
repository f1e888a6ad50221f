/* The summary as JSON: the run, its rows and its notes. */
#include "export/summary/sections.h"

static void write_value(struct encoder *json, const char *name, enum field_kind kind, int64_t value)
{
    if (kind == FIELD_FLAG)
        encode_flag(json, name, value > 0);
    else
        encode_number(json, name, value, field_decimals[kind]);
}

static void end_group(struct encoder *json, const struct summary *summary, const char *group)
{
    if (strcmp(group, summary_fields[F_MEMORY_PEAK_BYTES].group) == 0)
        summary_memory_keys(summary, json);
    if (strcmp(group, summary_fields[F_NETWORK_SENT_BYTES].group) == 0)
        summary_network_keys(summary, json);
    json->as->end(json, true);
}

static void write_fields(struct encoder *json, const struct summary *summary)
{
    for (const struct field *field = summary_fields; field->name; field++) {
        bool opens =
            field->group && (!field[-1].group || strcmp(field[-1].group, field->group) != 0);
        if ((field == &summary_fields[F_EVENTS_RECORDED] ||
             field == &summary_fields[F_EVENTS_DROPPED]) &&
            !summary->run.takes_events) {
            if (opens)
                encode_text(json, field->group, NULL);
            continue;
        }
        if (opens)
            encode_begin(json, field->group, true, 0);
        write_value(json, field->name, field->kind, summary->values[field - summary_fields]);
        if (field == &summary_fields[F_MEMORY_PEAK_BYTES])
            encode_text(json, "peak_source", summary->peak_source);
        if (field->group && (!field[1].group || strcmp(field[1].group, field->group) != 0))
            end_group(json, summary, field->group);
    }
}

static void begin_row(struct encoder *json, enum book book, const struct row *row, bool is_other)
{
    static const struct {
        const char *id, *parent;
    } keys[BOOK_COUNT] = {[BOOK_OPERATORS] = {"id", NULL},
                          [BOOK_PROCESSES] = {"pid", "ppid"},
                          [BOOK_THREADS] = {"tid", "pid"},
                          [BOOK_GPUS] = {"id", NULL}};

    encode_begin(json, NULL, true, 0);
    if (keys[book].id)
        encode_number(json, keys[book].id, is_other ? UNKNOWN : row->is.id, 0);
    if (keys[book].parent)
        encode_number(json, keys[book].parent, is_other ? UNKNOWN : identity_parent(&row->is), 0);
    encode_text(json, "name", is_other ? "(other)" : row->is.name);
    if (is_other)
        encode_flag(json, "other", true);
    if (is_other && book != BOOK_PROGRAMS)
        encode_number(json, "count", row->count, 0);
    for (const struct row_field *field = summary_row_fields[book]; field->name; field++)
        write_value(json, field->name, field->kind, summary_row_value(row, field));
}

void summary_book_json(const struct summary *summary, enum book book, struct encoder *json,
                       void (*add_keys)(const struct summary *, const struct row *,
                                        struct encoder *))
{
    const struct page *page = &summary->ledger.pages[book];

    encode_begin(json, book_names[book], false, 0);
    for (size_t i = 0; i < page->count + (page->other != NULL); i++) {
        const struct row *row = i < page->count ? page->rows[i] : page->other;
        begin_row(json, book, row, i == page->count);
        if (add_keys)
            add_keys(summary, row, json);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

/* Only targets whose limits differ have any of these. */
static void add_own_limits(const struct row *process, struct encoder *json)
{
    bool has_any = false;

    for (const struct row_field *field = own_limit_fields; field->name; field++)
        has_any |= summary_row_value(process, field) != UNKNOWN;
    if (!has_any)
        return;
    encode_begin(json, "limits", true, 0);
    for (const struct row_field *field = own_limit_fields; field->name; field++)
        write_value(json, field->name, field->kind, summary_row_value(process, field));
    json->as->end(json, true);
}

static void add_process_keys(const struct summary *summary, const struct row *process,
                             struct encoder *json)
{
    summary_command_keys(summary, process, json);
    add_own_limits(process, json);
}

void summary_rows_json(const struct summary *summary, struct encoder *json)
{
    summary_book_json(summary, BOOK_OPERATORS, json, summary_operator_keys);
    summary_book_json(summary, BOOK_PROGRAMS, json, NULL);
    summary_book_json(summary, BOOK_PROCESSES, json, add_process_keys);
    summary_book_json(summary, BOOK_THREADS, json, NULL);
}

void summary_run_json(const struct summary *summary, struct encoder *json)
{
    const struct run *run = &summary->run;

    encode_text(json, "format", "mssample.summary");
    encode_number(json, "version", 1, 0);
    encode_text(json, "mode", run_mode_names[run->mode]);
    encode_text(json, "host", *run->host ? run->host : NULL);
    if (run->command_count) {
        encode_begin(json, "command", false, 0);
        for (size_t i = 0; i < run->command_count; i++)
            json->as->text(json, run->command[i]);
        json->as->end(json, false);
    } else {
        encode_text(json, "command", NULL);
    }
    encode_text(json, "start_unix_ns", text_fixed(run->start_unix_ns, 0).text);
    write_fields(json, summary);
}

void summary_notes_json(const struct summary *summary, struct encoder *json)
{
    const struct run *run = &summary->run;

    encode_begin(json, "notes", false, 0);
    for (size_t i = 0; i < run->note_count; i++)
        json->as->text(json, run->notes[i].text);
    for (size_t i = 0; i < summary->findings.count; i++)
        if (!summary->findings.items[i].kind)
            json->as->text(json, summary->findings.items[i].headline);
    json->as->end(json, false);
}

void summary_write_json(const struct summary *summary, struct stream *stream)
{
    struct encoder json = {.as = &json_encoding, .stream = stream, .line_depth = 2};

    encode_begin(&json, NULL, true, 0);
#define SECTION(write_json, write_text) write_json(summary, &json);
#include "export/summary/section_table.h"
#undef SECTION
    json.as->end(&json, true);
}
