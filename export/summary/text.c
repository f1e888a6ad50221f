/* One screen, the answer first. */
#include <stdio.h>

#include "export/summary/sections.h"

enum {
    COMMAND_BYTES = 40,
    OPERATOR_ROWS = 10,
    PROGRAM_ROWS = 8,
    THREAD_NAME_ROWS = 3,
    ROLE_ROWS = 4,
    THREAD_NAME_BYTES = 22
};
enum { OPERATOR_CPU_COLUMN = 3, PROGRAM_CPU_COLUMN = 2 };
_Static_assert((int)OPERATOR_ROWS <= (int)SUMMARY_TRENDS, "a row would have no trend");

static struct number_text seconds(int64_t us)
{
    return text_decimal((double)us / US_PER_S, 2);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_command(const struct run *run, struct buffer *out)
{
    struct buffer line = {0};
    char cut[COMMAND_BYTES + 1];

    for (size_t i = 0; i < run->command_count && line.len <= COMMAND_BYTES; i++) {
        const char *word = run->command[i];
        bool is_title = *word != '/' && strchr(word, ' ');
        buffer_printf(&line, "%s%s", i ? " " : "",
                      i || is_title ? word : word + files_folder_len(word));
    }
    if (run->command_count == 0)
        buffer_printf(&line, "pid %s", text_fixed(run->pid, 0).text);
    text_clean(buffer_span(&line), cut, sizeof cut);
    text_add_printable(out, cut);
    buffer_add_text(out, line.len > COMMAND_BYTES ? "…" : "");
    buffer_free(&line);
}

void summary_headline_text(const struct summary *summary, struct buffer *out)
{
    const struct run *run = &summary->run;
    int64_t wall_us = summary->values[F_WALL_S];
    int64_t cpu_us = summary->values[F_CPU_TOTAL_S];
    int64_t millicores = summary->values[F_LIMITS_CPUS];

    if (run->mode == RUN_SYSTEM) {
        text_add_printable(out, run->host);
        buffer_printf(out, "   %s   CPU %s of %s core%s   peak memory %s of %s\n",
                      summary_text(summary, F_WALL_S).text,
                      summary_text(summary, F_SYSTEM_CPU_PERCENT).text,
                      summary_text(summary, F_LIMITS_CPUS).text, plural(millicores == 1000),
                      summary_text(summary, F_SYSTEM_PEAK_USED_BYTES).text,
                      summary_text(summary, F_SYSTEM_MEMORY_BYTES).text);
        return;
    }
    add_command(run, out);
    if (run->mode == RUN_IMPORTED) {
        buffer_printf(out, "   %s\n", summary_text(summary, F_WALL_S).text);
        return;
    }
    if (run->signal != UNKNOWN)
        buffer_printf(out, "   killed by signal %s", summary_text(summary, F_SIGNAL).text);
    else if (run->exit_code != UNKNOWN)
        buffer_printf(out, "   exit %s", summary_text(summary, F_EXIT_CODE).text);
    else if (!run->ended)
        buffer_add_text(out, "   unfinished");
    buffer_printf(out, "   %s   CPU %s", summary_text(summary, F_WALL_S).text,
                  summary_text(summary, F_CPU_TOTAL_S).text);
    if (cpu_us >= 0 && wall_us > 0) {
        buffer_printf(
            out, ", %s",
            text_decimal((double)cpu_us / (double)wall_us, cpu_us < wall_us ? 2 : 1).text);
        if (millicores != UNKNOWN)
            buffer_printf(out, " of %s", summary_text(summary, F_LIMITS_CPUS).text);
        buffer_printf(out, " core%s", plural(millicores == 1000));
    }
    bool is_estimate = summary->peak_source && strcmp(summary->peak_source, "estimate") == 0;
    buffer_printf(out, "   peak memory %s%s", is_estimate ? "about " : "",
                  summary_text(summary, F_MEMORY_PEAK_BYTES).text);
    if (summary->values[F_MEMORY_PEAK_TIME_S] > 0 && wall_us >= US_PER_S)
        buffer_printf(out, " at %s", summary_text(summary, F_MEMORY_PEAK_TIME_S).text);
    buffer_add_char(out, '\n');
}

/* Each is scaled to its own busiest part, but never to less than a twentieth of a core. */
static void add_trend(struct table *table, const int64_t *trend, int64_t wall_us)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    char text[SUMMARY_TREND_POINTS * sizeof "█"] = "";
    int64_t most = max64(1, wall_us / SUMMARY_TREND_POINTS / 20);

