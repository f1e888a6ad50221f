#pragma once

#include "cli/arguments.h"
#include "runtime/live.h"

/* The defaults, then --config, then the flags. On failure there is nothing to free. */
int settings_load(const struct arguments *arguments, struct config *config);
struct sampler_options settings_for_sampler(const struct arguments *arguments);
