#include "cli/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/code_text.h"
#include "base/table.h"
#include "export/code.h"

enum { OPERATOR_ROWS = 20, ROWS_OF_A_KIND = 4, NAME_BYTES = 60 };

/* The share of its whole by which a part must move to be shown, with a verdict and without. */
#define MOVED_WEIGHT 0.01
#define DIFFERENT_WEIGHT 0.05

static bool knows_noise(const struct comparison *comparison)
{
    return comparison->sides[BEFORE].count > 1 || comparison->sides[AFTER].count > 1;
}

static bool has_moved(const struct figure *figure)
{
    enum verdict verdict = change_verdict(figure->change);
    return verdict == VERDICT_HIGHER || verdict == VERDICT_LOWER;
}

static bool is_in_answer(const struct figure *figure)
{
    return figure->kind == FIGURE_TOTAL && !isnan(figure->change.percent) &&
           (figure->whole == F_WALL_S || figure->whole == F_CPU_TOTAL_S ||
            figure->whole == F_MEMORY_PEAK_BYTES);
}

/* "Higher: wall time (+19.2%) and CPU (+20.4%). The same: peak memory." */
static void add_answer(const struct comparison *comparison, struct buffer *out)
{
    static const struct {
        enum verdict verdict;
        const char *opening;
    } sentences[] = {{VERDICT_HIGHER, "Higher: "},
                     {VERDICT_LOWER, "Lower: "},
                     {VERDICT_SAME, "The same: "},
                     {VERDICT_UNKNOWN, "Too noisy to tell without more runs: "}};
    const struct figure *end = comparison->figures + comparison->count;
    size_t start = out->len;

    for (size_t i = 0; i < COUNT_OF(sentences); i++) {
        size_t said = 0;
        for (const struct figure *figure = comparison->figures; figure < end; figure++) {
            if (!is_in_answer(figure) || change_verdict(figure->change) != sentences[i].verdict)
                continue;
            buffer_add_text(out, !said && out->len > start ? " " : "");
            buffer_printf(out, "%s%s", said++ ? ", " : sentences[i].opening, figure->name);
            if (has_moved(figure))
                buffer_printf(out, " (%s)", change_text(figure->change.percent).text);
        }
        buffer_add_text(out, said ? "." : "");
    }
    buffer_add_text(out, "\n\n");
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

/* The cells that follow its name, as far as the table has columns for them. */
static void add_figure(struct table *table, const struct figure *figure, bool has_interval)
{
    int64_t before = spread_mean(figure->spreads[BEFORE]);
    int64_t after = spread_mean(figure->spreads[AFTER]);

    table_add(table, "%s", field_text(figure->unit, before).text);
    table_add(table, "%s", field_text(figure->unit, after).text);
    add_change(table, figure->unit, before, after);
    if (!has_interval)
        return;
    table_add(table, "%s", change_interval_text(figure->change).text);
    table_add(table, "%s", verdict_names[change_verdict(figure->change)]);
}

static struct table start_table(const struct comparison *comparison, const char *corner,
                                const char *before, const char *after)
{
    struct table table = {.columns = knows_noise(comparison) ? 6 : 4, .last_right = 4};
    const char *const titles[] = {corner, before, after, "change", "95% interval", "verdict"};

    for (size_t i = 0; i < table.columns; i++)
        table_add(&table, "%s", titles[i]);
    return table;
}

static void add_totals(const struct comparison *comparison, struct buffer *out)
{
    const struct side *sides = comparison->sides;
    struct table table = start_table(comparison, "", sides[BEFORE].name, sides[AFTER].name);

    if (knows_noise(comparison)) {
        table_add(&table, "runs");
        for (size_t i = 1; i < table.columns; i++)
            table_add(&table, "%s",
                      i <= SIDES ? text_fixed((int64_t)sides[i - 1].count, 0).text : "");
    }
    for (size_t i = 0; i < comparison->count; i++) {
        const struct figure *figure = &comparison->figures[i];
        if (figure->kind != FIGURE_TOTAL ||
            (spread_mean(figure->spreads[BEFORE]) <= 0 && spread_mean(figure->spreads[AFTER]) <= 0))
            continue;
        table_add(&table, "%s", figure->name);
        add_figure(&table, figure, knows_noise(comparison));
    }
    table_finish(&table, out);
}

static void add_part_name(struct table *table, const struct figure *part)
{
    struct buffer name = {0};
    char cut[NAME_BYTES + 1];

    if (part->kind == FIGURE_OPERATOR) {
        buffer_printf(&name, "%s of %s", part->unit == FIELD_BYTES ? "memory" : "CPU", part->name);
    } else if (part->kind == FIGURE_WAIT) {
        buffer_printf(&name, "time of %s: %s", part->name ? part->name : "-", part->state);
        if (part->on) {
            const char *tail = text_tail(part->on, NAME_BYTES / 2);
            buffer_printf(&name, " (%s%s)", tail > part->on ? "…" : "", tail);
        }
    } else if (part->kind == FIGURE_FUNCTION) {
        buffer_add_text(&name, "time in ");
        code_add_text(&name, part->code);
    } else {
        buffer_printf(&name, "region %s", part->name);
    }
    text_clean(buffer_span(&name), cut, sizeof cut);
    table_add(table, "%s%s", cut, name.len > NAME_BYTES ? "…" : "");
    table->cells.failed |= name.failed;
    buffer_free(&name);
}

/* With no noise to go by, the operators' own table says all there is of them. */
static bool is_shown(const struct comparison *comparison, const struct figure *part)
{
    if (knows_noise(comparison))
        return has_moved(part) && part->weight >= MOVED_WEIGHT;
    return part->kind != FIGURE_OPERATOR && part->weight >= DIFFERENT_WEIGHT;
}

static void add_parts(const struct comparison *comparison, struct buffer *out)
{
    struct table table = start_table(
        comparison, knows_noise(comparison) ? "what moved" : "what differs", "before", "after");
    size_t shown = 0, left = 0;
    bool has_answer_moved = false;

    for (size_t i = 0; i < comparison->count; i++)
        has_answer_moved |=
            is_in_answer(&comparison->figures[i]) && has_moved(&comparison->figures[i]);
    for (enum figure_kind kind = FIGURE_OPERATOR; kind <= FIGURE_REGION; kind++) {
        for (size_t i = 0, of_kind = 0; i < comparison->count; i++) {
            const struct figure *part = &comparison->figures[i];
            if (part->kind != kind || !is_shown(comparison, part))
                continue;
            if (of_kind++ >= ROWS_OF_A_KIND) {
                left++;
                continue;
            }
            add_part_name(&table, part);
            add_figure(&table, part, knows_noise(comparison));
            shown++;
        }
    }
    if (shown) {
        buffer_add_char(out, '\n');
        table_finish(&table, out);
    } else if (has_answer_moved) {
        buffer_add_text(out, "\nNo one operator, wait or function moved by more than its noise.\n");
    }
    if (left)
        buffer_printf(out, "(%zu more, in --json)\n", left);
    buffer_free(&table.cells);
}

static void add_operator(struct table *table, const struct paired_operator *op)
{
    static const int shown[] = {OP_CPU, OP_WAIT, OP_PEAK, OP_TASKS};

    table_add(table, "%s", op->name);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const struct row_field *field = &operator_fields[shown[i]];
        int64_t before = paired_operator_mean(op, BEFORE, field);
        int64_t after = paired_operator_mean(op, AFTER, field);
        if (before < 0 && after < 0)
            table_add(table, "-");
        else
            table_add(table, "%s → %s", field_text(field->kind, before).text,
                      field_text(field->kind, after).text);
        if (i == 0 && (before < 0) == (after < 0))
            add_change(table, field->kind, before, after);
        else if (i == 0)
            table_add(table, "%s", after < 0 ? "gone" : "new");
    }
}

