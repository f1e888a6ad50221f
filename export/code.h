/* Frames and functions, as JSON and msgpack have them. */
#pragma once

#include "analysis/code_text.h"
#include "export/encoder.h"

/* The keys of a map that is open. */
enum { CODE_KEYS = 5 };
void code_encode(struct code code, struct encoder *encoder);
/* The key `functions`. NULL is null. */
void functions_encode(const struct functions *functions, const struct call_tree *calls,
                      struct encoder *encoder);
