/* Reads a YAML map into a struct, by a table with one line per key. */
#pragma once

#include "config/yaml_tree.h"

enum { KEYS_MAX = 32, VALUE_MAX = 4095 /* bytes */ };

/* Long enough for any run, and short enough to add to a clock. */
#define PERIOD_MAX_NS (NS_PER_S * 86400 * 3650)

struct key {
    const char *name;
    size_t offset; /* of `field` in the struct */
    /* Takes one value. Its message has no position and no key, so that a flag can use it too. */
    int (*parse)(const struct key *key, const char *text, void *field);
    int64_t least, most;
    /* In place of `parse`, takes a list or a map. Its message has a position. */
    int (*read)(const struct key *key, const struct node *node, void *field);
};

/* Tables end with a key that has no name. A null value leaves its field as it is. `what` names the
 * map in a message. */
int keys_read(const struct key *keys, const struct node *map, const char *what, void *target);
/* NULL, with a message, if there is none. */
const struct key *keys_find(const struct key *keys, const char *name);

/* Gives a scalar to `parse`, and its message a position. */
int key_read_scalar(const struct key *key, const struct node *node, void *field,
                    int (*parse)(const struct key *, const char *, void *));
/* The items of a list of at most `most`, none of them null. A lone item stands for a list of one.
 */
int key_list_items(const struct key *key, const struct node *const *node, size_t most,
                   const struct node *const **items, size_t *count);

/* To int64_t, from key->least to key->most. */
int parse_time(const struct key *key, const char *text, void *field);
int parse_size(const struct key *key, const char *text, void *field);
int parse_count(const struct key *key, const char *text, void *field);
/* To bool. */
int parse_switch(const struct key *key, const char *text, void *field);
/* To a char *, whose old text is freed. */
int parse_text(const struct key *key, const char *text, void *field);
int parse_path(const struct key *key, const char *text, void *field);

bool means_on(const char *text);
bool means_off(const char *text);
