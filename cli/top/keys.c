#include <limits.h>
#include <wchar.h>

#include "cli/top/terminal.h"
#include "cli/top/top.h"

enum { LEAP_STEPS = 10, CONTROL_L = 12, CONTROL_U = 21 };

static const int64_t steps_ms[] = {10,   20,    50,    100,   200,    500,    1000,   2000,
                                   5000, 10000, 30000, 60000, 300000, 900000, 3600000};

int64_t top_round_step(int64_t least_ns)
{
    size_t i = 0;

    while (i + 1 < COUNT_OF(steps_ms) && steps_ms[i] * NS_PER_MS < least_ns)
        i++;
    return steps_ms[i] * NS_PER_MS;
}

static void zoom_in(struct top *top)
{
    int64_t step_ns = top_round_step(feed_run(&top->feed)->interval_ns);

    while (top_round_step(step_ns + 1) < top->step_ns)
        step_ns = top_round_step(step_ns + 1);
    top->step_ns = step_ns;
}

static void scrub(struct top *top, int64_t steps)
{
    const struct feed *feed = &top->feed;

    top->cursor_ns = clamp64(add_saturating(top->cursor_ns, steps * top->step_ns), feed->first_ns,
                             feed->last_ns);
    top->follows = steps > 0 && top->cursor_ns == feed->last_ns;
}

static void rewind_cursor(struct top *top)
{
    top->cursor_ns = top->feed.first_ns;
    scrub(top, 1);
}

static bool press_for_time(struct top *top, int key)
{
    if (key == PRESS_LEFT || key == 'h')
        scrub(top, -1);
    else if (key == PRESS_RIGHT || key == 'l')
        scrub(top, 1);
    else if (key == '[' || key == ']')
        scrub(top, key == '[' ? -LEAP_STEPS : LEAP_STEPS);
    else if (key == PRESS_HOME || key == 'g')
        rewind_cursor(top);
    else if (key == PRESS_END || key == 'G')
        top->follows = true;
    else if (key == ' ')
        top->follows = !top->follows;
    else if (key == '+' || key == '=')
        zoom_in(top);
    else if (key == '-')
        top->step_ns = top_round_step(top->step_ns + 1);
    else
        return false;
    return true;
}

static bool press_for_order(struct outline *outline, int key)
{
    static const char keys[] = {
        [FIGURE_TASKS] = 'k',      [FIGURE_CPU] = 'c',    [FIGURE_RUN] = 'r',
        [FIGURE_QUEUED] = 'w',     [FIGURE_MEMORY] = 'm', [FIGURE_GPU] = 'u',
        [FIGURE_GPU_MEMORY] = 'v', [ORDER_NAME] = 'n',    [ORDER_ID] = 'i'};

    for (int order = 0; order < (int)COUNT_OF(keys); order++) {
        if (key == keys[order]) {
            outline->is_reversed = outline->order == order && !outline->is_reversed;
            outline->order = order;
            return true;
        }
    }
    return false;
}

static void type_filter(struct top *top, int key)
{
    char *filter = top->outline.filter;
    size_t len = strlen(filter);
    char bytes[MB_LEN_MAX];

    top->is_typing = key != '\n' && key != PRESS_ESCAPE;
    if (key == PRESS_ESCAPE || key == CONTROL_U) {
        len = 0;
    } else if (key == PRESS_ERASE) {
        while (len > 0 && (filter[--len] & 0xC0) == 0x80)
            ;
    } else if (key >= ' ' && key < PRESS_OTHER) {
        size_t added = wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0});
        if (added < FILTER_MAX - len) {
            memcpy(filter + len, bytes, added);
            len += added;
        }
    }
    filter[len] = '\0';
}

static void press_for_lines(struct top *top, int key)
{
    struct outline *outline = &top->outline;

    if (key == PRESS_UP || key == PRESS_DOWN)
        outline_move(outline, key == PRESS_UP ? -1 : 1);
    else if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN)
        outline_move(outline, key == PRESS_PAGE_UP ? -top->page_lines : top->page_lines);
    else if (key == '\n')
        outline_toggle_fold(outline);
    else if (key == 't')
        outline_toggle_threads(outline);
    else if (key == PRESS_ESCAPE)
        outline->filter[0] = '\0';
    else if (key == CONTROL_L)
        terminal_resize();
    top->is_typing = key == '/';
    top->shows_help = key == '?';
    top->is_done |= key == 'q';
}

void top_press(struct top *top, int key)
{
    if (top->shows_help)
        top->shows_help = false;
    else if (top->is_typing)
        type_filter(top, key);
    else if (press_for_time(top, key) || press_for_order(&top->outline, key))
        top->is_stale = true;
    else
        press_for_lines(top, key);
}
