/* The library's query for where a window's wall time went. */
#include <errno.h>
#include <stdlib.h>

#include "api/handle.h"
#include "base/error.h"
#include "export/window_wall_time.h"

/* One allocation holds the rows, then their lists of names, and then the texts. */
struct room {
    const char **names;
    char *texts;
};

static const char *add_text(struct room *room, struct span text)
{
    char *copy = room->texts;

    if (text.len == 0)
        return NULL;
    memcpy(copy, text.at, text.len);
    copy[text.len] = '\0';
    room->texts += text.len + 1;
    return copy;
}

static void fill_row(cpu_sampler_wall_time *out, struct room *room, const struct wait_row *row)
{
    struct span name;

    out->wall_ns = min64(row->us, INT64_MAX / NS_PER_US) * NS_PER_US;
    out->state = wait_kinds[row->state].name;
    out->op = add_text(room, span_or_empty(row->operator_name));
    out->on = add_text(room, span_or_empty(row->on));
    out->through = room->names;
    out->is_inferred = row->is_inferred;
    for (struct span rest = span_or_empty(row->through); fact_next_item(&rest, &name);)
        if (name.len)
            *room->names++ = add_text(room, name);
    *room->names++ = NULL;
}

static int make_list(const struct wait_rows *rows, cpu_sampler_wall_time **first)
{
    size_t names = 0, text_bytes = 0;
    struct span name;

    for (const struct wait_row *row = rows->items; row < rows->items + rows->count; row++) {
        text_bytes += span_or_empty(row->operator_name).len + span_or_empty(row->on).len + 2;
        for (struct span rest = span_or_empty(row->through); fact_next_item(&rest, &name); names++)
            text_bytes += name.len + 1;
        names++;
    }
    cpu_sampler_wall_time *list = *first =
        calloc(1, rows->count * sizeof *list + names * sizeof(char *) + text_bytes);
    if (!list)
        return error_no_memory();
    struct room room = {(const char **)(list + rows->count)};
    room.texts = (char *)(room.names + names);
    for (size_t i = 0; i < rows->count; i++) {
        fill_row(&list[i], &room, &rows->items[i]);
        list[i].next = i + 1 < rows->count ? &list[i + 1] : NULL;
    }
    return 0;
}

static int answer(const struct view *view, cpu_sampler_wall_time **first)
{
    struct window_wall_time wall;
    int status = window_wall_time_make(&wall, view);

    if (status == 0 && !wall.rows.is_known && view->samples)
        status = error_set(-ENOTSUP, "no tree was inspected; set the option or the key 'inspect'");
    else if (status == 0 && wall.rows.count == 0)
        status = error_set(-ENODATA, "no sample that covers any time lies in that window");
    else if (status == 0)
        status = make_list(&wall.rows, first);
    window_wall_time_free(&wall);
    return status;
}

int cpu_sampler_get_wall_time(cpu_sampler *sampler, int64_t start_ns, int64_t end_ns,
                              cpu_sampler_wall_time **first)
{
    struct handle_reading reading;
    struct view view;

    if (!first)
        return error_set(-EINVAL, "the place for the list is NULL");
    *first = NULL;
    int status = handle_check(sampler);
    if (status)
        return status;
    if (start_ns > end_ns)
        return error_set(-EINVAL, "the window starts after it ends");
    view_init(&view, &(struct query){start_ns, end_ns, .scopes = ON_WALL}, NULL, NULL);
    status = view_fill(&view, handle_source(sampler, &reading));
    status = status ? status : answer(&view, first);
    view_free(&view);
    return status;
}
