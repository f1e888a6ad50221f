/* The operators that need no config. They are ordinary rules, tried after the user's. */
#pragma once

#include "config/config.h"

extern const char builtin_operators_yaml[];

/* Into a config of their own, which the caller frees even on failure. Their ids are generated. */
int builtin_operators_load(struct config *rules);
/* False if they are off, or `config` has its own operator of that name. */
bool builtin_operator_applies(const struct config *config, const struct operator_rule *rule);
bool builtin_operator_is_loader(const struct operator_rule *rule);
