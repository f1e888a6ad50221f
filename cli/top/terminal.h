/* The terminal, through ncurses. There is one, so its state is static. */
#pragma once

#include "base/base.h"

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_BAR, STYLE_GRAPH, STYLE_WARNING };

/* A key is a character, or one of these. */
enum {
    PRESS_NONE = -1,
    PRESS_ESCAPE = 27,
    PRESS_OTHER = 0x110000,
    PRESS_UP,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ERASE
};

struct size {
    int rows, columns;
};

/* Fails unless input and output are a terminal. */
int terminal_check(void);
/* Until terminal_close, a signal that kills the process restores the terminal first. */
int terminal_open(void);
void terminal_close(void);
/* Takes the window's present size, and repaints all of it next time. */
void terminal_resize(void);
struct size terminal_size(void);
bool terminal_is_unicode(void);
/* Never waits. */
int terminal_key(void);

void terminal_erase(void);
/* Any text is safe. It is cut to `width` columns. */
void terminal_put(int row, int column, int width, enum style style, const char *text);
void terminal_fill(int row, enum style style);
void terminal_show(void);
