/* The commands that a job ran, and those that held its memory. */
#include "analysis/commands.h"
#include "export/code.h"
#include "export/summary/sections.h"

enum { COMMAND_ROWS = 5, HOLDERS_SAID = 3 };

#define SLOW_MIN_US (US_PER_S / 5)
#define PEAK_SAID_MIN (32 * MIB)
#define PEAK_EXPLAINED_MIN (256 * MIB)

void summary_command_keys(const struct summary *summary, const struct row *process,
                          struct encoder *json)
{
    char text[ATTRIBUTE_TEXT_MAX + 1];

    (void)summary;
    if (!process_command(process)) {
        encode_text(json, "command", NULL);
        return;
    }
    encode_begin(json, "command", false, 0);
    for (struct span list = span_from(process_command(process)), word;
         fact_next_item(&list, &word);) {
        span_copy(word, text, sizeof text);
        json->as->text(json, text);
    }
    json->as->end(json, false);
}

void summary_memory_keys(const struct summary *summary, struct encoder *json)
{
    const struct holders *holders = &summary->peak_holders;

    if (holders->count == 0) {
        encode_text(json, "peak_holders", NULL);
        return;
    }
    encode_begin(json, "peak_holders", false, 0);
    for (const struct holder *each = holders->items; each < holders->items + holders->count;
         each++) {
        encode_begin(json, NULL, true, 0);
        encode_number(json, "pid", each->pid, 0);
        encode_text(json, "name", each->name);
        encode_text(json, "operator", *each->operator_name ? each->operator_name : NULL);
        encode_number(json, "bytes", each->bytes, 0);
        functions_encode(summary->explanations.is_known
                             ? &summary->explanations.of_holders[each - holders->items]
                             : NULL,
                         &summary->explanations.calls, json);
        json->as->end(json, true);
    }
    json->as->end(json, false);
}

/* ---- The slowest commands ---- */

struct slow {
    const struct row *row;
    int64_t own_us;
};

static int64_t lifetime_us(const struct row *process)
{
    int64_t start_ns = row_number(process, A_START), end_ns = row_number(process, A_END);
    return start_ns < 0 || end_ns < start_ns ? UNKNOWN : (end_ns - start_ns) / NS_PER_US;
}

/* Its life less its children's. One that mostly had children may have waited for unseen ones too,
 * and so may any once rows have been folded. */
static int64_t time_alone_us(const struct page *page, const struct row *row)
{
    int64_t alone_us = page->other ? UNKNOWN : lifetime_us(row);

    for (size_t i = 0; i < page->count && alone_us > 0; i++)
        if (page->rows[i]->is.parent == row->is.id)
            alone_us = lifetime_us(page->rows[i]) < 0 ? 0 : alone_us - lifetime_us(page->rows[i]);
    return alone_us > lifetime_us(row) / 4 * 3 ? alone_us : UNKNOWN;
}

/* The time that it didn't spend waiting for another process. */
static int64_t own_time_us(const struct summary *summary, const struct row *row, bool has_wall_time)
{
    int64_t wall_us = has_wall_time ? *row_total(row, M_WALL_TIME)
                                    : time_alone_us(&summary->ledger.pages[BOOK_PROCESSES], row);

    return max64(*row_total(row, M_CPU_TOTAL), min64(wall_us, summary->values[F_WALL_S]));
}

/* Keeps them in order, and each command once. */
static void offer(struct slow slowest[COMMAND_ROWS], struct slow newcomer)
{
    const struct row *offered = newcomer.row;

    for (struct slow *place = slowest; place < slowest + COMMAND_ROWS && newcomer.row; place++) {
        bool is_same = processes_have_same_command(place->row, offered);
        if (newcomer.own_us > place->own_us || newcomer.row != offered) {
            struct slow displaced = *place;
            *place = newcomer;
            newcomer = displaced;
        }
        if (is_same)
            return;
    }
}

/* Returns how many are worth showing: none, if the job's own command is all there is. */
static size_t find_slowest(const struct summary *summary, struct slow slowest[COMMAND_ROWS])
{
    const struct page *page = &summary->ledger.pages[BOOK_PROCESSES];
    bool has_wall_time = false, has_child = false;
    size_t count = 0;

    for (size_t i = 0; i < page->count; i++)
        has_wall_time |= *row_total(page->rows[i], M_WALL_TIME) > 0;
    for (size_t i = 0; i < page->count; i++)
        if (process_is_step(page, page->rows[i]))
            offer(slowest,
                  (struct slow){page->rows[i], own_time_us(summary, page->rows[i], has_wall_time)});
    for (; count < COMMAND_ROWS &&
           slowest[count].own_us >= max64(SLOW_MIN_US, slowest[0].own_us / 20);
         count++)
        has_child |= process_parent(page, slowest[count].row) != NULL;
    return has_child || count > 1 ? count : 0;
}

