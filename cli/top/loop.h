#pragma once

#include "cli/arguments.h"
#include "config/config.h"

/* Returns once the user has left. It may take the contents of `config`. */
int top_run(const struct arguments *arguments, struct config *config);
