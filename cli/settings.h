#pragma once

#include "cli/arguments.h"
#include "config/config.h"

/* The defaults, then --config, then the flags. On failure there is nothing to free. */
int settings_load(const struct arguments *arguments, struct config *config);
