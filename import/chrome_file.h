/* The outside of a Chrome trace: a list of events, or an object with one under "traceEvents". */
#pragma once

#include "import/json_walk.h"

struct chrome_visitor {
    void (*take_event)(struct chrome_visitor *self, const struct item *event);
    /* Takes or skips the value of another member of the object. */
    void (*take_member)(struct chrome_visitor *self, const struct walk *object);
    bool was_left_open; /* afterwards: the list had no end, as the format allows */
};

/* Returns the input's status. */
int chrome_walk(struct input *input, struct chrome_visitor *visitor);
