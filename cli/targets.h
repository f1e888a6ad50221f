/* --pid and --name. */
#pragma once

#include "cli/arguments.h"
#include "sampler/sampler.h"

int targets_validate(const struct arguments *arguments);
int targets_add(struct sampler *sampler, const struct arguments *arguments);
