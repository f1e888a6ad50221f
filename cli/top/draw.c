/* Three lines on the run, the table, and a line of keys. A small terminal loses the lesser parts.
 */
#include <stdio.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/top/terminal.h"
#include "cli/top/top.h"

enum { NAME_LEAST = 14, NAME_ENOUGH = 24, HISTORY_LEAST = 8, ONE_CORE = 10000 };
enum { WAIT_LEAST = 10, WAIT_ENOUGH = 48 };

struct field_column {
    int order;
    const char *title;
    int width, rank; /* the highest rank is the first to go */
};

static const struct field_column columns[] = {
    {ORDER_ID, "id", 8, 6},          {FIGURE_TASKS, "tasks", 7, 7},
    {FIGURE_CPU, "CPU", 7, 0},       {FIGURE_RUN, "run", 6, 5},
    {FIGURE_QUEUED, "queued", 8, 2}, {FIGURE_MEMORY, "memory", 10, 3},
    {FIGURE_GPU, "GPU", 6, 1},       {FIGURE_GPU_MEMORY, "GPU mem", 10, 4},
};

static bool is_of_gpus(int order)
{
    return order == FIGURE_GPU || order == FIGURE_GPU_MEMORY;
}

static bool is_in_bytes(int order)
{
    return order == FIGURE_MEMORY || order == FIGURE_GPU_MEMORY;
}

struct geometry {
    int name_width, history_at, history_width, wait_at, wait_width;
    int at[COUNT_OF(columns)]; /* 0: not shown */
};

static const char *glyph(const char *unicode, const char *ascii)
{
    return terminal_is_unicode() ? unicode : ascii;
}

static struct geometry lay_out(int width, bool has_gpus, bool has_waits)
{
    struct geometry geometry = {0};
    int left = width - NAME_LEAST;

    for (int rank = 0; rank < (int)COUNT_OF(columns); rank++) {
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            if (columns[i].rank == rank && columns[i].width <= left &&
                (has_gpus || !is_of_gpus(columns[i].order))) {
                geometry.at[i] = 1;
                left -= columns[i].width;
            }
        }
        /* A sparkline is worth more than an id. */
        if (rank == 5 && left >= HISTORY_LEAST + 2) {
            geometry.history_width = HISTORY_LEAST;
            left -= HISTORY_LEAST + 2;
        }
        if (rank == 5 && has_waits && left >= WAIT_LEAST + 2) {
            geometry.wait_width = WAIT_LEAST;
            left -= WAIT_LEAST + 2;
        }
    }
    int for_wait = geometry.wait_width ? (int)min64(left / 2, WAIT_ENOUGH - WAIT_LEAST) : 0;
    geometry.wait_width += for_wait;
    left -= for_wait;
    int for_history =
        geometry.history_width
            ? (int)clamp64(left - max64(left / 4, min64(left / 2, NAME_ENOUGH - NAME_LEAST)), 0,
                           HISTORY_STEPS - HISTORY_LEAST)
            : 0;
    geometry.history_width += for_history;
    int at = geometry.name_width = NAME_LEAST + left - for_history;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        geometry.at[i] *= at;
        at += geometry.at[i] ? columns[i].width : 0;
    }
    geometry.history_at = at + 2;
    geometry.wait_at = geometry.history_at + geometry.history_width + 2;
    return geometry;
}

static struct number_text percent_text(int64_t hundredths)
{
    struct number_text text = {"-"};

    if (hundredths >= 0)
        snprintf(text.text, sizeof text.text, "%.20s%%",
                 text_decimal((double)hundredths / 100, 0).text);
    return text;
}

static struct number_text cell_text(const struct item *item, int order)
{
    enum scope scope = item->is.scope;
    int64_t value = order == ORDER_ID ? item->is.id : item->figures[order];

    if ((order == ORDER_ID && scope == SCOPE_OPERATOR && value >= GENERATED_ID_FIRST) ||
        (scope == SCOPE_THREAD &&
         (order == FIGURE_TASKS || order == FIGURE_MEMORY || is_of_gpus(order))) ||
        (scope == SCOPE_GPU && order != ORDER_ID && order != FIGURE_TASKS && !is_of_gpus(order)))
        return (struct number_text){""};
    if (is_in_bytes(order) || value < 0)
        return text_bytes(value);
    return order == ORDER_ID || order == FIGURE_TASKS ? text_fixed(value, 0) : percent_text(value);
}

