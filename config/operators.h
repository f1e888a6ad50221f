/* The config's `operators` list. */
#pragma once

#include "config/config.h"
#include "config/keys.h"

enum { OPERATORS_MAX = 1000, MATCH_ITEMS_MAX = 1000 };

/* Replaces the operators of `target`, a struct config. A template's id is -1. */
int operator_rules_read(const struct key *key, const struct node *node, void *target);
void operator_rules_free(struct config *config);
