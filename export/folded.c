/* Folded stacks, for flame graph tools: a line for each stack, with its threads' microseconds. */
#include <stdlib.h>

#include "base/text.h"
#include "export/code.h"
#include "export/formats.h"

struct line {
    char *text;
    int64_t us;
};

struct lines {
    struct line *items;
    size_t count, capacity;
};

/* The format has no escapes, and a semicolon parts its frames. */
static void add_part(struct buffer *line, struct buffer *part)
{
    size_t start = line->len + (line->len > 0);

    buffer_add_text(line, line->len ? ";" : "");
    text_add_printable(line, buffer_text(part));
    for (size_t i = start; i < line->len; i++)
        if (line->data[i] == ';')
            line->data[i] = ':';
    line->failed |= part->failed;
    buffer_reset(part);
}

static bool add_line(struct lines *lines, const struct call_tree *calls, const uint32_t *spot,
                     int64_t us)
{
    const char *state = call_tree_text(calls, spot[SPOT_STATE]);
    uint32_t frames[STACK_DEPTH_MAX];
    struct buffer text = {0}, part = {0};

    buffer_add_text(&part, call_tree_text(calls, spot[SPOT_OPERATOR]));
    add_part(&text, &part);
    for (size_t i = call_tree_unwind(calls, spot[SPOT_STACK], frames); i-- > 0;) {
        code_add_text(&part, code_of(calls, frames[i]));
        add_part(&text, &part);
    }
    if (wait_state_named(state) != WAIT_RUNNING)
        buffer_printf(&text, ";[%s]", wait_kinds[wait_state_named(state)].name);
    buffer_text(&text);
    buffer_free(&part);
    if (!text.failed &&
        ARRAY_APPEND(lines->items, lines->count, lines->capacity, ((struct line){text.data, us})))
        return true;
    buffer_free(&text);
    return false;
}

static bool is_selected(const struct selection *selection, const struct call_tree *calls,
                        const uint32_t *spot)
{
    const char *operator_name = call_tree_text(calls, spot[SPOT_OPERATOR]);
    enum wait_state state = wait_state_named(call_tree_text(calls, spot[SPOT_STATE]));

    return spot_counts_threads(spot) && operator_name &&
           selection_has_name(selection, operator_name) &&
           (!selection->states || selection->states & 1U << state);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

static void write_lines(struct lines *lines, struct stream *stream)
{
    if (lines->count)
        qsort(lines->items, lines->count, sizeof *lines->items, compare_lines);
    for (struct line *line = lines->items; line && line < lines->items + lines->count; line++) {
        if (line + 1 < lines->items + lines->count && compare_lines(line, line + 1) == 0) {
            line[1].us = add_saturating(line[1].us, line->us);
            continue;
        }
        buffer_printf(&stream->buffer, "%s %s\n", line->text, text_fixed(line->us, 0).text);
        stream_flush_if_full(stream);
    }
}

int folded_write(struct view_source source, const struct selection *selection,
                 struct stream *stream)
{
    struct query query = {selection->query.start_ns, selection->query.end_ns,
                          .scopes = selection->names.count ? ON_OPERATOR : ON_TREE,
                          .wants_stacks = true};
    struct lines lines = {0};
    struct view view;

    view_init(&view, &query, NULL, NULL);
    int status = view_fill(&view, source);
    const struct call_tree *calls = &view.store.calls;
    for (uint32_t id = 1; id < call_tree_count(calls, CALL_TREE_SPOTS) && !status; id++) {
        const uint32_t *spot = call_tree_item(calls, CALL_TREE_SPOTS, id);
        int64_t us = call_tree_total_us(calls, id, calls->taken_until_ns);
        if (us && is_selected(selection, calls, spot) && !add_line(&lines, calls, spot, us))
            status = error_no_memory();
    }
    if (status == 0)
        write_lines(&lines, stream);
    for (size_t i = 0; i < lines.count; i++)
        free(lines.items[i].text);
    free(lines.items);
    view_free(&view);
    return status;
}
