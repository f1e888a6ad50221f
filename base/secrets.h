/* Finds the passwords and tokens in a command line. docs/privacy.md lists what it knows. */
#pragma once

#include "base/buffer.h"

/* Adds `arguments`, each ended by NUL, to `out` with *** for each secret. Every NUL stays. */
void secrets_mask(struct span arguments, struct buffer *out);
