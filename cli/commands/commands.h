/* Every command. Its flags are a table, which the help, the man page and completion follow. */
#pragma once

#include "cli/arguments.h"

extern const struct command sample_command, check_command, report_command, export_command;
extern const struct command rules_command, metrics_command, manual_command, completion_command;
extern const struct command top_command, view_command, import_command, cluster_command;

/* All but sampling, which has no name. Ends with NULL. */
extern const struct command *const commands[];
