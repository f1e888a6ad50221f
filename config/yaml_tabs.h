/* YAML allows tabs on a line that is blank or a comment, and after a list's dash. libyaml refuses
 * them. */
#pragma once

#include <stddef.h>

/* Turns those tabs into spaces, and leaves every other byte as it is. */
void yaml_replace_harmless_tabs(char *text, size_t len);
