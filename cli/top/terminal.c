#include "cli/top/terminal.h"

#define NCURSES_NOMACROS 1
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/error.h"
#include "base/lazy.h"
#include "base/text.h"
#include "config/words.h"

#define QUOTED(number) #number
#define LIBRARY(major) "libncursesw.so." QUOTED(major)

/* Linking ncurses would slow the start of every other command. */
// clang-format off
#define CALLS(X) \
    X(newterm) X(endwin) X(delscreen) X(newwin) X(cbreak) X(noecho) X(keypad) X(nodelay) \
    X(curs_set) X(set_escdelay) X(start_color) X(use_default_colors) X(init_pair) X(tigetstr) \
    X(resize_term) X(wresize) X(clearok) X(getmaxx) X(getmaxy) X(wget_wch) X(werase) \
    X(wattr_set) X(mvwaddnwstr) X(wrefresh)
// clang-format on

static struct {
    CALLS(LAZY_POINTER)
} curses;

enum { ESCAPE_DELAY_MS = 50, LINE_MAX_CHARACTERS = 1024, PAIR_GRAPH = 1, PAIR_WARNING };

static struct {
    SCREEN *screen;
    WINDOW *window;
    bool is_unicode, has_colors;
    struct termios modes;
    char farewell[256]; /* what endwin would send */
    sigset_t caught;
} terminal;

int terminal_check(void)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        return 0;
    return error_set(-ENOTTY,
                     "top needs a terminal, and standard %s is not one; for text, use mssample "
                     "--pid or mssample report",
                     isatty(STDOUT_FILENO) ? "input" : "output");
}

/* endwin is not safe in a handler. */
static void restore_and_die(int signal)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
    (void)!write(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));
    raise(signal);
}

static bool kills_by_default(int signal)
{
    static const int others[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (signal == others[i])
            return false;
    return true;
}

static void catch_fatal_signals(void)
{
    static const char *const undoings[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND};
    struct sigaction old;

    for (size_t i = 0; i < COUNT_OF(undoings); i++) {
        const char *sequence = curses.tigetstr(undoings[i]);
        size_t len = strlen(terminal.farewell);
        if (sequence) /* without its padding, which only tputs understands */
            span_copy(span_of(sequence, strcspn(sequence, "$")), terminal.farewell + len,
                      sizeof terminal.farewell - len);
    }
    sigemptyset(&terminal.caught);
    for (int signal = 1; signal < NSIG; signal++)
        if (kills_by_default(signal) && sigaction(signal, NULL, &old) == 0 &&
            old.sa_handler == SIG_DFL && sigaction(signal, &action, NULL) == 0)
            sigaddset(&terminal.caught, signal);
}

static int refuse_type(const char *why)
{
    const char *type = getenv("TERM");

    if (!type || !*type)
        return error_set(-ENOTTY, "TERM is not set; try TERM=xterm");
    return error_set(-ENOTTY, "the terminal type %s %s; try TERM=xterm",
                     word_quote(span_from(type)).text, why);
}

int terminal_open(void)
{
    int status = lazy_load(LIBRARY(NCURSES_VERSION_MAJOR), LAZY_NAMES(CALLS), &curses);

    if (status)
        return error_set(status, "top needs ncurses: %s", error_message());
    setlocale(LC_CTYPE, "");
    terminal.is_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    tcgetattr(STDIN_FILENO, &terminal.modes);
    if (!(terminal.screen = curses.newterm(NULL, stdout, stdin)))
        return refuse_type("is unknown here");
    catch_fatal_signals();
    if (!curses.tigetstr("cup"))
        return refuse_type("can't move its cursor");
    if (!(terminal.window = curses.newwin(0, 0, 0, 0)))
        return error_no_memory();
    curses.cbreak();
    curses.noecho();
    curses.curs_set(0);
    curses.set_escdelay(ESCAPE_DELAY_MS);
    curses.keypad(terminal.window, true);
    curses.nodelay(terminal.window, true);
    const char *no_color = getenv("NO_COLOR");
    terminal.has_colors = !(no_color && *no_color) && curses.start_color() == OK &&
                          curses.use_default_colors() == OK &&
                          curses.init_pair(PAIR_GRAPH, COLOR_CYAN, -1) == OK &&
                          curses.init_pair(PAIR_WARNING, COLOR_RED, -1) == OK;
    return 0;
}

void terminal_close(void)
{
    if (!terminal.screen)
        return;
    curses.endwin();
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&terminal.caught, number) == 1)
            signal(number, SIG_DFL);
    signal(SIGTSTP, SIG_DFL); /* ncurses's handler uses the screen */
    curses.delscreen(terminal.screen);
    terminal.screen = NULL;
}

