/* Frames and functions, as people read them. None of this is made printable. */
#pragma once

#include "analysis/functions.h"

enum { LEADING_FUNCTIONS_MAX = 2 };

/* A path less its folders, or NULL for NULL. */
const char *code_file_name(const char *path);
/* "decode (transforms.py:40)", or "deflate (libz.so.1)". */
void code_add_text(struct buffer *out, struct code code);
/* The same, with a long name cut, and a mark where other lines of it have much of its time. */
void function_add_text(struct buffer *out, const struct function *function,
                       const struct call_tree *calls);

/* The one or two that say the most. Returns how many. */
size_t functions_find_leading(const struct functions *functions, const struct call_tree *calls,
                              bool is_running, const struct function *out[LEADING_FUNCTIONS_MAX]);
/* Those, each with its share, in about `room` bytes. */
void functions_add_text(struct buffer *out, const struct functions *functions,
                        const struct call_tree *calls, bool is_running, size_t room);
