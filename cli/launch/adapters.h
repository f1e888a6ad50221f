/* The libraries that --mpi and --cuda put into the command. */
#pragma once

#include "cli/arguments.h"

/* Sets the variables that the command will inherit. Fails if what is asked for can't be done. */
int adapters_prepare(const struct arguments *arguments);
/* The absolute path of an adapter, beside the program or where it was installed. The caller frees
 * it. NULL, with no message, if it is in neither place. */
char *adapter_find(const char *file_name);

int mpi_prepare(char *const *command);
int cuda_prepare(void);
