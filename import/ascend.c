/* What Ascend's profiler means by the events of trace_view.json and msprof.json. Each layer of its
 * stack is a made-up process, which is named before its events. */
#include <ctype.h>

#include "config/words.h"
#include "import/fields.h"

enum {
    DECIMAL_PID_MAX = 1023, /* older releases end a pid with two digits, and newer with five bits */
    FIRST_HCCL_LANE = 10000 /* its lanes are not streams, but their numbers overlap */
};

void ascend_name_process(struct ascend *ascend, const json_t *event, struct span name)
{
    int64_t pid = field_count(event, "pid");

    if (span_equals(name, "Ascend Hardware"))
        ascend->has_decimal_pids = pid <= DECIMAL_PID_MAX;
    else if (span_equals(name, "Overlap Analysis"))
        ascend->analysis_pid = pid;
}

bool ascend_is_analysis(const struct ascend *ascend, const json_t *event)
{
    return ascend->analysis_pid > 0 && field_count(event, "pid") == ascend->analysis_pid;
}

static void place_on_device(const struct ascend *ascend, const json_t *event,
                            struct foreign_span *span, int first_lane)
{
    int64_t pid = max64(0, field_count(event, "pid"));

    span->device = (int16_t)(pid % (ascend->has_decimal_pids ? 100 : 32));
    span->tid = first_lane + (int)clamp64(field_count(event, "tid"), 0, INT32_MAX / 2);
    span->pid = -1;
}

/* A task that runs no operator is named in capitals, after its type. */
static bool names_operator(struct span name)
{
    for (size_t i = 0; i < name.len; i++)
        if (islower((unsigned char)name.at[i]))
            return !span_starts_with(name, "hcom_");
    return span_starts_with(name, "KERNEL_");
}

/* Waits, and the pieces of a collective, stay regions. */
static void classify_task(const json_t *args, struct foreign_span *span)
{
    span->domain = field_string(args, "Task Type");
    if (span_starts_with(span->name, "MEMCPY")) {
        span->kind = EVENT_COPY;
        span->bytes = field_count(args, "size(B)");
    } else if (names_operator(span->name) &&
               (span_starts_with(span->domain, "KERNEL_") ||
                word_is_one_of(span->domain, "ai_core|ai_vector_core|ai_cpu|mix_aic|mix_aiv|"
                                             "ffts_plus|dsa|dsa_sqe|dvpp|other"))) {
        span->kind = EVENT_KERNEL;
    }
}

/* Its lane is named "Group NAME Communication". Its own name ends in numbers that tell calls
 * apart, as in hcom_allReduce__586_0_1. */
static void make_communication(const json_t *args, const struct foreign_task *lane,
                               struct foreign_span *span)
{
    struct span group = span_from(lane ? lane->name : "");
    const char *numbers = memmem(span->name.at, span->name.len, "__", 2);

    span->kind = EVENT_COMM;
    span->bytes = bytes_of_items(field_count(args, "count"), field_string(args, "data_type"));
    span->domain = span_skip_prefix(&group, "Group ") ? span_next_word(&group) : span_from("hccl");
    span->name.len = numbers ? (size_t)(numbers - span->name.at) : span->name.len;
}

bool ascend_classify(const struct ascend *ascend, const struct profile *profile,
                     const json_t *event, struct foreign_span *span)
{
    const json_t *args = field_get(event, "args");

    if (field_get(args, "Task Type") && field_get(args, "Task Id")) {
        classify_task(args, span);
        place_on_device(ascend, event, span, 0);
    } else if (field_get(args, "transport type") && field_get(args, "task type")) {
        span->domain = span_from("hccl");
        place_on_device(ascend, event, span, FIRST_HCCL_LANE);
    } else if (field_get(args, "alg_type") ||
               (span_starts_with(span->name, "hcom_") && !span->domain.len)) {
        make_communication(args, intmap_get(&profile->tasks_by_id, task_key(span->pid, span->tid)),
                           span);
        place_on_device(ascend, event, span, FIRST_HCCL_LANE);
    } else if (field_get(args, "Thread Id") && field_get(args, "level")) {
        span->kind = EVENT_API;
        span->domain = field_string(args, "level");
        span->pid = -1; /* the layer's is made up, and its threads are the job's */
    } else {
        return false;
    }
    span->id = field_count(args, "connection_id");
    return true;
}