static void put_right(int row, int at, int width, enum style style, const char *text)
{
    int len = (int)min64((int64_t)strlen(text), width - 1);
    terminal_put(row, at + width - len, len, style, text);
}

/* Scaled to its own peak, but time to no less than one core, so that idle looks idle. */
static void draw_history(int row, const struct geometry *geometry, enum style style,
                         const struct item *item, enum figure plotted)
{
    static const char *const bars[][8] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                          {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    const int64_t *values = item->history + HISTORY_STEPS - geometry->history_width;
    int64_t most = is_in_bytes((int)plotted) ? 1 : ONE_CORE;

    for (int i = 0; i < geometry->history_width; i++)
        most = max64(most, values[i]);
    for (int i = 0; i < geometry->history_width; i++)
        if (values[i] >= 0)
            terminal_put(
                row, geometry->history_at + i, 1, style,
                bars[terminal_is_unicode()][round64(7.0 * (double)values[i] / (double)most)]);
}

/* A path's end says the most, so one that is too long loses its start. */
static void add_wait(struct buffer *text, struct shown_wait wait, int width)
{
    int64_t room = width - (int64_t)strlen(wait.state) - 1;
    const char *on = wait.on;

    buffer_add_text(text, wait.state);
    if (!on || room < 3)
        return;
    buffer_add_char(text, ' ');
    if (*on == '/' && (int64_t)strlen(on) > room) {
        buffer_add_text(text, glyph("…", "<"));
        for (on += strlen(on) - (size_t)room + 1; (*on & 0xC0) == 0x80;)
            on++;
    }
    buffer_add_text(text, on);
}

static void draw_wait(int row, const struct geometry *geometry, enum style style,
                      struct shown_wait wait)
{
    struct buffer text = {0};

    if (!geometry->wait_width || !wait.state)
        return;
    add_wait(&text, wait, geometry->wait_width);
    terminal_put(row, geometry->wait_at, geometry->wait_width, style, buffer_text(&text));
    buffer_free(&text);
}

static void draw_line(const struct top *top, int row, const struct geometry *geometry,
                      const struct line *line, bool is_selected)
{
    static const char *const titles[SCOPE_COUNT] = {
        [SCOPE_GPU] = "GPUs", [SCOPE_OPERATOR] = "operators", [SCOPE_PROCESS] = "processes"};
    const struct item *item = line->item;
    enum style style = is_selected       ? STYLE_BAR
                       : !item           ? STYLE_STRONG
                       : item->has_ended ? STYLE_FAINT
                                         : STYLE_PLAIN;
    int indent = !item ? 0 : line->scope == SCOPE_THREAD ? 3 : 1;
    char title[64];

    if (is_selected)
        terminal_fill(row, style);
    if (line->fold != FOLD_NONE)
        terminal_put(row, indent, 1, style,
                     line->fold == FOLD_OPEN ? glyph("▾", "-") : glyph("▸", "+"));
    if (!item) {
        snprintf(title, sizeof title, "%s (%zu)", titles[line->scope], line->count);
        terminal_put(row, 2, (int)sizeof title, style, title);
        return;
    }
    terminal_put(row, indent + 2, geometry->name_width - indent - 2, style, item->name);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (geometry->at[i])
            put_right(row, geometry->at[i], columns[i].width, style,
                      cell_text(item, columns[i].order).text);
    draw_history(row, geometry, style == STYLE_PLAIN ? STYLE_GRAPH : style, item,
                 top->moment.plotted);
    draw_wait(row, geometry, style, item->wait);
}

static void draw_titles(const struct top *top, int row, const struct geometry *geometry)
{
    const struct outline *outline = &top->outline;
    bool falls = (outline->order < FIGURE_COUNT) != outline->is_reversed;
    const char *arrow = falls ? glyph("↓", "v") : glyph("↑", "^");
    char title[64];

    snprintf(title, sizeof title, "name%s", outline->order == ORDER_NAME ? arrow : "");
    terminal_put(row, 3, geometry->name_width - 3, STYLE_STRONG, title);
    draw_wait(row, geometry, STYLE_STRONG, (struct shown_wait){"waits for"});
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const struct field_column *column = &columns[i];
        if (geometry->at[i])
            put_right(row, geometry->at[i], column->width, STYLE_STRONG, column->title);
        if (geometry->at[i] && column->order == outline->order)
            terminal_put(row, geometry->at[i] + column->width - (int)strlen(column->title) - 1, 1,
                         STYLE_STRONG, arrow);
        if (column->order != (int)top->moment.plotted)
            continue;
        snprintf(title, sizeof title, "%s, %s", column->title,
                 text_duration(geometry->history_width * top->step_ns).text);
        terminal_put(row, geometry->history_at, geometry->history_width, STYLE_STRONG,
                     (int)strlen(title) > geometry->history_width ? column->title : title);
    }
}

