/* One screen, the answer first. */
#include <stdio.h>

#include "config/config.h"
#include "export/summary/sections.h"

enum {
    COMMAND_BYTES = 40,
    OPERATOR_ROWS = 10,
    PROGRAM_ROWS = 8,
    THREAD_NAME_ROWS = 3,
    THREAD_NAME_BYTES = 22
};
enum { OPERATOR_CPU_COLUMN = 3, PROGRAM_CPU_COLUMN = 2 };
_Static_assert((int)OPERATOR_ROWS <= (int)SUMMARY_TRENDS, "a row would have no trend");

static struct number_text seconds(int64_t us)
{
    return text_decimal((double)us / US_PER_S, 2);
}

static struct number_text share(int64_t part, int64_t whole)
{
    return field_text(FIELD_PERCENT, round64(10000.0 * (double)part / (double)max64(1, whole)));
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
        buffer_printf(&line, "%s%s", i ? " " : "", i ? word : word + files_folder_len(word));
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

static void say_findings(const struct summary *summary, struct buffer *out)
{
    for (size_t i = 0; i < summary->findings.count; i++) {
        const struct finding *finding = &summary->findings.items[i];
        text_add_printable(out, finding->headline);
        buffer_add_text(out, *finding->advice ? "\n  " : "");
        text_add_printable(out, finding->advice);
        buffer_add_char(out, '\n');
    }
}

/* Without this, a whole core of CPU beside "run 40%" looks like a mistake. */
static void say_threads(const struct summary *summary, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    const struct row *top = page->count ? page->rows[0] : NULL;
    int64_t threads = summary_row_value(top, &operator_fields[OP_THREADS]);

    if (!top || threads <= summary_row_value(top, &operator_fields[OP_TASKS]) ||
        *row_total(top, M_CPU_TOTAL) < US_PER_S / 2 ||
        *row_total(top, M_CPU_TOTAL) / 3 * 2 < *row_total(top, M_TASKS_RUN))
        return;
    text_add_printable(out, top->is.name);
    buffer_printf(out,
                  "'s CPU sums %s threads; run, queued and asleep follow each process's busiest.\n",
                  text_fixed(threads, 0).text);
}

static void say_dropped_walks(const struct summary *summary, struct buffer *out)
{
    int64_t dropped = summary->values[F_STACKS_DROPPED];

    if (dropped >= 20 && dropped > summary->values[F_STACKS_WALKS] / 20)
        buffer_printf(out, "%s of the stacks changed while they were read, and were left out.\n",
                      share(dropped, summary->values[F_STACKS_WALKS]).text);
}

static void say_cpu(const struct summary *summary, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_OPERATORS];
    int64_t total_us = summary->values[F_CPU_TOTAL_S];
    int64_t unattributed_us = summary->values[F_CPU_UNATTRIBUTED_S];

    for (size_t i = 0; i < page->count && i < OPERATOR_ROWS; i++) {
        if (page->rows[i]->is.id < GENERATED_ID_FIRST &&
            *row_total(page->rows[i], M_TASKS_SEEN) == 0 &&
            *row_total(page->rows[i], M_TASKS) <= 0) {
            text_add_printable(out, page->rows[i]->is.name);
            buffer_add_text(out, " matched no task.\n");
        }
    }
    if (total_us < US_PER_S / 20)
        return;
    if (page->count > 1 && summary->findings.count == 0 &&
        *row_total(page->rows[0], M_CPU_TOTAL) > unattributed_us) {
        text_add_printable(out, page->rows[0]->is.name);
        buffer_printf(out, " used the most CPU: %s of it.\n",
                      share(*row_total(page->rows[0], M_CPU_TOTAL), total_us).text);
    }
    if (unattributed_us > total_us / 10 && !summary->run.names_programs)
        buffer_printf(
            out,
            "%s of the CPU went to processes too brief to sample. Add --programs to name them.\n",
            share(unattributed_us, total_us).text);
}

