/* What the command says, and the codes that it ends with. */
#pragma once

#include "base/buffer.h"

enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_OVER_BUDGET = 3,
    EXIT_NOT_STARTED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

/* One line on standard error, in one write, safe for a terminal. */
void console_warn(const char *text);
/* Says error_message(), and returns `exit_code`. */
int console_fail(int exit_code);
/* Frees the text. */
int console_print(int fd, struct buffer *text);