static void draw_table(struct top *top, int row, int rows, int width)
{
    const struct outline *outline = &top->outline;
    struct geometry geometry = lay_out(width, top->moment.has_gpus, top->moment.wall_time.is_known);

    if (rows > 1) {
        draw_titles(top, row++, &geometry);
        rows--;
    }
    top->page_lines = rows;
    int64_t first = min64((int64_t)top->first_shown, (int64_t)outline->count - rows);
    top->first_shown = (size_t)max64(
        0, clamp64(first, (int64_t)outline->selected - rows + 1, (int64_t)outline->selected));
    for (size_t i = top->first_shown; i < outline->count && i < top->first_shown + (size_t)rows;
         i++)
        draw_line(top, row++, &geometry, &outline->lines[i], i == outline->selected);
    if (outline->count == 0)
        terminal_put(row, 3, width, STYLE_PLAIN,
                     *outline->filter   ? "Nothing matches the filter. Esc clears it."
                     : top->moment.tree ? "No process was sampled at this time."
                                        : "There is no sample at this time.");
}

static void draw_place(const struct top *top, int width)
{
    const struct feed *feed = &top->feed;
    const struct run *run = feed_run(feed);
    const char *state = feed_is_growing(feed) ? (top->follows ? "live" : "paused")
                        : feed->live          ? "ended"
                                              : "recording";
    struct buffer text = {0};

    buffer_printf(&text, "%s  %s", state, text_duration(top->cursor_ns - run->start_ns).text);
    if (top->cursor_ns - run->start_ns >= 3600 * NS_PER_S)
        buffer_printf(&text, " %02d s", (int)((top->cursor_ns - run->start_ns) / NS_PER_S % 60));
    if (!top->follows || !feed_is_growing(feed))
        buffer_printf(&text, " of %s", text_duration(feed->last_ns - run->start_ns).text);
    buffer_printf(&text, "  step %s", text_duration(top->step_ns).text);
    int at = (int)max64(0, width - (int64_t)text.len);
    terminal_put(0, at, width, STYLE_STRONG, buffer_text(&text));

    buffer_reset(&text);
    for (size_t i = 0; i < run->command_count && text.len < (size_t)width * 4; i++)
        buffer_printf(&text, "%s%s", i ? " " : "",
                      run->command[i] + (i ? 0 : files_folder_len(run->command[0])));
    terminal_put(0, 0, at - 2, STYLE_STRONG, text.len ? buffer_text(&text) : run->host);
    buffer_free(&text);
}

static void add_loss(struct buffer *text, int64_t count, const char *what)
{
    if (count > 0)
        buffer_printf(text, "   %s %s%s", text_fixed(count, 0).text, what, count == 1 ? "" : "s");
}

static void draw_totals(const struct moment *moment, int width)
{
    struct buffer text = {0};

    if (!moment->tree)
        return;
    const int64_t *figures = moment->tree->figures;
    buffer_printf(&text, "CPU %s", percent_text(figures[FIGURE_CPU]).text);
    if (moment->millicores > 0)
        buffer_printf(&text, " of %s",
                      percent_text(round64(10.0 * (double)moment->millicores)).text);
    buffer_printf(&text, "   queued %s   memory %s", percent_text(figures[FIGURE_QUEUED]).text,
                  text_bytes(figures[FIGURE_MEMORY]).text);
    if (moment->memory_limit > 0)
        buffer_printf(&text, " of %s", text_bytes(moment->memory_limit).text);
    add_loss(&text, moment->missed_ticks, "missed tick");
    add_loss(&text, moment->unreadable_tasks, "unreadable task");
    add_loss(&text, moment->evicted_samples, "evicted sample");
    terminal_put(1, 0, width, STYLE_PLAIN, buffer_text(&text));
    buffer_free(&text);
}

