/* --pid and --name. */
#pragma once

#include "cli/arguments.h"
#include "runtime/live.h"

int targets_validate(const struct arguments *arguments);
int targets_add(struct live *live, const struct arguments *arguments);
