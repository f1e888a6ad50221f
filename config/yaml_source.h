/* The text of a YAML file: positions in it, and libyaml's errors in a user's terms. */
#pragma once

#include <yaml.h>

#include "config/yaml_tree.h"

#define YAML_NO_BREAK_SPACE_ADVICE "a no-break space (U+00A0); replace it with a plain space"

struct yaml_source {
    const char *file;
    unsigned char *bytes;
    size_t len;
    yaml_encoding_t encoding;
};

/* Copies the text, with spaces for the tabs that YAML allows and libyaml refuses. */
int yaml_source_open(struct yaml_source *source, struct span text, const char *file);
void yaml_source_close(struct yaml_source *source);
struct position yaml_source_position(const struct yaml_source *source, yaml_mark_t mark);
/* Sets the message for a parser that failed, and returns the code. */
int yaml_source_explain(const struct yaml_source *source, const yaml_parser_t *parser);