    for (int i = 0; i < SUMMARY_TREND_POINTS; i++)
        most = max64(most, trend[i]);
    for (size_t i = 0, len = 0; i < SUMMARY_TREND_POINTS; i++)
        len += (size_t)snprintf(text + len, sizeof text - len, "%s",
                                bars[round64(7.0 * (double)trend[i] / (double)most)]);
    table_add(table, "%s", text);
}

static void add_sum_row(struct table *table, size_t cpu_column, int64_t cpu_us)
{
    for (size_t i = 1; i < table->columns; i++)
        table_add(table, "%s", i == cpu_column ? seconds(cpu_us).text : "");
}

static void add_rest(struct table *table, const struct page *page, size_t shown_rows,
                     size_t cpu_column)
{
    int64_t cpu_us = page->other ? *row_total(page->other, M_CPU_TOTAL) : 0;

    if (page->count <= shown_rows)
        return;
    for (size_t i = shown_rows; i < page->count; i++)
        cpu_us = add_known(cpu_us, *row_total(page->rows[i], M_CPU_TOTAL));
    table_add(table, "(%zu%s more)", page->count - shown_rows, page->other ? "+" : "");
    add_sum_row(table, cpu_column, cpu_us);
}

/* That a process's one thread is its MainThread says nothing. */
static void add_thread_names(struct table *table, const struct summary *summary,
                             const struct row *op)
{
    struct thread_name names[THREAD_NAMES_MAX];
    size_t count = summary_thread_names(summary, op, names);

    if (count == 1 && strcmp(names->name, "MainThread") == 0)
        return;
    for (size_t i = 0; i < count && i < THREAD_NAME_ROWS; i++) {
        char name[THREAD_NAME_BYTES + 1];
        text_clean(span_from(names[i].name), name, sizeof name);
        table_add(table, "  %s%s", name, strcmp(name, names[i].name) ? "…" : "");
        for (size_t column = 1; column < table->columns; column++)
            table_add(table, "%s",
                      column == OPERATOR_CPU_COLUMN       ? seconds(names[i].cpu_us).text
                      : column == OPERATOR_CPU_COLUMN - 1 ? text_fixed(names[i].threads, 0).text
                                                          : "");
    }
}

/* A role's run is its busiest process's, so that idle ones don't hide one that is saturated. */
static void add_roles(struct table *table, const struct summary *summary, const struct row *op)
{
    struct role roles[ROLES_MAX];
    size_t count = summary_roles(summary, op, roles);

    for (size_t i = 0; i < count && i < ROLE_ROWS; i++) {
        table_add(table, "  %s", roles[i].name);
        table_add(table, "%s", text_fixed(roles[i].processes, 0).text);
        table_add(table, "%s", "");
        table_add(table, "%s", seconds(roles[i].cpu_us).text);
        table_add(table, "%s%s", roles[i].processes > 1 ? "≤" : "",
                  field_text(FIELD_PERCENT, roles[i].busiest).text);
        for (size_t column = OPERATOR_CPU_COLUMN + 2; column < table->columns; column++)
            table_add(table, "%s", "");
    }
}

