/* Every command. Its flags are a table, which the help, the man page and completion follow. */
#pragma once

#include <unistd.h>

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/console.h"

extern const struct command sample_command, check_command, report_command, export_command;
extern const struct command rules_command, metrics_command, manual_command, completion_command;
extern const struct command top_command, view_command, import_command, cluster_command;
extern const struct command stacks_command, size_command, mpi_adapter_command;

/* All but sampling, which has no name. Ends with NULL. */
extern const struct command *const commands[];

/* These two end a command, and give its exit code. */
static inline int command_refuse(const char *why)
{
    console_warn(why);
    return EXIT_USAGE;
}

static inline int command_print(struct buffer *text)
{
    return console_print(STDOUT_FILENO, text) ? console_fail(EXIT_FAILED) : 0;
}
