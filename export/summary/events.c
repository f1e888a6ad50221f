/* The summary's regions and steps. */
#include "export/summary/sections.h"

enum { NS_DECIMALS = 9, REGION_ROWS = 8, NAME_BYTES = 40, WALL_COLUMN = 2 };

static void write_spread(struct encoder *json, const struct durations *durations)
{
    encode_number(json, "min_s", durations->least_ns, NS_DECIMALS);
    encode_number(json, "mean_s", durations->total_ns / max64(1, durations->count), NS_DECIMALS);
    encode_number(json, "p50_s", durations_percentile(durations, 50), NS_DECIMALS);
    encode_number(json, "p90_s", durations_percentile(durations, 90), NS_DECIMALS);
    encode_number(json, "p99_s", durations_percentile(durations, 99), NS_DECIMALS);
    encode_number(json, "max_s", durations->most_ns, NS_DECIMALS);
}

static void write_totals(struct encoder *json, const struct tally_row *row)
{
    encode_number(json, "count", row->durations.count, 0);
    if (row->kind == EVENT_MARK)
        return;
    encode_number(json, "wall_s", row->durations.total_ns, NS_DECIMALS);
    encode_number(json, "cpu_s", row->cpu_ns, NS_DECIMALS);
    encode_number(json, "peak_bytes", row->peak_bytes, 0);
    write_spread(json, &row->durations);
    encode_number(json, "unclosed", row->unclosed, 0);
}