/* As many rows as fit whole. */
static void draw_wall_time(const struct moment *moment, int width)
{
    const struct wait_rows *rows = &moment->wall_time;
    struct buffer text = {0};
    int at = 0;

    if (moment->stalled_ns) {
        buffer_printf(&text, "stalled for %s   ", text_duration(moment->stalled_ns).text);
        terminal_put(2, 0, width, STYLE_WARNING, buffer_text(&text));
        at = (int)text.len;
    }
    for (size_t i = 0; i < rows->count && rows->items[i].us >= rows->total_us / 100; i++) {
        const struct wait_row *row = &rows->items[i];
        buffer_reset(&text);
        buffer_printf(&text, "%s %s ", i ? " " : "time",
                      percent_text(round64(1e4 * (double)row->us / (double)rows->total_us)).text);
        if (row->operator_name)
            buffer_printf(&text, "%s ", row->operator_name);
        add_wait(&text, (struct shown_wait){wait_kinds[row->state].name, row->on}, width / 3);
        struct buffer shown = {0};
        int used = (int)text_add_printable(&shown, buffer_text(&text));
        buffer_free(&shown);
        if (i && at + used > width)
            break;
        terminal_put(2, at, width - at, STYLE_PLAIN, buffer_text(&text));
        at += used + 1;
    }
    buffer_free(&text);
}

static void draw_footer(const struct top *top, int row, int width)
{
    struct buffer text = {0};

    if (top->is_typing)
        buffer_printf(&text, "/%s_   Enter keeps it, Esc clears it", top->outline.filter);
    else if (*top->outline.filter)
        buffer_printf(&text, "filter: %s   Esc clears it", top->outline.filter);
    else
        buffer_printf(&text,
                      "q quit  ? help  %s scrub  +- step  c r w m n sort  Enter fold  / filter",
                      glyph("←→", "h l"));
    terminal_put(row, 0, width, top->is_typing || *top->outline.filter ? STYLE_STRONG : STYLE_FAINT,
                 buffer_text(&text));
    buffer_free(&text);
}

static void draw_help(struct size size)
{
    static const char *const lines[] = {
        "Any key closes this help.",
        "",
        "Left Right, h l  a step back, or on      [ ]       ten steps",
        "Home End, g G    the start, the newest   Space     pause, or follow",
        "+ -              a shorter or longer step",
        "Up Down          select                  PgUp PgDn a page",
        "Enter            fold or unfold          t         all threads",
        "c r w m          sort by CPU, run, queued or memory; again to reverse",
        "n i k u v        sort by name, id, tasks, GPU or GPU memory",
        "/                filter by text, glob or id; Esc clears it",
        "q                quit",
        "",
        "Figures cover the step that ends at the time shown.",
        "CPU     100% is one core",
        "run     share of the time on a CPU; a process is as its busiest thread",
        "queued  share of the time runnable, but waiting for a CPU",
        "memory  the peak; in an operator and the total, shared pages count once",
        "GPU     share of the time in which its kernels ran, summed over devices",
        "waits   a thread's at the time shown, and an operator's longest in the step",
        "time    where the wall time went: the end of each chain of waits",
    };

    for (int row = 0; row < (int)COUNT_OF(lines) && row < size.rows; row++)
        terminal_put(row, 0, size.columns, row ? STYLE_PLAIN : STYLE_STRONG, lines[row]);
}

static void draw_main(struct top *top, struct size size)
{
    int first = size.rows >= 12 ? 3 : size.rows >= 6 ? 2 : size.rows >= 2;
    int end = size.rows;

    if (first >= 1)
        draw_place(top, size.columns);
    if (first >= 2)
        draw_totals(&top->moment, size.columns);
    if (first >= 3)
        draw_wall_time(&top->moment, size.columns);
    if (size.rows >= 8 || top->is_typing || *top->outline.filter)
        draw_footer(top, --end, size.columns);
    if (top->feed.notice.len && end - first > 2)
        terminal_put(--end, 0, size.columns, STYLE_WARNING, buffer_text(&top->feed.notice));
    if (end > first)
        draw_table(top, first, end - first, size.columns);
}

void top_draw(struct top *top)
{
    terminal_erase();
    if (top->shows_help)
        draw_help(terminal_size());
    else
        draw_main(top, terminal_size());
    terminal_show();
}
