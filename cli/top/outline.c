#include "cli/top/outline.h"

#include <stdlib.h>

#include "base/text.h"
#include "config/config.h"
#include "config/match.h"

static const enum scope sections[] = {SCOPE_GPU, SCOPE_OPERATOR, SCOPE_PROCESS};

static int64_t key_of(const struct line *line)
{
    return line->item ? line->item->is.uid : -1 - (int64_t)line->scope;
}

static bool matches(const struct outline *outline, const struct item *item)
{
    const char *filter = outline->filter;

    return strcasestr(item->name, filter) || strcmp(text_fixed(item->is.id, 0).text, filter) == 0 ||
           (strpbrk(filter, "*?[") && glob_matches(filter, item->name));
}

static bool has_matching_thread(const struct outline *outline, const struct item *process)
{
    for (const struct item *thread = process->threads; thread; thread = thread->next_thread)
        if (matches(outline, thread))
            return true;
    return false;
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct outline *outline = context;
    const struct item *a = ((const struct line *)left)->item,
                      *b = ((const struct line *)right)->item;
    int order = outline->order == ORDER_NAME ? strverscmp(a->name, b->name)
                : outline->order == ORDER_ID
                    ? compare64(a->is.id, b->is.id)
                    : compare64(b->figures[outline->order], a->figures[outline->order]);

    order = order ? order : compare64(a->is.uid, b->is.uid);
    return outline->is_reversed ? -order : order;
}

static bool add_line(struct outline *outline, struct line line)
{
    return ARRAY_APPEND(outline->lines, outline->count, outline->capacity, line);
}

static void sort_from(struct outline *lines, size_t first, struct outline *outline)
{
    if (lines->count > first)
        qsort_r(lines->lines + first, lines->count - first, sizeof *lines->lines, compare_lines,
                outline);
}

static enum fold fold_of(const struct outline *outline, const struct line *line, bool starts_open)
{
    return starts_open != (intmap_get(&outline->flipped, key_of(line)) != NULL) ? FOLD_OPEN
                                                                                : FOLD_SHUT;
}

static bool add_with_threads(struct outline *outline, struct line line)
{
    const struct item *item = line.item;
    bool is_match = matches(outline, item);

    if (item->threads && (item->threads->next_thread || !is_match))
        line.fold = fold_of(outline, &line, outline->shows_threads || !is_match);
    bool is_whole = add_line(outline, line);
    size_t first = outline->count;
    for (const struct item *thread = item->threads; thread && line.fold == FOLD_OPEN;
         thread = thread->next_thread)
        if (is_match || matches(outline, thread))
            is_whole &= add_line(outline, (struct line){thread, SCOPE_THREAD});
    sort_from(outline, first, outline);
    return is_whole;
}

static bool add_section(struct outline *outline, const struct moment *moment, enum scope scope)
{
    struct outline members = {0};
    const struct item *item;
    bool is_whole = true;

    for (size_t at = 0; (item = moment_next(moment, &at));) {
        bool is_vacant = scope == SCOPE_OPERATOR && item->is.id >= GENERATED_ID_FIRST &&
                         item->figures[FIGURE_TASKS] <= 0 && item->figures[FIGURE_CPU] <= 0;
        if (item->is.scope == scope && !is_vacant &&
            (matches(outline, item) || has_matching_thread(outline, item)))
            is_whole &= add_line(&members, (struct line){item, scope});
    }
    sort_from(&members, 0, outline);

    struct line title = {.scope = scope, .count = members.count};
    title.fold = fold_of(outline, &title, true);
    if (members.count)
        is_whole &= add_line(outline, title);
    for (size_t i = 0; i < members.count && title.fold == FOLD_OPEN; i++)
        is_whole &= add_with_threads(outline, members.lines[i]);
    outline_free(&members);
    return is_whole;
}

int outline_arrange(struct outline *outline, const struct moment *moment)
{
    bool is_whole = true;

    outline->count = 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        is_whole &= add_section(outline, moment, sections[i]);
    for (size_t i = 0; i < outline->count; i++)
        if (key_of(&outline->lines[i]) == outline->selected_key)
            outline->selected = i;
    outline->selected = (size_t)clamp64((int64_t)outline->selected, 0, (int64_t)outline->count - 1);
    return is_whole ? 0 : error_no_memory();
}

void outline_move(struct outline *outline, int64_t by)
{
    if (outline->count == 0)
        return;
    outline->selected =
        (size_t)clamp64((int64_t)outline->selected + by, 0, (int64_t)outline->count - 1);
    outline->selected_key = key_of(&outline->lines[outline->selected]);
}

void outline_toggle_fold(struct outline *outline)
{
    if (outline->count == 0)
        return;
    outline_move(outline, 0);
    while (outline->lines[outline->selected].scope == SCOPE_THREAD)
        outline_move(outline, -1);
    if (intmap_get(&outline->flipped, outline->selected_key))
        intmap_remove(&outline->flipped, outline->selected_key);
    else if (outline->lines[outline->selected].fold != FOLD_NONE)
        intmap_put(&outline->flipped, outline->selected_key, outline);
}

void outline_toggle_threads(struct outline *outline)
{
    outline->shows_threads = !outline->shows_threads;
    intmap_free(&outline->flipped);
}

void outline_free(struct outline *outline)
{
    intmap_free(&outline->flipped);
    free(outline->lines);
}
