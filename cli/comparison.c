/* Operators are paired by name, since generated ids differ between runs. */
#include "cli/comparison.h"

#include <stdlib.h>

#include "base/table.h"
#include "export/encoder.h"

enum { TEXT_ROWS = 20 };

static const struct {
    const char *title;
    enum field_id id;
} totals[] = {
    {"wall time", F_WALL_S},
    {"CPU", F_CPU_TOTAL_S},
    {"queued", F_CPU_WAIT_S},
    {"unattributed CPU", F_CPU_UNATTRIBUTED_S},
    {"peak memory", F_MEMORY_PEAK_BYTES},
    {"storage read", F_IO_READ_BYTES},
    {"pages dirtied", F_IO_WRITE_BYTES},
};

struct pair {
    const char *name;
    const struct row *rows[2];
};

static int64_t cpu_of(const struct row *row)
{
    return row ? max64(0, *row_total(row, M_CPU_TOTAL)) : 0;
}

static int by_change(const void *a, const void *b)
{
    const struct pair *first = a, *second = b;
    int64_t one = llabs(cpu_of(first->rows[1]) - cpu_of(first->rows[0]));
    int64_t other = llabs(cpu_of(second->rows[1]) - cpu_of(second->rows[0]));
    return one != other ? compare64(other, one) : strcmp(first->name, second->name);
}

/* The largest change in CPU comes first. */
static size_t pair_operators(const struct compared runs[2], struct pair pairs[2 * LEDGER_ROWS])
{
    size_t count = 0;

    for (int side = 0; side < 2; side++) {
        const struct page *page = &runs[side].summary->ledger.pages[BOOK_OPERATORS];
        for (size_t i = 0; i < page->count; i++) {
            struct pair pair = {.name = page->rows[i]->is.name};
            for (int each = 0; each < 2; each++)
                pair.rows[each] = summary_find_row(runs[each].summary, BOOK_OPERATORS, pair.name);
            if (pair.rows[side] == page->rows[i] && (side == 0 || !pair.rows[0]))
                pairs[count++] = pair;
        }
    }
    qsort(pairs, count, sizeof *pairs, by_change);
    return count;
}

static void add_change(struct table *table, enum field_kind kind, int64_t before, int64_t after)
{
    if (before < 0 || after < 0 || before == after) {
        table_add(table, "%s", before < 0 || after < 0 ? "" : "same");
        return;
    }
    char sign = after > before ? '+' : '-';
    struct number_text amount = field_text(kind, llabs(after - before));
    if (before)
        table_add(table, "%c%s (%c%s%%)", sign, amount.text, sign,
                  text_decimal(100.0 * (double)llabs(after - before) / (double)before, 0).text);
    else
        table_add(table, "%c%s", sign, amount.text);
}

static void add_operator(struct table *table, const struct pair *pair)
{
    static const int shown[] = {OP_CPU, OP_WAIT, OP_PEAK, OP_TASKS};

    table_add(table, "%s", pair->name);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const struct row_field *field = &operator_fields[shown[i]];
        int64_t before = summary_row_value(pair->rows[0], field);
        int64_t after = summary_row_value(pair->rows[1], field);
        if (before < 0 && after < 0)
            table_add(table, "-");
        else
            table_add(table, "%s → %s", field_text(field->kind, before).text,
                      field_text(field->kind, after).text);
        if (i == 0 && pair->rows[0] && pair->rows[1])
            add_change(table, field->kind, before, after);
        else if (i == 0)
            table_add(table, "%s", pair->rows[0] ? "gone" : "new");
    }
}

void comparison_write_text(const struct compared runs[2], struct buffer *out)
{
    static const char *const titles[] = {"operator", "CPU", "change", "queued", "memory", "tasks"};
    struct pair pairs[2 * LEDGER_ROWS];
    size_t count = pair_operators(runs, pairs);
    struct table table = {.columns = 4, .last_right = 3};

    table_add(&table, "%s", "");
    table_add(&table, "%s", runs[0].file);
    table_add(&table, "%s", runs[1].file);
    table_add(&table, "change");
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        enum field_kind kind = summary_fields[totals[i].id].kind;
        int64_t before = runs[0].summary->values[totals[i].id];
        int64_t after = runs[1].summary->values[totals[i].id];
        if (before <= 0 && after <= 0)
            continue;
        table_add(&table, "%s", totals[i].title);
        table_add(&table, "%s", field_text(kind, before).text);
        table_add(&table, "%s", field_text(kind, after).text);
        add_change(&table, kind, before, after);
    }
    table_finish(&table, out);
    if (count == 0)
        return;

    table = (struct table){.columns = COUNT_OF(titles), .last_right = COUNT_OF(titles)};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add(&table, "%s", titles[i]);
    for (size_t i = 0; i < count && i < TEXT_ROWS; i++)
        add_operator(&table, &pairs[i]);
    buffer_add_char(out, '\n');
    table_finish(&table, out);
    if (count > TEXT_ROWS)
        buffer_printf(out, "(%zu more, in --json)\n", count - TEXT_ROWS);
}

static void write_both(struct encoder *json, const char *key, enum field_kind kind, int64_t before,
                       int64_t after)
{
    encode_numbers(json, key, (int64_t[]){before, after}, 2, field_decimals[kind]);
}

void comparison_write_json(const struct compared runs[2], struct stream *stream)
{
    struct encoder *json =
        &(struct encoder){.as = &json_encoding, .stream = stream, .line_depth = 2};
    struct pair pairs[2 * LEDGER_ROWS];
    size_t count = pair_operators(runs, pairs);

    encode_begin(json, NULL, true, 0);
    encode_text(json, "format", "mssample.comparison");
    encode_number(json, "version", 1, 0);
    encode_begin(json, "totals", true, 0);
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        write_both(json, field_path(&summary_fields[totals[i].id]).text,
                   summary_fields[totals[i].id].kind, runs[0].summary->values[totals[i].id],
                   runs[1].summary->values[totals[i].id]);
    json->as->end(json, true);
    encode_begin(json, "operators", false, 0);
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", pair->name);
        for (const struct row_field *field = summary_row_fields[BOOK_OPERATORS]; field->name;
             field++)
            write_both(json, field->name, field->kind, summary_row_value(pair->rows[0], field),
                       summary_row_value(pair->rows[1], field));
        json->as->end(json, true);
    }
    json->as->end(json, false);
    json->as->end(json, true);
}
