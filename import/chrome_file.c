/* The outside of a Chrome trace: a list of events, or an object with one under "traceEvents". */
#include "import/fields.h"

static void walk_events(struct input *input, struct chrome_visitor *visitor, bool may_stay_open)
{
    struct walk list = walk_enter(input, '[', "a list of trace events");

    list.may_stay_open = may_stay_open;
    for (struct item event; walk_next(&list);) {
        if (!record_take(input, &list, "ph", &event))
            continue;
        if (record_check(&event, "a trace event") && json_object_size(event.value))
            visitor->take_event(visitor, &event);
        record_end(&event, &list, "ph");
    }
    visitor->was_left_open = list.was_left_open;
}

int chrome_walk(struct input *input, struct chrome_visitor *visitor)
{
    bool has_events = false;

    if (walk_peek(input) != '{') {
        walk_events(input, visitor, true);
        return walk_finish(input);
    }
    struct walk object = walk_enter(input, '{', "a trace");
    while (walk_next(&object)) {
        has_events |= walk_key_is(&object, "traceEvents");
        if (walk_key_is(&object, "traceEvents"))
            walk_events(input, visitor, false);
        else
            visitor->take_member(visitor, &object);
    }
    if (!has_events)
        input_refuse(input, object.at, "this object has no 'traceEvents', so it is not a trace");
    return walk_finish(input);
}