static void say_memory(const struct summary *summary, struct buffer *out)
{
    int64_t peak = summary->values[F_MEMORY_PEAK_BYTES];

    if (peak > 0 && summary->values[F_MEMORY_PEAK_RSS_SUM_BYTES] - peak > max64(peak / 4, 32 * MIB))
        buffer_printf(
            out, "Summed RSS reached %s, but that counts shared pages once in every process.\n",
            summary_text(summary, F_MEMORY_PEAK_RSS_SUM_BYTES).text);
    if (summary->values[F_MEMORY_PEAK_SWAP_BYTES] >= MIB)
        buffer_printf(out, "Up to %s was in swap, with %s major faults.\n",
                      summary_text(summary, F_MEMORY_PEAK_SWAP_BYTES).text,
                      summary_text(summary, F_MEMORY_MAJOR_FAULTS).text);
}

/* The kernel counts a write when a page is dirtied, which says little of what storage gets. */
static void say_io(const struct summary *summary, struct buffer *out)
{
    if (add_known(summary->values[F_IO_READ_BYTES], summary->values[F_IO_WRITE_BYTES]) >= MIB)
        buffer_printf(out, "It read %s from storage, and dirtied %s of its files' pages.\n",
                      summary_text(summary, F_IO_READ_BYTES).text,
                      summary_text(summary, F_IO_WRITE_BYTES).text);
    if (summary->values[F_IO_CANCELLED_BYTES] >= MIB)
        buffer_printf(out, "It deleted %s of dirty pages before they reached storage.\n",
                      summary_text(summary, F_IO_CANCELLED_BYTES).text);
}

static const char *memory_limit_name(bool only_throttles)
{
    return only_throttles ? "memory.high" : "memory limit";
}

/* A cgroup may be throttled for another's sake, so this doesn't say that the job was. */
static void say_limits(const struct summary *summary, struct buffer *out)
{
    int64_t limit = summary->values[F_LIMITS_MEMORY_BYTES];
    int64_t peak = summary->values[F_MEMORY_PEAK_BYTES];

    if (summary->values[F_LIMITS_THROTTLED_S] > 0 && summary->targets.count == 0 &&
        !findings_find(&summary->findings, FINDING_CPU_THROTTLED))
        buffer_printf(out, "A CPU quota throttled its cgroup for %s.\n",
                      summary_text(summary, F_LIMITS_THROTTLED_S).text);
    if (limit > 0 && peak >= 0 && !findings_find(&summary->findings, FINDING_NEAR_MEMORY_LIMIT))
        buffer_printf(out, "Its peak was %s of its cgroup's %s of %s.\n", share(peak, limit).text,
                      memory_limit_name(summary->values[F_LIMITS_MEMORY_HIGH_BYTES] > 0),
                      text_bytes(limit).text);
}

static void say_target_limits(const struct summary *summary, struct buffer *out)
{
    for (size_t i = 0; i < summary->targets.count; i++) {
        const struct target_limit *target = &summary->targets.items[i];
        /* One that was killed reached its limit, whatever its last sample showed. */
        if (target->memory_bytes > 0 && target->needed_bytes >= 0 && target->oom_kills <= 0 &&
            summary->values[F_LIMITS_MEMORY_BYTES] == UNKNOWN) {
            text_add_printable(out, target->title);
            buffer_printf(out, " peaked at %s of its cgroup's %s of %s.\n",
                          share(target->needed_bytes, target->memory_bytes).text,
                          memory_limit_name(target->only_throttles),
                          text_bytes(target->memory_bytes).text);
        }
        if (target->throttled_us > 0) {
            buffer_add_text(out, "A CPU quota throttled the cgroup of ");
            text_add_printable(out, target->title);
            buffer_printf(out, " for %s.\n", field_text(FIELD_SECONDS, target->throttled_us).text);
        }
    }
}

void summary_findings_text(const struct summary *summary, struct buffer *out)
{
    size_t before = out->len;

    buffer_add_char(out, '\n');
    say_findings(summary, out);
    say_cpu(summary, out);
    say_threads(summary, out);
    say_memory(summary, out);
    summary_say_peak_holders(summary, out);
    say_io(summary, out);
    summary_say_network(summary, out);
    say_limits(summary, out);
    say_target_limits(summary, out);
    say_dropped_walks(summary, out);
    for (size_t i = 0; i < summary->run.note_count; i++) {
        if (!summary->run.notes[i].is_warning) {
            text_add_printable(out, summary->run.notes[i].text);
            buffer_add_char(out, '\n');
        }
    }
    if (out->len == before + 1)
        out->len = before;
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
        buffer_printf(out, ", %s events dropped (raise event_buffer)",
                      summary_text(summary, F_EVENTS_DROPPED).text);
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
