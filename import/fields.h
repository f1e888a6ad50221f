/* What the JSON formats share. A record's member that is needed and wrong fails its input,
 * which record_end forgives. */
#pragma once

#include "base/text.h"
#include "import/json_walk.h"
#include "import/profile.h"

/* NULL if it is absent or null. */
json_t *field_get(const json_t *object, const char *key);
/* These two take what they can: "" if it is no text, and UNKNOWN if it is no count. */
struct span field_string(const json_t *object, const char *key);
int64_t field_count(const json_t *object, const char *key);
/* Text as it is, or an integer's digits in `room`; otherwise "". */
struct span value_spelled(const json_t *value, struct number_text *room);

/* As walk_take. A record that is not JSON is passed and counted, if the input allows damage. Every
 * record has `key`, by which the next is found. `list` is NULL for lines. */
bool record_take(struct input *input, struct walk *list, const char *key, struct item *record);
/* Frees it, and counts it if it was refused. `key` matters only with a `list`. */
void record_end(struct item *record, struct walk *list, const char *key);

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

struct chrome_visitor {
    void (*take_event)(struct chrome_visitor *self, const struct item *event);
    /* Takes or skips the value of another member of the object. */
    void (*take_member)(struct chrome_visitor *self, const struct walk *object);
    bool was_left_open; /* afterwards: the list had no end, as the format allows */
};

/* Returns the input's status. */
int chrome_walk(struct input *input, struct chrome_visitor *visitor);

/* Gives a region the kind, device, id and bytes that its category and arguments call for. */
void pytorch_classify(const json_t *event, struct foreign_span *span);

/* What an Ascend timeline's names for its processes have told. */
struct ascend {
    bool has_decimal_pids;
    int64_t analysis_pid;
};

void ascend_name_process(struct ascend *ascend, const json_t *event, struct span name);
/* Whether it is the profiler's own sum of other events, such as "Free". */
bool ascend_is_analysis(const struct ascend *ascend, const json_t *event);
/* As pytorch_classify. False if the event is not Ascend's. */
bool ascend_classify(const struct ascend *ascend, const struct profile *profile,
                     const json_t *event, struct foreign_span *span);