static void write_rows(struct encoder *json, const char *key, const struct tally *tally,
                       bool wants_marks)
{
    encode_begin(json, key, false, 0);
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct tally_row *row = tally->rows[i];
        if (row->kind == EVENT_STEP || (row->kind == EVENT_MARK) != wants_marks)
            continue;
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", row->label ? row->label->name : "(other)");
        encode_text(json, "domain", row->label && *row->label->domain ? row->label->domain : NULL);
        encode_text(json, "kind", row->label ? event_kind_names[row->kind] : NULL);
        if (!row->label)
            encode_flag(json, "other", true);
        if (row->is_partial)
            encode_flag(json, "partial", true);
        write_totals(json, row);
        if (!wants_marks)
            encode_number(json, "bytes", row->bytes, 0);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

static void write_step(struct encoder *json, const struct step *step, int64_t run_start_ns)
{
    encode_begin(json, NULL, true, 0);
    encode_number(json, "step", step->number, 0);
    encode_number(json, "pid", step->pid, 0);
    encode_number(json, "start_s", step->start_ns - run_start_ns, NS_DECIMALS);
    encode_number(json, "wall_s", step->wall_ns, NS_DECIMALS);
    encode_number(json, "cpu_s", step->cpu_ns, NS_DECIMALS);
    encode_number(json, "launched_s", step->launched_ns, NS_DECIMALS);
    encode_flag(json, "unclosed", step->flags & EVENT_UNCLOSED);
    encode_begin(json, "regions", false, 0);
    for (size_t i = 0; i < step->part_count; i++) {
        encode_begin(json, NULL, true, 0);
        encode_text(json, "name", step->parts[i].label->name);
        encode_number(json, "wall_s", step->parts[i].ns, NS_DECIMALS);
        json->as->end(json, true);
    }
    json->as->end(json, false);
    json->as->end(json, true);
}

static void write_steps(struct encoder *json, const struct summary *summary)
{
    const struct tally *tally = &summary->tally;
    const struct tally_row *all = tally_find(tally, EVENT_STEP, NULL);
    int64_t rest_ns = all ? all->durations.total_ns : 0;

    encode_begin(json, "steps", false, 0);
    for (size_t i = 0; i < tally->step_count; i++) {
        write_step(json, &tally->steps[i], summary->run.start_ns);
        rest_ns = max64(0, rest_ns - tally->steps[i].wall_ns);
    }
    if (all && all->durations.count > (int64_t)tally->step_count) {
        encode_begin(json, NULL, true, 0);
        encode_number(json, "step", UNKNOWN, 0);
        encode_flag(json, "other", true);
        encode_number(json, "count", all->durations.count - (int64_t)tally->step_count, 0);
        encode_number(json, "wall_s", rest_ns, NS_DECIMALS);
        json->as->end(json, true);
    }
    json->as->end(json, false);
    if (!all) {
        encode_text(json, "step_totals", NULL);
        return;
    }
    encode_begin(json, "step_totals", true, 0);
    write_totals(json, all);
    json->as->end(json, true);
}

void summary_events_json(const struct summary *summary, struct encoder *json)
{
    write_rows(json, "regions", &summary->tally, false);
    write_rows(json, "marks", &summary->tally, true);
    write_steps(json, summary);
}

static void add_row(struct table *table, const struct tally *tally, const struct tally_row *row,
                    int64_t unit_ns)
{
    static const char *const suffixes[EVENT_KIND_COUNT] = {
        [EVENT_API] = " (call)", [EVENT_KERNEL] = " (kernel)", [EVENT_COPY] = " (copy)"};
    const struct durations *durations = &row->durations;
    char name[NAME_BYTES + 1];

    text_clean(span_from(!row->label               ? "(other)"
                         : row->kind == EVENT_STEP ? "(steps)"
                                                   : row->label->name),
               name, sizeof name);
    table_add(table, "%s%s%s%s", name,
              row->label && strlen(row->label->name) > NAME_BYTES ? "…" : "",
              suffixes[row->kind] ? suffixes[row->kind] : "", row->unclosed ? " *" : "");
    table_add(table, "%s%s", row->is_partial ? "≥" : "", text_fixed(durations->count, 0).text);
    table_add(table, "%s", text_decimal((double)durations->total_ns / (double)unit_ns, 2).text);
    table_add(table, "%s",
              row->cpu_ns < 0 ? "-" : text_decimal((double)row->cpu_ns / NS_PER_S, 2).text);
    table_add(table, "%s", text_duration(durations_percentile(durations, 50)).text);
    table_add(table, "%s", text_duration(durations_percentile(durations, 90)).text);
    table_add(table, "%s", text_duration(durations->most_ns).text);
    table_add(table, "%s", text_bytes(row->peak_bytes).text);
    if (tally->steady_ns > 0)
        table_add(table, "%s",
                  row->steady_step_ns
                      ? field_text(FIELD_PERCENT, round64(1e4 * (double)row->steady_step_ns /
                                                          (double)tally->steady_ns))
                            .text
                      : "");
}

/* Of the rows after `after` in order of wall time, the first. */
static const struct tally_row *next_longest(const struct tally *tally,
                                            const struct tally_row *after)
{
    const struct tally_row *longest = NULL;
    bool is_past = after == NULL;

    for (size_t i = 0; i < tally->row_count; i++) {
        const struct tally_row *row = tally->rows[i];
        int64_t ns = row->durations.total_ns;
        if (row->kind != EVENT_MARK &&
            (!after || ns < after->durations.total_ns ||
             (is_past && ns == after->durations.total_ns)) &&
            (!longest || ns > longest->durations.total_ns))
            longest = row;
        is_past |= row == after;
    }
    return longest;
}

void summary_events_text(const struct summary *summary, struct buffer *out)
{
    static const char *const titles[] = {"region", "count",   "wall s", "CPU s",    "median",
                                         "p90",    "longest", "memory", "of a step"};
    const struct tally *tally = &summary->tally;
    const struct tally_row *row = next_longest(tally, NULL);
    size_t columns = COUNT_OF(titles) - (tally->steady_ns <= 0);
    struct table table = {.columns = columns, .last_right = columns - 1};
    int64_t unclosed = 0;
    size_t left = 0;

    if (!row)
        return;
    /* A trace may be a few milliseconds long. */
    bool is_brief = summary->run.mode == RUN_IMPORTED && row->durations.total_ns < NS_PER_S;
    for (size_t i = 0; i < columns; i++)
        table_add(&table, "%s", is_brief && i == WALL_COLUMN ? "wall ms" : titles[i]);
    for (size_t i = 0; i < tally->row_count; i++)
        left += tally->rows[i]->kind != EVENT_MARK;
    for (int shown = 0; row && shown < REGION_ROWS;
         shown++, left--, row = next_longest(tally, row)) {
        add_row(&table, tally, row, is_brief ? NS_PER_MS : NS_PER_S);
        unclosed = add_saturating(unclosed, row->unclosed);
    }
    buffer_add_char(out, '\n');
    table_finish(&table, out);
    if (left)
        buffer_printf(out, "(%zu more)\n", left);
    if (unclosed)
        buffer_printf(out,
                      "* %s left open, and closed when the thread, the process or the run ended.\n",
                      text_fixed(unclosed, 0).text);
}
