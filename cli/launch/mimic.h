/* The shell sees only mssample, so mssample stops and dies as the command did. */
#pragma once

#include "cli/launch/witness.h"

/* Returns once mssample or the command is continued. */
void mimic_stop(const struct witness *witness, int signal);
/* Returns only where the signal can't end this process, as in a container's first. */
void mimic_death(int signal);