static void add_operators(const struct comparison *comparison, struct buffer *out)
{
    static const char *const titles[] = {"operator", "CPU", "change", "queued", "memory", "tasks"};
    struct table table = {.columns = COUNT_OF(titles), .last_right = COUNT_OF(titles)};
    size_t count = comparison->operators.count;

    if (count == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add(&table, "%s", titles[i]);
    for (size_t i = 0; i < count && i < OPERATOR_ROWS; i++)
        add_operator(&table, comparison->operators.items[i]);
    buffer_add_char(out, '\n');
    table_finish(&table, out);
    if (count > OPERATOR_ROWS)
        buffer_printf(out, "(%zu more, in --json)\n", count - OPERATOR_ROWS);
}

void comparison_write_text(const struct comparison *comparison, struct span notes,
                           struct buffer *out)
{
    if (knows_noise(comparison))
        add_answer(comparison, out);
    add_totals(comparison, out);
    add_parts(comparison, out);
    add_operators(comparison, out);
    if (notes.len || !knows_noise(comparison))
        buffer_add_char(out, '\n');
    buffer_add(out, notes.at, notes.len);
    if (!knows_noise(comparison))
        buffer_add_text(
            out,
            "One run a side can't tell a change from noise. Give each side a folder of runs.\n");
}

/* ---- JSON ---- */

/* The encoder takes a negative number for null. */
static void write_percent(struct encoder *json, const char *key, double percent)
{
    json->as->key(json, key);
    if (percent < 0)
        buffer_add_char(&json->stream->buffer, '-');
    encode_number(json, NULL, isfinite(percent) ? round64(100 * fabs(percent)) : UNKNOWN, 2);
}

static void write_change(struct encoder *json, const struct figure *figure)
{
    int decimals = field_decimals[figure->unit];

    encode_begin(json, NULL, true, 0);
    encode_text(json, "field", figure->field);
    write_percent(json, "percent", figure->change.percent);
    write_percent(json, "low_percent", figure->change.low);
    write_percent(json, "high_percent", figure->change.high);
    encode_text(json, "verdict", verdict_names[change_verdict(figure->change)]);
    encode_text(json, "kind", figure_kind_names[figure->kind]);
    encode_number(json, "before", spread_mean(figure->spreads[BEFORE]), decimals);
    encode_number(json, "after", spread_mean(figure->spreads[AFTER]), decimals);
    if (figure->kind != FIGURE_TOTAL)
        encode_text(json, figure->kind == FIGURE_REGION ? "name" : "operator", figure->name);
    if (figure->kind == FIGURE_WAIT) {
        encode_text(json, "state", figure->state);
        encode_text(json, "on", figure->on);
    }
    if (figure->kind == FIGURE_FUNCTION)
        code_encode(figure->code, json);
    json->as->end(json, true);
}

static void write_both(struct encoder *json, const char *key, enum field_kind kind, int64_t before,
                       int64_t after)
{
    encode_numbers(json, key, (int64_t[]){before, after}, SIDES, field_decimals[kind]);
}

static void write_operators(struct encoder *json, const struct comparison *comparison)
{
    encode_begin(json, "operators", false, 0);
    for (size_t i = 0; i < comparison->operators.count; i++) {
        const struct paired_operator *op = comparison->operators.items[i];
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", op->name);
        for (const struct row_field *field = operator_fields; field->name; field++)
            write_both(json, field->name, field->kind, paired_operator_mean(op, BEFORE, field),
                       paired_operator_mean(op, AFTER, field));
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

static void write_notes(struct encoder *json, struct span notes)
{
    encode_begin(json, "notes", false, 0);
    for (struct span line; span_next_line(&notes, &line);) {
        char *text = text_clean_copy(line);
        json->stream->buffer.failed |= !text;
        encode_text(json, NULL, text);
        free(text);
    }
    json->as->end(json, false);
}

void comparison_write_json(const struct comparison *comparison, struct span notes,
                           struct stream *stream)
{
    struct encoder *json =
        &(struct encoder){.as = &json_encoding, .stream = stream, .line_depth = 2};
    const struct figure *figures = comparison->figures, *end = figures + comparison->count;

    encode_begin(json, NULL, true, 0);
    encode_text(json, "format", "mssample.comparison");
    encode_number(json, "version", 1, 0);
    write_both(json, "runs", FIELD_NUMBER, (int64_t)comparison->sides[BEFORE].count,
               (int64_t)comparison->sides[AFTER].count);
    encode_begin(json, "totals", true, 0);
    for (const struct figure *each = figures; each < end && each->kind == FIGURE_TOTAL; each++)
        write_both(json, each->field, each->unit, spread_mean(each->spreads[BEFORE]),
                   spread_mean(each->spreads[AFTER]));
    json->as->end(json, true);
    write_operators(json, comparison);
    encode_begin(json, "changes", false, 0);
    for (const struct figure *each = figures; each < end; each++)
        write_change(json, each);
    json->as->end(json, false);
    write_notes(json, notes);
    json->as->end(json, true);
}
