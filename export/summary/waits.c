/* Where the wall time went, and what each operator slept on. */
#include "export/code.h"
#include "export/summary/sections.h"
#include "export/wall_time.h"

enum {
    SHOWN_ROWS = 8,
    SHOWN_FROM_US = 100000,
    ON_BYTES = 60,
    DETAILS_BYTES = 72,
    ON_OPERATOR_BYTES = 20
};

void summary_wall_time_json(const struct summary *summary, struct encoder *json)
{
    wall_time_encode(&summary->wall_time, &summary->explanations, json);
}

/* Looks only divide the time asleep, which is known exactly. */
static void encode_waits(const struct summary *summary, const struct row *op, struct encoder *json)
{
    const struct wait_rows *waits = &summary->waits;
    int64_t asleep = summary_row_value(op, &operator_fields[OP_ASLEEP]);
    int64_t left_us = wait_rows_total_us(waits, op->is.name);

    if (!waits->is_known || asleep == UNKNOWN ||
        op == summary->ledger.pages[BOOK_OPERATORS].other) {
        encode_text(json, "waits", NULL);
        return;
    }
    encode_begin(json, "waits", false, 0);
    for (size_t i = 0; asleep > 0; i++) {
        /* With no look that caught it asleep, all is unknown. */
        const struct wait_row *row =
            left_us && i < waits->count ? &waits->items[i] : &(struct wait_row){0};
        if (row->us && !wait_row_is_of(row, op->is.name))
            continue;
        int64_t part =
            row->us ? round64((double)asleep * (double)row->us / (double)left_us) : asleep;
        encode_begin(json, NULL, true, 0);
        encode_text(json, "state", wait_kinds[row->state].name);
        encode_text(json, "on", row->on);
        encode_number(json, "percent", part, 2);
        json->as->end(json, true);
        asleep -= part;
        left_us -= row->us;
    }
    json->as->end(json, false);
}

void summary_operator_keys(const struct summary *summary, const struct row *op,
                           struct encoder *json)
{
    const struct explanations *explanations = &summary->explanations;
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    size_t at = 0;

    while (at < page->count && page->rows[at] != op)
        at++;
    encode_waits(summary, op, json);
    functions_encode(explanations->is_known ? &explanations->of_operators[at] : NULL,
                     &explanations->calls, json);
    summary_thread_names_json(summary, op, json);
    summary_roles_json(summary, op, json);
}

const char *summary_mostly_on(const struct summary *summary, const struct row *op)
{
    enum { WORTH_SAYING = 500 };
    const struct wait_rows *waits = &summary->waits;
    int64_t by_state[WAIT_STATE_COUNT] = {0};
    const struct wait_row *longest[WAIT_STATE_COUNT] = {0};
    enum wait_state most = WAIT_UNKNOWN;

    for (size_t i = 0; i < waits->count; i++) {
        const struct wait_row *row = &waits->items[i];
        if (!wait_row_is_of(row, op->is.name))
            continue;
        by_state[row->state] = add_saturating(by_state[row->state], row->us);
        longest[row->state] = longest[row->state] ? longest[row->state] : row;
        most = by_state[row->state] > by_state[most] ? row->state : most;
    }
    const struct wait_row *row = longest[most];
    if (!row || summary_row_value(op, &operator_fields[OP_ASLEEP]) < WORTH_SAYING)
        return "";
    bool names_another = row->on && row->is_on_operator && row->us > by_state[most] / 2 &&
                         most != WAIT_DEADLOCK && strcmp(row->on, op->is.name) != 0 &&
                         strlen(row->on) <= ON_OPERATOR_BYTES;
    return names_another ? row->on : wait_kinds[most].name;
}

static struct number_text share(int64_t us, const struct wait_rows *rows)
{
    return field_text(FIELD_PERCENT, round64(1e4 * (double)us / (double)rows->total_us));
}

/* A path's end says the most. */
static void add_object(struct buffer *cell, const char *on)
{
    const char *tail = text_tail(on, ON_BYTES);

    buffer_printf(cell, "%s%s", tail > on ? "…" : "", tail);
}

static void add_chain(struct buffer *cell, const struct wait_row *row)
{
    struct span rest = span_or_empty(row->through), name;
    size_t named = 0;

    while (fact_next_item(&rest, &name)) {
        if (!rest.len && row->operator_name && span_equals(name, row->operator_name))
            break;
        buffer_printf(cell, "%s%.*s",
                      named++     ? " > "
                      : cell->len ? "  (for "
                                  : "(for ",
                      (int)name.len, name.at);
    }
    if (named)
        buffer_add_text(cell, row->is_inferred ? ", inferred)" : ")");
}

static void add_details(struct table *table, const struct summary *summary, size_t at)
{
    const struct explanations *explanations = &summary->explanations;
    const struct wait_row *row = &summary->wall_time.items[at];
    struct buffer cell = {0}, code = {0};

    if (row->on)
        add_object(&cell, row->on);
    if (explanations->is_known)
        functions_add_text(&code, &explanations->of_wall_time[at], &explanations->calls,
                           row->state == WAIT_RUNNING, DETAILS_BYTES - cell.len);
    if (code.len)
        buffer_printf(&cell, "%s%s", cell.len ? ", in " : "", buffer_text(&code));
    if (cell.len < DETAILS_BYTES / 2)
        add_chain(&cell, row);
    table_add(table, "%s", buffer_text(&cell));
    buffer_free(&cell);
    buffer_free(&code);
}

void summary_wall_time_text(const struct summary *summary, struct buffer *out)
{
    const struct wait_rows *rows = &summary->wall_time;
    struct table table = {.columns = 4, .titles = "share\toperator\tstate\twhere"};
    int64_t left_us = rows->total_us;

    /* A run so short has had only a few looks. */
    if (rows->total_us < SHOWN_FROM_US)
        return;
    for (size_t i = 0; i < rows->count && i < SHOWN_ROWS; i++) {
        const struct wait_row *row = &rows->items[i];
        if (i && row->us < rows->total_us / 50)
            break;
        table_add(&table, "%5s", share(row->us, rows).text);
        table_add(&table, "%s", row->operator_name ? row->operator_name : "-");
        table_add(&table, "%s", wait_kinds[row->state].name);
        add_details(&table, summary, i);
        left_us -= row->us;
    }
    if (left_us >= rows->total_us / 100) {
        table_add(&table, "%5s", share(left_us, rows).text);
        table_add(&table, "(the rest)");
        table_add(&table, "%s", "");
        table_add(&table, "%s", "");
    }
    buffer_add_text(out, "\nwhere the time went\n");
    table_finish(&table, out);
}
