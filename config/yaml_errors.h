/* libyaml's errors, in a user's terms. */
#pragma once

#include <yaml.h>

#include "config/yaml_tree.h"

#define YAML_NO_BREAK_SPACE_ADVICE "a no-break space (U+00A0); replace it with a plain space"

static inline struct position position_of_mark(const char *file, yaml_mark_t mark)
{
    return (struct position){file, (int)mark.line + 1, (int)mark.column + 1};
}

/* Sets the message for a parser that failed on `text`, and returns the code. */
int yaml_explain(const yaml_parser_t *parser, struct span text, const char *file);
