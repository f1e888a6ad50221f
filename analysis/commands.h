/* The commands of a summary's processes. */
#pragma once

#include "store/ledger.h"

/* A list, as in store/command.h. NULL if it has none, or for NULL. */
const char *process_command(const struct row *process);
/* NULL if it is not in the page. */
const struct row *process_parent(const struct page *page, const struct row *child);
bool processes_have_same_command(const struct row *a, const struct row *b);
/* False for a worker, whose command says nothing that its parent's doesn't. */
bool process_is_step(const struct page *page, const struct row *row);

/* The name of the file that a compiler compiles, or an empty span. */
struct span command_source_name(const char *command);
/* The role in the title that a server's process gave itself, such as "worker" of "nginx: worker
 * process". Empty if the command is no title. */
struct span command_role(const char *command);
/* Adds it, printable and on part of a line. A title is cut to its role. */
void command_add_short(struct buffer *out, const char *command);
