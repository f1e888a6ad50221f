/* Taskflow's JSON profile. An executor becomes a process, a worker a thread, and a task's type its
 * domain. */
#include <stdio.h>

#include "import/fields.h"
#include "import/import.h"

void taskflow_name(struct profile *profile, struct input *input, int pid, int tid, struct span name)
{
    bool is_number = name.len == 0 || span_to_int(name, &(int64_t){0});
    char text[ENTITY_NAME_MAX + 16];

    snprintf(text, sizeof text, "%s%.*s",
             !is_number ? ""
             : tid < 0  ? "executor "
                        : "worker ",
             (int)min64((int64_t)name.len, ENTITY_NAME_MAX), name.at);
    profile_name_task(profile, input, pid, tid, span_from(text));
    struct foreign_task *task = profile_task(profile, input, pid, tid);
    if (task)
        task->has_spans = true;
}

static void read_task(struct profile *profile, const struct item *task, int pid)
{
    const json_t *times = field_get(task->value, "span");
    struct foreign_span span = foreign_span_of(EVENT_REGION);
    struct number_text room;

    times = times ? times : field_get(task->value, "timeRange"); /* as older releases have it */
    if (json_array_size(times) != 2)
        input_refuse(task->input, task->at, "a task needs a 'span' of two times");
    span.start_ns = record_time(task, json_array_get(times, 0), "span", NS_PER_US);
    span.end_ns = record_time(task, json_array_get(times, 1), "span", NS_PER_US);
    span.name = value_spelled(field_get(task->value, "name"), &room);
    span.domain = field_string(task->value, "type");
    span.pid = pid;
    span.tid = (int)profile->late_count - 1;
    span.has_late_tid = true;
    profile_add(profile, task->input, task->at, &span);
}

static void read_tasks(struct profile *profile, struct input *input, int pid)
{
    struct walk tasks = walk_enter(input, '[', "a list of tasks");

    for (struct item task; walk_next(&tasks) && walk_take(input, &task);
         record_end(&task, NULL, NULL))
        if (record_check(&task, "a task"))
            read_task(profile, &task, pid);
}

/* A worker is a number, or in older files such as "worker 7". */
static int read_worker(struct profile *profile, struct input *input, int pid)
{
    struct number_text room;
    struct item worker;

    if (!walk_take(input, &worker))
        return 0;
    struct span name = value_spelled(worker.value, &room), number = name;
    if (name.len == 0)
        input_refuse(input, worker.at, "'worker' must be a number or a name");
    span_skip_prefix(&number, "worker ");
    int tid = profile_id(profile, input, number, &(bool){false});
    taskflow_name(profile, input, pid, tid, name);
    item_free(&worker);
    return tid;
}

static void read_block(struct profile *profile, struct input *input, int pid)
{
    struct walk block = walk_enter(input, '{', "a worker's object");
    bool has_tasks = false;
    int tid = -1;

    if (!ARRAY_APPEND(profile->late_tids, profile->late_count, profile->late_capacity, tid)) {
        input_note(input, error_no_memory());
        return;
    }
    while (walk_next(&block)) {
        has_tasks |= walk_key_is(&block, "data");
        if (walk_key_is(&block, "worker"))
            tid = read_worker(profile, input, pid);
        else if (walk_key_is(&block, "data"))
            read_tasks(profile, input, pid);
        else
            walk_skip(input, NULL);
    }
    if (tid < 0 || !has_tasks)
        input_refuse(input, block.at, "this object has no '%s'", tid < 0 ? "worker" : "data");
    profile->late_tids[profile->late_count - 1] = (int)max64(0, tid);
}

/* One that ran nothing is {}. */
static void read_executor(struct profile *profile, struct input *input)
{
    struct walk executor = walk_enter(input, '{', "an executor's object");
    int pid = ++profile->executors;
    bool has_workers = false;
    struct number_text room;
    struct item name;

    while (walk_next(&executor)) {
        if (walk_key_is(&executor, "data")) {
            has_workers = true;
            for (struct walk blocks = walk_enter(input, '[', "a list of workers");
                 walk_next(&blocks);)
                read_block(profile, input, pid);
        } else if (!walk_key_is(&executor, "executor")) {
            walk_skip(input, NULL);
        } else if (walk_take(input, &name)) {
            taskflow_name(profile, input, pid, UNKNOWN, value_spelled(name.value, &room));
            item_free(&name);
        }
    }
    if (executor.count && !has_workers)
        input_refuse(input, executor.at, "this executor has no 'data'");
}

/* An observer's own dump is one executor, with no list around it. */
void taskflow_read_json(struct profile *profile, struct input *input)
{
    if (walk_peek(input) == '{')
        read_executor(profile, input);
    else
        for (struct walk list = walk_enter(input, '[', "a list of executors"); walk_next(&list);)
            read_executor(profile, input);
    walk_finish(input);
}
