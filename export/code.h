/* Frames and functions, as every output writes them. */
#pragma once

#include "analysis/functions.h"
#include "export/encoder.h"

/* The keys of a map that is open. */
enum { CODE_KEYS = 5 };
void code_encode(struct code code, struct encoder *encoder);
/* The key `functions`. NULL is null. */
void functions_encode(const struct functions *functions, const struct call_tree *calls,
                      struct encoder *encoder);

/* "decode (transforms.py:40)", or "deflate (libz.so.1)". It is not made printable. */
void code_add_text(struct buffer *out, struct code code);
/* The one or two that say the most, each with its share, in about `room` bytes. */
void functions_add_text(struct buffer *out, const struct functions *functions,
                        const struct call_tree *calls, bool is_running, size_t room);
