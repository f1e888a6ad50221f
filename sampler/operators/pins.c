/* Members by request: a library call's *pin*, or a thread's own event. Both overrule the rules. */
#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "sampler/operators/internal.h"

struct pin {
    int pid, tid; /* tid 0: the process */
    int op_id;
};

/* With a reader of its own, since the tick may be using the sampler's. */
static int find_process_of(const struct tick *tick, int tid, int *pid)
{
    struct proc_files files = proc_files_share(&tick->files);
    struct task_status task;
    struct span text;
    int status = tid > 0 ? proc_read(&files, (struct proc_path){.pid = tid, .name = "status"}, NULL,
                                     HOLD_NEVER, &text)
                         : -ESRCH;

    if (status == 0 && (status = procfs_parse_status(text, &task)) == 0)
        *pid = task.tgid > 0 ? (int)task.tgid : tid;
    buffer_free(&files.text);
    if (proc_means_gone(status))
        return error_set(-ESRCH, "no such thread or process: %d", tid);
    return status ? error_system(status, "can't read task %d", tid) : 0;
}

int sampler_pin(struct sampler *sampler, int op_id, int id, bool is_thread)
{
    struct tick *tick = sampler_tick(sampler);
    struct operators *operators = operators_of(tick);
    struct pin pin = {.tid = is_thread ? id : 0, .op_id = op_id};
    int status = find_process_of(tick, id, &pin.pid);

    if (status)
        return status;
    if (!tick->tree->is_wanted)
        return error_set(-EINVAL, "a sampler of the system alone has no tasks");
    if (!is_thread && pin.pid != id)
        return error_set(-EINVAL, "%d is a thread; its process is %d", id, pin.pid);
    pthread_mutex_lock(&operators->pins_mutex);
    buffer_add(&operators->pins, &pin, sizeof pin);
    bool failed = operators->pins.failed;
    operators->pins.failed = false;
    pthread_mutex_unlock(&operators->pins_mutex);
    return failed ? error_no_memory() : 0;
}

static void request(struct thread *thread, int pin, const char *name)
{
    if (!thread)
        return;
    struct thread_member *member = thread_part_of(thread);
    free(member->joined);
    member->joined = *name ? strdup(name) : NULL;
    member->pin = pin;
    member->needs_operator = true;
    thread_mark_changed(thread);
}

static void apply_pin(struct tick *tick, const struct pin *pin)
{
    struct process *process = tree_follow(tick, pin->pid);

    if (!process || process->state != PROCESS_LIVING)
        return;
    if (pin->tid) {
        request(tree_find_thread(tick, process, pin->tid), pin->op_id, "");
        return;
    }
    part_of(process)->pin = pin->op_id;
    part_of(process)->needs_operator = true;
    process_mark_changed(process);
}

void operators_join(struct tick *tick, int pid, int tid, struct span name)
{
    struct process *process = tree_find(tick->tree, pid);
    char clean[OPERATOR_NAME_MAX + 1];

    text_clean(name, clean, sizeof clean);
    request(process ? tree_find_thread(tick, process, tid) : NULL, NO_PIN, clean);
}

void pins_apply(struct tick *tick)
{
    struct operators *operators = operators_of(tick);
    struct buffer emptied = operators->pins_taken;

    pthread_mutex_lock(&operators->pins_mutex);
    operators->pins_taken = operators->pins;
    operators->pins = emptied;
    pthread_mutex_unlock(&operators->pins_mutex);
    for (size_t at = 0; at < operators->pins_taken.len; at += sizeof(struct pin))
        apply_pin(tick, (const void *)(operators->pins_taken.data + at));
    buffer_reset(&operators->pins_taken);
}
