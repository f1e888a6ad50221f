#include <errno.h>
#include <mssample.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "internal.h"

#define PREFIX "records are lost: "

/* If nobody reads standard error, the program must not die of it. */
static void print_without_signal(const char *text)
{
    sigset_t pipe_only, before;

    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    if (dprintf(STDERR_FILENO, "mssample: pid %d: CUDA %s\n", (int)getpid(), text) < 0 &&
        errno == EPIPE)
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool complain(const char *format, ...)
{
    char text[1024] = PREFIX;
    size_t len = sizeof PREFIX - 1;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + len, sizeof text - len, format, arguments);
    va_end(arguments);
    print_without_signal(text);
    mss_mark_in("cuda", text, -1);
    return false;
}
