#include "import/profile.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

#define FAR_FROM_ZERO_NS (3600 * NS_PER_S)

enum { MADE_UP_FIRST = 1 << 29 };

void profile_init(struct profile *profile)
{
    const struct reach none = {0, INT64_MAX, INT64_MIN};

    *profile = (struct profile){
        .base_ns = UNKNOWN, .at_zero = none, .elsewhere = none, .launcher_pid = UNKNOWN};
    run_init(&profile->run);
}

void profile_free(struct profile *profile)
{
    run_free(&profile->run);
    sorter_free(&profile->spans);
    intmap_free_all(&profile->tasks_by_id);
    intmap_free_all(&profile->made_up_ids);
    free(profile->late_tids);
}

/* A new block of zeroes under the key, or NULL. */
static void *add_task_record(struct intmap *map, struct input *input, int64_t key, size_t size)
{
    if (map->count >= PROFILE_TASKS_MAX)
        INPUT_REFUSE_WHOLE(input, input->at,
                           "it has over %d processes and threads, which is the limit",
                           PROFILE_TASKS_MAX);
    if (input->status)
        return NULL;
    void *record = intmap_add_new(map, key, size);
    if (!record)
        input_note(input, error_no_memory());
    return record;
}

struct foreign_task *profile_task(struct profile *profile, struct input *input, int pid, int tid)
{
    struct foreign_task *task = intmap_get(&profile->tasks_by_id, task_key(pid, tid));

    if (!task &&
        (task = add_task_record(&profile->tasks_by_id, input, task_key(pid, tid), sizeof *task))) {
        task->pid = pid;
        task->tid = tid;
        list_append(&profile->tasks, &task->link);
    }
    return task;
}

void profile_name_task(struct profile *profile, struct input *input, int pid, int tid,
                       struct span name)
{
    struct foreign_task *task = profile_task(profile, input, pid, tid);

    if (task)
        text_clean(name, task->name, sizeof task->name);
}

int profile_id(struct profile *profile, struct input *input, struct span text, bool *is_made_up)
{
    char name[ENTITY_NAME_MAX + 1];
    int64_t number = 0;

    *is_made_up = text.len && !(span_to_int(text, &number) && number <= INT32_MAX);
    if (!*is_made_up)
        return (int)number;
    span_copy(text, name, sizeof name);
    int64_t key = intmap_text_key(name);
    int *id = intmap_get(&profile->made_up_ids, key);
    if (!id && (id = add_task_record(&profile->made_up_ids, input, key, sizeof *id)))
        *id = MADE_UP_FIRST + (int)profile->made_up_ids.count;
    return id ? *id : 0;
}

static void mark_busy(struct profile *profile, struct input *input, int pid, int tid)
{
    struct foreign_task *task = profile_task(profile, input, pid, tid);

    if (task)
        task->has_spans = true;
}

void profile_add(struct profile *profile, struct input *input, struct position_in at,
                 const struct foreign_span *span)
{
    bool is_on_host = span->device == ON_HOST_CPU;

    if (span->end_ns < span->start_ns)
        input_refuse(input, at, "this span ends before it starts");
    if (input->status || input_note(input, sorter_add(&profile->spans, span)))
        return;
    struct reach *reach = span->start_ns ? &profile->elsewhere : &profile->at_zero;
    reach->count++;
    reach->earliest_ns = min64(reach->earliest_ns, span->start_ns);
    reach->latest_ns =
        max64(reach->latest_ns, span->end_ns == NEVER_CLOSED ? span->start_ns : span->end_ns);
    if (span->kind == EVENT_API && profile->launcher_pid < 0)
        profile->launcher_pid = span->pid;
    profile->has_device_comm |= span->kind == EVENT_COMM && !is_on_host;
    if (!is_on_host || span->pid < 0 || span->has_late_tid)
        return;
    mark_busy(profile, input, span->pid, UNKNOWN);
    mark_busy(profile, input, span->pid, span->tid);
    if (profile->run.pid < 0 || (profile->run.pid >= MADE_UP_FIRST && span->pid < MADE_UP_FIRST))
        profile->run.pid = span->pid;
}

/* Kineto and CUPTI give the time 0 to what they could not time. */
void profile_settle(struct profile *profile)
{
    struct reach kept = profile->elsewhere;
    bool is_far = kept.count && kept.earliest_ns > FAR_FROM_ZERO_NS &&
                  kept.earliest_ns / 10 > kept.latest_ns - kept.earliest_ns;

    profile->timeless = is_far ? profile->at_zero.count : 0;
    profile->count = kept.count + profile->at_zero.count - profile->timeless;
    profile->earliest_ns =
        min64(kept.earliest_ns, is_far ? INT64_MAX : profile->at_zero.earliest_ns);
    profile->latest_ns = max64(kept.latest_ns, is_far ? INT64_MIN : profile->at_zero.latest_ns);
}

void profile_leave_out(struct profile *profile, struct span kind)
{
    if (profile->left_out++ == 0)
        text_clean(kind, profile->left_out_kind, sizeof profile->left_out_kind);
}

void profile_set_rank(struct profile *profile, struct input *input, int64_t rank)
{
    if (rank < 0 || profile->has_given_rank || input->status)
        return;
    if (profile->run.rank >= 0 && profile->run.rank != rank)
        input->status = error_set(-EINVAL,
                                  "%s is of rank %" PRId64 " and %s of rank %" PRId64
                                  "; import each rank into its own recording",
                                  profile->ranked_by, profile->run.rank, input->name, rank);
    profile->run.rank = rank;
    profile->ranked_by = input->name;
}

void foreign_span_make_step(struct foreign_span *span, int64_t number)
{
    span->kind = EVENT_STEP;
    span->id = number;
    span->name = span_from("step");
    span->domain = span_from("");
}

void foreign_span_as_step(struct foreign_span *span, const char *prefix)
{
    struct span rest = span->name;
    int64_t number;

    if (span->kind == EVENT_REGION && span->device == ON_HOST_CPU &&
        span_skip_prefix(&rest, prefix) && span_to_int(rest, &number))
        foreign_span_make_step(span, number);
}
