/* The config's `dumps` list. */
#pragma once

#include "config/config.h"
#include "config/keys.h"

/* Replaces the dumps of `target`, a struct config. */
int dumps_read(const struct key *key, const struct node *node, void *target);
void dumps_free(struct config *config);
