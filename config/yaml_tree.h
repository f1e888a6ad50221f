/* One YAML document as a tree with positions. An alias shares the node it names. Depth and size are
 * capped as if aliases were expanded, so a reader may recurse and copy freely. */
#pragma once

#include "base/span.h"

#define YAML_QUOTING_ADVICE "put a glob or a placeholder in single quotes, as in '*worker'"

enum { YAML_DEPTH_MAX = 32, YAML_EXPANDED_MAX = 8 << 20 };

struct position {
    const char *file;
    int line, column; /* from 1; 0 if unknown */
};

enum node_kind { NODE_SCALAR, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    struct position position;
    bool is_plain;             /* a scalar with no quotes */
    const struct node **items; /* a map's keys and values alternate */
    size_t count, capacity;

    int height; /* of lists and maps, itself included */
    size_t expanded_size;
    bool is_open;
    struct node *next_owned;
    const char *anchor;
    char text[]; /* empty for a list or a map */
};

struct yaml_tree {
    const struct node *root; /* NULL if there is no document */
    struct node *owned;
};

/* Call yaml_tree_free after a failure too. `file` must outlive the tree. */
int yaml_tree_parse(struct yaml_tree *tree, struct span text, const char *file);
void yaml_tree_free(struct yaml_tree *tree);

/* Absent, empty, `~` or `null`. */
bool node_is_null(const struct node *node);
/* Sets "FILE:LINE:COLUMN: cause" as the message, on one line, and returns -EINVAL. */
int position_error(struct position at, const char *format, ...) PRINTF_LIKE(2);
