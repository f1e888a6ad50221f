#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/outbox.h"

#define PROGRESS_AFTER_NS (300 * NS_PER_MS)
#define PROGRESS_EVERY_NS (100 * NS_PER_MS)

static struct {
    const char *doing;
    int64_t start_ns, due_ns;
    size_t width; /* of what is on the screen */
} progress;

int console_print(int fd, struct buffer *text)
{
    struct stream stream = {.fd = fd,
                            .name = fd == STDOUT_FILENO ? "standard output" : "standard error",
                            .buffer = *text};
    int status = fd == STDERR_FILENO && outbox_take(buffer_span(text)) ? 0 : stream_flush(&stream);

    buffer_free(text);
    return status;
}

/* A job in the background must not draw over the shell. */
static bool has_screen(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp());
}

/* Pads with spaces rather than with an escape, which not every terminal knows. */
static void draw_progress(struct span text)
{
    struct winsize size = {0};
    struct buffer line = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t width = (size_t)min64((int64_t)text.len, size.ws_col ? size.ws_col - 1 : INT16_MAX);
    buffer_printf(&line, "\r%-*.*s\r", (int)progress.width, (int)width, text.at);
    progress.width = width;
    console_print(STDERR_FILENO, &line);
}

void console_progress(const char *doing, double done)
{
    static const char full[] = "########################";
    int64_t now_ns = clock_now_ns();
    struct buffer text = {0};

    if (!progress.doing)
        progress.due_ns = now_ns + PROGRESS_AFTER_NS;
    if (!progress.doing || strcmp(progress.doing, doing) != 0)
        progress.start_ns = now_ns;
    progress.doing = doing;
    if (now_ns < progress.due_ns)
        return;
    progress.due_ns = now_ns + PROGRESS_EVERY_NS;
    if (!has_screen())
        return;
    int percent = done > 0 ? (int)min64(round64(done * 100), 99) : 0;
    buffer_printf(&text, "%s %2d%% [%-*.*s]", doing, percent, (int)strlen(full),
                  percent * (int)sizeof full / 100, full);
    if (percent >= 5 && percent < 99)
        buffer_printf(
            &text, " %s s left",
            text_fixed((now_ns - progress.start_ns) / percent * (100 - percent) / NS_PER_S + 1, 0)
                .text);
    draw_progress(buffer_span(&text));
    buffer_free(&text);
}

void console_end_progress(void)
{
    if (progress.width)
        draw_progress(span_from(""));
}

void console_warn(const char *text)
{
    struct buffer line = {0};

    console_end_progress();
    buffer_add_text(&line, "mssample: ");
    text_add_printable(&line, text);
    buffer_add_char(&line, '\n');
    console_print(STDERR_FILENO, &line);
}

int console_fail(int exit_code)
{
    console_warn(error_message());
    return exit_code;
}
