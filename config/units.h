/* Quantities as people write them. Each returns 0, or -EINVAL with a message that quotes the text
 * and shows an example. None follows the locale. */
#pragma once

#include "base/base.h"

/* "250ms", "1.5 s", "2h", "1h30m". Only 0 may go without a unit. */
int units_parse_time(const char *text, int64_t *ns);
/* "64MiB", "1.5 g", "100kB", "512B". Only 0 may go without a unit. */
int units_parse_size(const char *text, int64_t *bytes);
/* A whole number that is not negative. */
int units_parse_count(const char *text, int64_t *count);
/* A plain number that is not negative, as "1.5", times 10^decimals (at most 9), rounded. */
int units_parse_fixed(const char *text, int decimals, int64_t *scaled);