static void add_operators(const struct summary *summary, struct buffer *out)
{
    static const char *const titles[] = {"operator", "tasks",  "threads", "CPU s",     "run",
                                         "queued",   "asleep", "memory",  "over time", "mostly on"};
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    bool has_waits = summary->waits.count;
    struct table table = {.columns = COUNT_OF(titles) - !has_waits,
                          .last_right = COUNT_OF(titles) - 3};
    int64_t unattributed_us = summary->values[F_CPU_UNATTRIBUTED_S];

    if (page->count == 0)
        return;
    for (size_t i = 0; i < table.columns; i++)
        table_add(&table, "%s", titles[i]);
    for (size_t i = 0; i < page->count && i < OPERATOR_ROWS; i++) {
        const struct row *row = page->rows[i];
        table_add(&table, "%s", row->is.name);
        table_add(&table, "%s", summary_row_text(row, &operator_fields[OP_TASKS]).text);
        table_add(&table, "%s", summary_row_text(row, &operator_fields[OP_THREADS]).text);
        table_add(&table, "%s", seconds(*row_total(row, M_CPU_TOTAL)).text);
        for (int field = OP_RUN; field <= OP_PEAK; field++)
            table_add(&table, "%s", summary_row_text(row, &operator_fields[field]).text);
        add_trend(&table, summary->trends[i], summary->values[F_WALL_S]);
        if (has_waits)
            table_add(&table, "%s", summary_mostly_on(summary, row));
        add_thread_names(&table, summary, row);
        add_roles(&table, summary, row);
    }
    add_rest(&table, page, OPERATOR_ROWS, OPERATOR_CPU_COLUMN);
    if (unattributed_us >= US_PER_S / 200) {
        table_add(&table, "(unattributed)");
        add_sum_row(&table, OPERATOR_CPU_COLUMN, unattributed_us);
    }
    buffer_add_char(out, '\n');
    table_finish(&table, out);
}

static void add_programs(const struct summary *summary, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_PROGRAMS];
    struct table table = {.columns = 3, .last_right = 2};

    if (!summary->run.names_programs || page->count == 0)
        return;
    table_add(&table, "program");
    table_add(&table, "count");
    table_add(&table, "CPU s");
    for (size_t i = 0; i < page->count && i < PROGRAM_ROWS; i++) {
        table_add(&table, "%s", page->rows[i]->is.name);
        table_add(&table, "%s", text_fixed(page->rows[i]->count, 0).text);
        table_add(&table, "%s", seconds(*row_total(page->rows[i], M_CPU_TOTAL)).text);
    }
    add_rest(&table, page, PROGRAM_ROWS, PROGRAM_CPU_COLUMN);
    buffer_add_char(out, '\n');
    table_finish(&table, out);
}

void summary_rows_text(const struct summary *summary, struct buffer *out)
{
    add_operators(summary, out);
    add_programs(summary, out);
    summary_commands_text(summary, out);
}

static void add_footer(const struct summary *summary, struct buffer *out)
{
    int64_t samples = summary->values[F_SAMPLES];
    bool lost_any = false;

    buffer_printf(out, "\nsampler: %s CPU, ", summary_text(summary, F_SAMPLER_CPU_S).text);
    if (summary->values[F_SAMPLER_PEAK_RSS_BYTES] != UNKNOWN)
        buffer_printf(out, "%s, ", summary_text(summary, F_SAMPLER_PEAK_RSS_BYTES).text);
    buffer_printf(out, "%s sample%s", summary_text(summary, F_SAMPLES).text, plural(samples));
    for (const struct field *field = summary_fields; field->name; field++) {
        int64_t count = summary->values[field - summary_fields];
        if (!field->group || strcmp(field->group, "losses") != 0 || count <= 0)
            continue;
        buffer_printf(out, ", %s ", text_fixed(count, 0).text);
        /* Each loss is named in the plural. */
        for (const char *at = field->name; *at && (at[1] || count != 1); at++)
            buffer_add_char(out, (char)(*at == '_' ? ' ' : *at));
        lost_any = true;
    }
    if (summary->values[F_EVENTS_DROPPED] > 0) {
        buffer_printf(out, ", %s event%s dropped (raise event_buffer)",
                      summary_text(summary, F_EVENTS_DROPPED).text,
                      summary->values[F_EVENTS_DROPPED] == 1 ? "" : "s");
        lost_any = true;
    }
    buffer_add_text(out, lost_any ? "\n" : ", none missed\n");
}

void summary_write_text(const struct summary *summary, struct buffer *out)
{
#define SECTION(write_json, write_text) write_text(summary, out);
#include "export/summary/section_table.h"
#undef SECTION
    if (summary->run.mode != RUN_IMPORTED)
        add_footer(summary, out);
}
