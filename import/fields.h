/* The members of a decoded record. One that is needed and wrong fails the record's input. */
#pragma once

#include "base/text.h"
#include "import/json_walk.h"

/* NULL if it is absent or null. */
json_t *field_get(const json_t *object, const char *key);
/* These two take what they can: "" if it is no text, and UNKNOWN if it is no count. */
struct span field_string(const json_t *object, const char *key);
int64_t field_count(const json_t *object, const char *key);
/* Text as it is, or an integer's digits in `room`; otherwise "". */
struct span value_spelled(const json_t *value, struct number_text *room);

/* Whether the record is an object. `what` is such as "an event". */
bool record_check(const struct item *record, const char *what);
/* The record must have these. */
struct span record_text(const struct item *record, const char *key);
/* In nanoseconds, from a number of `unit_ns`. `value` may be NULL, and `key` names it. */
int64_t record_time(const struct item *record, const json_t *value, const char *key,
                    int64_t unit_ns);
/* The record may lack this, which gives UNKNOWN, as -1 does. */
int64_t record_count(const struct item *record, const char *key, int64_t most);

/* The size of `count` items of a type such as "FP16" or "BFloat16", or UNKNOWN. */
int64_t bytes_of_items(int64_t count, struct span type);
