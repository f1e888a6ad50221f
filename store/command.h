/* A process's command, as the store keeps it: a list of masked words, with "…" where it was cut. */
#pragma once

#include "store/attribute.h"

#define COMMAND_CUT "…"

/* The text of PID/cmdline, less the padding of a process that has set its title. */
struct span command_unpadded(struct span words);
/* Makes that list from words that end in NUL. NULL if memory ran out; the caller frees it. */
char *command_make(struct span words);

/* The file that a compiler's command compiles, or an empty span. */
struct span command_source(struct span list);
/* Adds at most `room` bytes of a list: its start, its end and its source. `room` is 40 or more. */
void command_add_cut(struct buffer *out, struct span list, size_t room);
/* Adds its words with spaces between them. */
void command_add_joined(struct buffer *out, struct span list);