static void add_slow_row(struct table *table, const struct page *page, const struct row *row)
{
    struct buffer command = {0};
    size_t alike = 0;

    for (size_t i = 0; i < page->count; i++)
        alike +=
            processes_have_same_command(row, page->rows[i]) && process_is_step(page, page->rows[i]);
    command_add_short(&command, process_command(row));
    if (alike > 1)
        buffer_printf(&command, " (1 of %zu)", alike);
    table_add(table, "%s", buffer_text(&command));
    table->cells.failed |= command.failed;
    buffer_free(&command);
    table_add(table, "%s", text_duration(row_number(row, A_START)).text);
    table_add(table, "%s",
              row_number(row, A_END) == UNKNOWN ? "running"
                                                : field_text(FIELD_SECONDS, lifetime_us(row)).text);
    table_add(table, "%s",
              text_decimal((double)max64(0, *row_total(row, M_CPU_TOTAL)) / US_PER_S, 2).text);
}

void summary_commands_text(const struct summary *summary, struct buffer *out)
{
    static const char *const titles[] = {"slowest commands", "began", "took", "CPU s"};
    struct table table = {.columns = COUNT_OF(titles), .last_right = COUNT_OF(titles) - 1};
    struct slow slowest[COMMAND_ROWS] = {0};
    size_t count = find_slowest(summary, slowest);

    if (count == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_add(&table, "%s", titles[i]);
    for (size_t i = 0; i < count; i++)
        add_slow_row(&table, &summary->ledger.pages[BOOK_PROCESSES], slowest[i].row);
    buffer_add_char(out, '\n');
    table_finish(&table, out);
}

/* ---- Who held the peak ---- */

/* A compiler goes by its file, and any other process by its operator. */
static void say_holder(const struct page *page, const struct holder *holder, struct buffer *out)
{
    char file[ENTITY_NAME_MAX + 1] = "";

    for (size_t i = 0; i < page->count; i++)
        if (page->rows[i]->is.uid == holder->uid && process_command(page->rows[i]))
            text_clean(command_source_name(process_command(page->rows[i])), file, sizeof file);
    text_add_printable(out, *holder->operator_name ? holder->operator_name : holder->name);
    buffer_add_text(out, " (");
    if (*file)
        text_add_printable(out, file);
    else
        buffer_printf(out, "pid %s", text_fixed(holder->pid, 0).text);
    buffer_add_char(out, ')');
}

/* Only where the user's own code took most of it, and enough to matter. */
static void say_peak_function(const struct summary *summary, struct buffer *out)
{
    const struct functions *functions = &summary->explanations.of_holders[0];
    struct code code = code_of(&summary->explanations.calls, functions->items[0].frame);
    struct buffer text = {0};

    if (!functions->count || !(code.flags & FRAME_IS_USERS) ||
        functions->items[0].self_share < 5000 ||
        summary->peak_holders.items[0].bytes < PEAK_EXPLAINED_MIN)
        return;
    code_add_text(&text, code);
    buffer_add_text(out, "Most of the largest process's memory was taken in ");
    text_add_printable(out, buffer_text(&text));
    buffer_add_text(out, ".\n");
    buffer_free(&text);
}

static void say_holders(const struct summary *summary, struct buffer *out)
{
    const struct page *page = &summary->ledger.pages[BOOK_PROCESSES];
    const struct holders *holders = &summary->peak_holders;
    int64_t peak = summary->values[F_MEMORY_PEAK_BYTES];
    size_t count = 1;

    if (holders->count == 0 || page->count < 2 || peak < PEAK_SAID_MIN)
        return;
    while (count < holders->count && count < HOLDERS_SAID &&
           holders->items[count].bytes >= holders->items[0].bytes / 10)
        count++;
    buffer_add_text(out, "At the peak, ");
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        say_holder(page, &holders->items[i], out);
        buffer_printf(out, "%s %s", i ? "" : " held", text_bytes(holders->items[i].bytes).text);
    }
    buffer_add_text(out, ".\n");
}

void summary_say_peak_holders(const struct summary *summary, struct buffer *out)
{
    say_holders(summary, out);
    say_peak_function(summary, out);
}
