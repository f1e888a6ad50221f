/* The paths that other runs of one config may have had. */
#pragma once

/* In a pattern, these stand for one digit and for one or more. All else stands for itself. */
#define ANY_DIGIT "\1"
#define ANY_NUMBER "\2"

/* Calls `found` with each path that exists and matches. It may remove that one. */
void path_pattern_each(const char *pattern, void (*found)(void *context, const char *path),
                       void *context);
