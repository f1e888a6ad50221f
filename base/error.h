/* Failures are a negative errno, plus a message that belongs to the calling thread. */
#pragma once

#include <errno.h>

#include "base/base.h"

enum { ERROR_MAX = 1024 };

/* Each sets the message and returns `code`, which is negative. An argument may be
 * error_message(), to add context. */
int error_set(int code, const char *format, ...) PRINTF_LIKE(2);
/* As error_set, followed by ": " and the text of `code`. */
int error_system(int code, const char *format, ...) PRINTF_LIKE(2);
int error_no_memory(void);

const char *error_message(void);
/* -errno, and never 0. */
int error_from_errno(void);
