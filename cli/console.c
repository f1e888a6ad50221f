#include "cli/console.h"

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

int console_print(int fd, struct buffer *text)
{
    struct stream stream = {.fd = fd,
                            .name = fd == STDOUT_FILENO ? "standard output" : "standard error",
                            .buffer = *text};
    int status = stream_flush(&stream);

    buffer_free(text);
    return status;
}

void console_warn(const char *text)
{
    struct buffer line = {0};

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
