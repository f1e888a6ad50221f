/* Chrome's trace events, which PyTorch's profiler writes too. */
#include "import/fields.h"
#include "import/import.h"
#include "import/pairs.h"

struct chrome {
    struct chrome_visitor visitor;
    struct profile *profile;
    struct pairs pairs;
    struct ascend ascend;
};

static void read_place(struct chrome *chrome, const struct item *event, struct foreign_span *span)
{
    struct profile *profile = chrome->profile;
    struct number_text rooms[2];
    struct span pid = value_spelled(field_get(event->value, "pid"), &rooms[0]);
    struct span tid = value_spelled(field_get(event->value, "tid"), &rooms[1]);
    bool is_pid_made_up, is_tid_made_up;

    span->pid = profile_id(profile, event->input, pid, &is_pid_made_up);
    span->tid = profile_id(profile, event->input, tid, &is_tid_made_up);
    if (is_pid_made_up && !intmap_get(&profile->tasks_by_id, task_key(span->pid, UNKNOWN)))
        profile_name_task(profile, event->input, span->pid, UNKNOWN, pid);
    if (is_tid_made_up && !intmap_get(&profile->tasks_by_id, task_key(span->pid, span->tid)))
        profile_name_task(profile, event->input, span->pid, span->tid, tid);
}

static void read_metadata(struct chrome *chrome, const struct item *event)
{
    struct span what = field_string(event->value, "name");
    struct span name = field_string(field_get(event->value, "args"), "name");
    bool is_thread = span_equals(what, "thread_name");
    struct foreign_span place;

    if (!is_thread && !span_equals(what, "process_name"))
        return;
    if (!is_thread)
        ascend_name_process(&chrome->ascend, event->value, name);
    read_place(chrome, event, &place);
    profile_name_task(chrome->profile, event->input, place.pid, is_thread ? place.tid : -1, name);
}

static int64_t async_key(const json_t *event, const struct foreign_span *span)
{
    const json_t *id2 = field_get(event, "id2");
    const json_t *id = field_get(event, "id");
    bool is_local = field_get(id2, "local");
    struct number_text room;
    struct buffer key = {0};

    id = id ? id : field_get(id2, is_local ? "local" : "global");
    struct span text = value_spelled(id, &room);
    buffer_printf(&key, "%d %.*s %.*s", field_get(id2, "global") ? 0 : span->pid,
                  (int)span->domain.len, span->domain.at, (int)text.len, text.at);
    int64_t hash = intmap_text_key(buffer_text(&key));
    buffer_free(&key);
    return hash | INT64_MIN; /* a thread's key is never negative */
}

/* One that tracing stopped in the middle of has no duration, or -1. */
static int64_t end_of_complete(const struct item *event, int64_t start_ns)
{
    const json_t *duration = field_get(event->value, "dur");
    int64_t length_ns = duration ? record_time(event, duration, "dur", NS_PER_US) : -NS_PER_US;

    return length_ns == -NS_PER_US ? NEVER_CLOSED : start_ns + length_ns;
}

static void read_timed(struct chrome *chrome, const struct item *event, char phase)
{
    bool is_async = strchr("beSF", phase);
    struct foreign_span span = foreign_span_of(strchr("iInR", phase) ? EVENT_MARK
                                               : is_async            ? EVENT_RANGE
                                                                     : EVENT_REGION);
    struct number_text room;

    span.name = value_spelled(field_get(event->value, "name"), &room);
    span.domain = field_string(event->value, "cat");
    span.start_ns = span.end_ns =
        record_time(event, field_get(event->value, "ts"), "ts", NS_PER_US);
    read_place(chrome, event, &span);
    int64_t key = is_async ? async_key(event->value, &span) : task_key(span.pid, span.tid);
    if (phase == 'X')
        span.end_ns = end_of_complete(event, span.start_ns);
    if ((phase == 'X' || phase == 'B') &&
        !ascend_classify(&chrome->ascend, chrome->profile, event->value, &span))
        pytorch_classify(event->value, &span);

    if (strchr("BbSEeF", phase))
        pairs_add(&chrome->pairs, event->input, span, key, strchr("EeF", phase));
    else
        profile_add(chrome->profile, event->input, event->at, &span);
}

static void take_event(struct chrome_visitor *self, const struct item *event)
{
    struct chrome *chrome = (struct chrome *)self;
    struct span phase = record_text(event, "ph");

    if (span_equals(phase, "M"))
        read_metadata(chrome, event);
    else if (ascend_is_analysis(&chrome->ascend, event->value))
        chrome->profile->derived++;
    else if (phase.len == 1 && *phase.at && strchr("XBEbeSFiInR", *phase.at))
        read_timed(chrome, event, *phase.at);
    else if (!event->input->status)
        profile_leave_out(chrome->profile, phase);
}

static void set_base(struct profile *profile, const struct item *item)
{
    int64_t base_ns = max64(0, record_time(item, item->value, "baseTimeNanoseconds", 1));

    if (item->input->status)
        return;
    if (profile->base_ns >= 0 && profile->base_ns != base_ns)
        INPUT_REFUSE_WHOLE(item->input, item->at,
                           "an earlier file has another baseTimeNanoseconds; import them apart");
    profile->base_ns = base_ns;
}

static void take_member(struct chrome_visitor *self, const struct walk *object)
{
    struct profile *profile = ((struct chrome *)self)->profile;
    struct item item = {0};
    struct number_text room;

    if (walk_key_is(object, "baseTimeNanoseconds")) {
        if (walk_take(object->input, &item))
            set_base(profile, &item);
    } else if (walk_key_is(object, "distributedInfo")) {
        if (walk_take(object->input, &item)) {
            profile_set_rank(profile, object->input, record_count(&item, "rank", INT32_MAX));
            profile->run.world_size = record_count(&item, "world_size", INT32_MAX);
        }
    } else if (walk_key_is(object, "host_name")) {
        if (walk_take(object->input, &item))
            text_clean(value_spelled(item.value, &room), profile->run.host,
                       sizeof profile->run.host);
    } else {
        walk_skip(object->input, NULL);
    }
    if (item.value)
        record_end(&item, NULL, NULL);
}

void chrome_read(struct profile *profile, struct input *input)
{
    struct chrome chrome = {{take_event, take_member}, profile};

    chrome_walk(input, &chrome.visitor);
    profile->was_left_open |= chrome.visitor.was_left_open;
    input_salvage(input);
    pairs_finish(&chrome.pairs, profile, input);
}
