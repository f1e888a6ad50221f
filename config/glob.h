#pragma once

#include "config/match.h"

/* As glob_matches, for text that need not end in NUL. */
bool glob_matches_span(const char *glob, struct span text);
