#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_MAX];

__attribute__((format(printf, 1, 0))) static void set_message(const char *format, va_list arguments)
{
    char text[ERROR_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    memcpy(message, text, strlen(text) + 1);
}

int error_set(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    return code;
}

int error_system(int code, const char *format, ...)
{
    char scratch[128];
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    return error_set(code, "%s: %s", message, strerror_r(-code, scratch, sizeof scratch));
}

int error_no_memory(void)
{
    return error_set(-ENOMEM, "out of memory");
}

const char *error_message(void)
{
    return message;
}

int error_from_errno(void)
{
    return errno > 0 ? -errno : -EIO;
}
