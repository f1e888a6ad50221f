/* Words that a user typed: comparing them, and showing them in a message. */
#pragma once

#include "base/span.h"

struct quoted {
    char text[272];
};

/* Ignores ASCII case. `choices` is in lower case and parted by '|', as in "on|yes". */
bool word_is_one_of(struct span word, const char *choices);
/* In single quotes, on one line, and cut if it is long. A printf argument: word_quote(w).text */
struct quoted word_quote(struct span word);
/* Returns -EINVAL, with a message that suggests the nearest name or lists them all. */
int word_error_unknown(const char *what, const char *word, const char *const *names, size_t count);