void terminal_resize(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col) {
        curses.resize_term(size.ws_row, size.ws_col);
        curses.wresize(terminal.window, size.ws_row, size.ws_col);
    }
    curses.clearok(terminal.window, true);
}

struct size terminal_size(void)
{
    return (struct size){curses.getmaxy(terminal.window), curses.getmaxx(terminal.window)};
}

bool terminal_is_unicode(void)
{
    return terminal.is_unicode;
}

int terminal_key(void)
{
    static const struct {
        wint_t code;
        int press;
    } named[] = {{KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
                 {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
                 {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_BACKSPACE, PRESS_ERASE},
                 {KEY_ENTER, '\n'}};
    wint_t code;
    int kind = curses.wget_wch(terminal.window, &code);

    if (kind == ERR)
        return PRESS_NONE;
    if (kind == OK)
        return code == '\b' || code == 0x7F ? PRESS_ERASE : code == '\r' ? '\n' : (int)code;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i].code == code)
            return named[i].press;
    return PRESS_OTHER;
}

void terminal_erase(void)
{
    curses.werase(terminal.window);
}

static void set_style(enum style style)
{
    static const attr_t attributes[] = {[STYLE_STRONG] = A_BOLD,
                                        [STYLE_FAINT] = A_DIM,
                                        [STYLE_BAR] = A_REVERSE,
                                        [STYLE_WARNING] = A_BOLD};
    int pair = style == STYLE_GRAPH ? PAIR_GRAPH : style == STYLE_WARNING ? PAIR_WARNING : 0;

    curses.wattr_set(terminal.window, attributes[style], (short)(terminal.has_colors ? pair : 0),
                     NULL);
}

/* Takes one character of valid UTF-8. One that this terminal can't show becomes a question mark. */
static wchar_t take_character(const char **text)
{
    size_t len = 1;
    wchar_t character = (unsigned char)**text;

    while (((*text)[len] & 0xC0) == 0x80)
        len++;
    if (len > 1 &&
        (!terminal.is_unicode || mbrtowc(&character, *text, len, &(mbstate_t){0}) != len))
        character = L'?';
    *text += len;
    return wcwidth(character) < 0 ? L'?' : character;
}

void terminal_put(int row, int column, int width, enum style style, const char *text)
{
    wchar_t line[LINE_MAX_CHARACTERS];
    struct buffer printable = {0};
    int count = 0, used = 0;

    width = (int)min64(width, terminal_size().columns - column);
    text_add_printable(&printable, text);
    const char *at = buffer_text(&printable);
    while (*at && count < LINE_MAX_CHARACTERS - 1 && used <= width) {
        wchar_t character = take_character(&at);
        /* A combining mark must not attach itself to whatever stands before the text. */
        line[count] = count == 0 && wcwidth(character) == 0 ? L'?' : character;
        used += wcwidth(line[count++]);
    }
    buffer_free(&printable);
    if (used > width && width > 0) {
        while (count > 0 && used >= width)
            used -= wcwidth(line[--count]);
        line[count++] = terminal.is_unicode ? L'…' : L'~';
    }
    if (width <= 0 || count == 0)
        return;
    set_style(style);
    curses.mvwaddnwstr(terminal.window, row, column, line, count);
}

void terminal_fill(int row, enum style style)
{
    set_style(style);
    for (int column = terminal_size().columns; column-- > 0;)
        curses.mvwaddnwstr(terminal.window, row, column, L" ", 1);
}

void terminal_show(void)
{
    curses.wrefresh(terminal.window);
}
